import logging
import re
import shutil
from dataclasses import replace

import pytest

import dvc_tf
from dvc_tf.errors import DvcError
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.pages import page as pages
from dvc_tf.timeline import Event, Evidence, Timeline
from tests.formats.writing.browser import SIZES, find, frame_shown, in_sight, press, resize, wait_for
from tests.media.films import film

MARKUP = """</script><script>document.title="run"</script><img src=x onerror='document.title="run"'> &amp;"""
EVENTS = [
    Event(1, 4, "a door opens", 1, (Evidence("a door", 0.4), Evidence(MARKUP, 0.2), Evidence("a door", 0.4))),
    Event(3, 7, MARKUP),
    Event(8, 10, "门关上了"),
]


def page(name, events, duration, path=None, truth=(), speech=None, place=None):
    events = [replace(event, labelled_by="model") for event in events]
    video = Timeline(tuple(events), duration, path and str(path), tuple(truth), speech)
    return pages.page(Captions({name: video}, place=place and str(place)))


def visit(browser, folder, html, size="desktop"):
    resize(browser, size)
    (folder / "page.html").write_text(html, "utf-8")
    browser.get((folder / "page.html").as_uri())


def click_seeks(browser, element, seconds):
    wait_for(browser, "offset !== null")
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
    assert find(browser, "#now")[0].text == "门关上了。"
    click_seeks(browser, find(browser, "#truth .event")[0], 0.5)
    click_seeks(browser, find(browser, ".ruler")[0], 5)
    assert [item.text for item in find(browser, ".active .sentence")] == [MARKUP]
    assert not find(browser, "#notice")[0].is_displayed() and browser.get_log("browser") == []


def test_markup_stays_text_and_evidence_is_shaded(browser, tmp_path):
    visit(browser, tmp_path, page(f"</title>{MARKUP}", EVENTS, 10, truth=EVENTS[1:]))
    assert browser.title == find(browser, "h1")[0].text == f"</title>{MARKUP}"
    assert len(find(browser, "script")) == 2 and not find(browser, "img")
    assert find(browser, ".bar")[1].get_attribute("title").endswith(MARKUP)
    evidence = find(browser, ".evidence li")
    assert [item.text for item in evidence] == ["a door\n80%", f"{MARKUP}\n20%"]
    strong, weak = (float(e.value_of_css_property("background-color").split()[-1][:-1]) for e in evidence)
    assert strong > 2 * weak > 0


def test_a_large_video_is_linked_and_the_user_told(browser, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(pages, "MAX_EMBEDDED_BYTES", 100)
    monkeypatch.setattr(
        logging.getLogger("dvc_tf.formats.pages.page"), "warning", lambda *words: warnings.append(words)
    )
    video = film(tmp_path / "project/videos/a #1: é&%20.mp4", 100)
    labels = tmp_path / "labels.csv"
    labels.write_text(f"video,start,end,sentence\n{video.name},3,7,a door opens\n", "utf-8")
    dvc_tf.convert(labels, tmp_path / "project/pages/a.html", videos=video)
    moved = shutil.move(tmp_path / "project", tmp_path / "moved") / "pages/a.html"
    html = moved.read_text("utf-8")
    assert "links to this file" in warnings[0][0] and 'id="video-data"' not in html
    assert tmp_path.name not in html
    browser.get(moved.as_uri())
    click_seeks(browser, find(browser, ".bar")[0], 3)


@pytest.mark.parametrize(
    ("video", "place", "link"),
    [
        ("ann/work/in/day/a.mp4", "ann/work/out/a.html", "../in/day/a.mp4"),
        ("ann/videos/a.mp4", "ann/pages/a.html", "../videos/a.mp4"),
        ("ann/clients/acme/a.mp4", "ann/Desktop/a.html", "a.mp4"),
        ("ann/videos/a.mp4", "shared/a.html", "a.mp4"),
        ("ann/videos/a.mp4", "s3://bucket/a.html", "a.mp4"),
    ],
)
def test_a_link_does_not_spell_out_the_users_folders(tmp_path, monkeypatch, video, place, link):
    monkeypatch.setattr(pages, "MAX_EMBEDDED_BYTES", 0)
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "ann"))
    (tmp_path / video).parent.mkdir(parents=True)
    (tmp_path / video).write_bytes(b"large")
    assert re.search('"source": "(.*?)"', page("clip", EVENTS, 10, video, place=place))[1] == link


