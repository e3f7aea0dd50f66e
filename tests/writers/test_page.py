import logging
import os
import shutil

import pytest

from dvc_tf.errors import DvcError
from dvc_tf.timeline import Event, Evidence
from dvc_tf.writers import page as pages
from dvc_tf.writers.page import page
from tests.video.films import film

MARKUP = """</script><script>document.title="run"</script><img src=x onerror='document.title="run"'> &amp;"""
EVENTS = [
    Event(1, 4, "a door opens", 1, (Evidence("a door", 0.4), Evidence(MARKUP, 0.2), Evidence("a door", 0.4))),
    Event(3, 7, MARKUP),
    Event(8, 10, "门关上了"),
]


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium or not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update disable-dev-shm-usage window-size=1200,900"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def visit(browser, folder, html):
    (folder / "page.html").write_text(html, "utf-8")
    browser.get((folder / "page.html").as_uri())


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def wait_for(browser, condition):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 60, 0.1).until(lambda _: browser.execute_script(f"return {condition}"))


def click_seeks(browser, element, seconds):
    wait_for(browser, "video.readyState >= 2")
    element.click()
    wait_for(browser, "!video.seeking")
    assert browser.execute_script("return video.currentTime") == pytest.approx(seconds, abs=0.05)


def test_clicks_seek_the_embedded_video(browser, tmp_path):
    video = film(tmp_path / "a.mp4", 100)
    html = page("clip", EVENTS, 10, video, truth=[Event(0.5, 4.5, "someone comes in")])
    video.unlink()
    visit(browser, tmp_path, html)
    bars = find(browser, ".bar")
    assert bars[0].rect["y"] == bars[2].rect["y"] < bars[1].rect["y"] < bars[3].rect["y"]
    click_seeks(browser, bars[2], 8)
    assert find(browser, "#now")[0].text == "门关上了"
    click_seeks(browser, find(browser, "#true .event")[0], 0.5)
    click_seeks(browser, find(browser, ".ruler")[0], 5)
    assert [item.text for item in find(browser, ".active .sentence")] == [MARKUP]
    assert not find(browser, "#notice")[0].is_displayed() and browser.get_log("browser") == []


def test_markup_stays_text_and_evidence_is_shaded(browser, tmp_path):
    visit(browser, tmp_path, page(f"</title>{MARKUP}", EVENTS, 10, truth=EVENTS[1:]))
    assert browser.title == find(browser, "h1")[0].text == f"</title>{MARKUP}"
    assert len(find(browser, "script")) == 1 and not find(browser, "img")
    assert find(browser, ".bar")[1].get_attribute("title").endswith(MARKUP)
    evidence = find(browser, ".evidence li")
    assert [item.text for item in evidence] == ["a door\n80%", f"{MARKUP}\n20%"]
    strong, weak = (float(e.value_of_css_property("background-color").split()[-1][:-1]) for e in evidence)
    assert strong > 2 * weak > 0


def test_a_large_video_is_linked_and_the_user_told(browser, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(pages, "MAX_EMBEDDED_BYTES", 100)
    monkeypatch.setattr(logging.getLogger("dvc_tf.writers"), "warning", lambda *words: warnings.append(words))
    video = film(tmp_path / "a #1 é&%20.mp4", 100)
    html = page("clip", EVENTS, 10, video)
    assert "links to this file" in warnings[0][0] and 'id="video-data"' not in html
    visit(browser, tmp_path, html)
    click_seeks(browser, find(browser, ".bar")[1], 3)


@pytest.mark.parametrize(
    ("name", "words"), [(None, "no video"), ("a.avi", "cannot play"), ("a.mp4", "cannot play")]
)
def test_without_a_playable_video_the_timeline_works_and_one_can_be_chosen(browser, tmp_path, name, words):
    video = name and film(tmp_path / name, 100, codec="mpeg4", sound=("aac", 10))
    visit(browser, tmp_path, page("clip", EVENTS, 10, video))
    wait_for(browser, "!notice.hidden")
    assert words in find(browser, "#notice")[0].text
    find(browser, ".bar")[2].click()
    assert find(browser, "#now")[0].text == "门关上了"
    find(browser, "input")[0].send_keys(str(film(tmp_path / "playable.mp4", 100)))
    wait_for(browser, "notice.hidden && video.currentTime == 8")


def test_markup_is_escaped_without_a_browser_too():
    html = page(MARKUP, EVENTS, 10, truth=EVENTS)
    assert html.count("<script") == 1 and "<img" not in html and "http:" not in html and "https:" not in html


@pytest.mark.parametrize("duration", [0, 0.04, 3600, 360000])
def test_the_ruler_has_a_few_ticks_at_any_length(duration):
    assert 1 <= page("clip", [], duration).count('<span style="left:') <= 8


def test_a_missing_video_is_named(tmp_path):
    with pytest.raises(DvcError, match=r"gone\.mp4"):
        page("clip", EVENTS, 10, tmp_path / "gone.mp4")