@pytest.mark.parametrize(
    ("name", "words"), [(None, "no video"), ("a.avi", "cannot play"), ("a.mp4", "cannot play")]
)
def test_without_a_playable_video_the_timeline_works_and_one_can_be_chosen(browser, tmp_path, name, words):
    video = name and film(tmp_path / name, 100, codec="mpeg4", sound=("aac", 10))
    visit(browser, tmp_path, page("clip", EVENTS, 10, video))
    wait_for(browser, "!notice.hidden")
    assert words in find(browser, "#notice")[0].text
    find(browser, ".bar")[2].click()
    assert find(browser, "#now")[0].text == "门关上了。"
    find(browser, "input")[0].send_keys(str(film(tmp_path / "playable.mp4", 100)))
    wait_for(browser, "notice.hidden && video.currentTime == 8")


def test_markup_is_escaped_without_a_browser_too():
    html = page(MARKUP, EVENTS, 10, truth=EVENTS)
    assert html.count("<script") == 2 and "<img" not in html and "http:" not in html and "https:" not in html


def test_the_ruler_has_a_few_ticks_at_any_length(browser, tmp_path):
    for duration in (None, 0.04, 3600, 360000):
        visit(browser, tmp_path, page("clip", [], duration))
        assert 1 <= len(find(browser, ".ruler span")) <= 10


@pytest.mark.parametrize("name", ["late.mp4", "late.mkv"])
def test_a_video_whose_time_stamps_start_late_is_in_step_to_its_end(browser, tmp_path, name):
    video = film(tmp_path / name, times=[5 + index / 10 for index in range(100)])
    visit(browser, tmp_path, page("clip", EVENTS, 10, video))
    click_seeks(browser, find(browser, ".bar")[2], 8)
    assert frame_shown(browser) == 80
    find(browser, "input")[0].send_keys(str(video))
    if name == "late.mkv":  # Chromium does not tell where this one starts, only that it ends late.
        wait_for(browser, "notice.textContent.includes('lasts 0:15')")
        return
    wait_for(browser, "notice.textContent.includes('do not start at 0')")
    click_seeks(browser, find(browser, ".bar")[0], 6)
    assert frame_shown(browser) == 10 and find(browser, "#clock")[0].text == "0:01.0"


def test_a_file_of_another_length_is_doubted_and_can_be_changed(browser, tmp_path):
    visit(browser, tmp_path, page("clip", EVENTS, 10, speech=(Event(2, 3, "hello there"),)))
    assert find(browser, "#speech .sentence")[0].text == "hello there" and find(browser, ".bar.speech")
    find(browser, "input")[0].send_keys(str(film(tmp_path / "short.mp4", 30)))
    wait_for(browser, "notice.textContent.includes('short.mp4 lasts 0:03')")
    find(browser, "input")[0].send_keys(str(film(tmp_path / "right.mp4", 100)))
    wait_for(browser, "notice.hidden")


@pytest.mark.parametrize("size", SIZES)
def test_a_long_video_is_easy_to_move_through(browser, tmp_path, size):
    events = [Event(3 * index, 3 * index + 3, f"event {index}") for index in range(200)]
    events.append(Event(597.5, 600, "a long sentence " * 14))
    visit(browser, tmp_path, page("clip", events, 600, film(tmp_path / "a.mp4", 600, 1)), size)
    wait_for(browser, "offset !== null")
    width = find(browser, ".bar")[0].rect["width"]
    press(browser, "+")
    assert width > 24 and find(browser, ".bar")[0].rect["width"] == pytest.approx(2 * width, abs=1)
    assert len(find(browser, "#found [tabindex='0']")) == 1
    press(browser, "DOWN", *["PAGE_DOWN"] * 4)
    cards, [video] = find(browser, ".event"), find(browser, "video")
    assert cards[40] == browser.switch_to.active_element and in_sight(browser, cards[40])
    assert in_sight(browser, video) and in_sight(browser, find(browser, ".bar")[40])
    browser.execute_script("video.currentTime = 299.8; video.play()")
    wait_for(browser, "position > 300 && !video.pause()")
    assert in_sight(browser, cards[100]) and in_sight(browser, video)
    press(browser, "END")
    [now] = find(browser, "#now[aria-live]")
    assert now.text.count("\n") == 1 and now.get_property("scrollHeight") == now.get_property("clientHeight")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= SIZES[size][0]


def test_selecting_a_sentence_does_not_seek(browser, tmp_path):
    from selenium.webdriver import ActionChains

    visit(browser, tmp_path, page("clip", EVENTS, 10))
    [sentence, *_] = find(browser, ".sentence")
    drag = ActionChains(browser, 0).move_to_element_with_offset(sentence, 1 - sentence.rect["width"] // 2, 0)
    drag.click_and_hold().move_by_offset(150, 0).release().perform()
    assert browser.execute_script("return [String(getSelection()), position]") == ["A door opens.", 0]


def test_a_missing_video_is_named(tmp_path):
    with pytest.raises(DvcError, match=r"gone\.mp4"):
        page("clip", EVENTS, 10, tmp_path / "gone.mp4")
