"""The order of work, progress, search and small screens."""

import io
from dataclasses import replace

import pytest
from PIL import Image

from dvc_tf.timeline import Event, Timeline
from tests.editor.running import EVENTS, saved, serving
from tests.editor.using import place, saves, settle, tap, text
from tests.formats.writing.browser import find, frame_shown, in_sight, press, resize, run, wait_for
from tests.formats.writing.drafts import write_draft
from tests.media.films import film

MARKUP = "<img src=x> & a Café's DOG"


@pytest.mark.slow
def test_least_sure_first_stops_once_at_each_event_of_all_videos(browser, draft):
    ranks = [7, 0, 10, 1, 11, 5, 9, 3, 2, 4, 8, 6]
    videos = {
        name: Timeline(tuple(Event(n, n + 1, f"rank {r}", r / 20) for n, r in enumerate(ranks[at::3])), 10.0)
        for at, name in enumerate("abc")
    }
    doubted = Event(8, 9, "doubted", 0.9, unsure=True)
    done = Event(9, 10, "done", 0.0, checked=True)
    videos["c"] = replace(videos["c"], events=(*videos["c"].events, doubted, done))
    write_draft(draft, videos)
    with serving(draft.parent, least_sure_first=True) as address:
        browser.get(address)
        stops = []
        for _ in range(13):
            stops.append(place(browser))
            press(browser, "c")
            if len(stops) == 1:
                assert place(browser)[0] != "c"
                press(browser, "z")
                assert place(browser) == ("c", "doubted")
                press(browser, "c")
        saves(browser)
        assert stops == [("c", "doubted"), *(("abc"[ranks.index(r) % 3], f"rank {r}") for r in range(12))]
        assert text(browser, "output") == "Every event is checked."
    assert all(event[4] for name in videos for event in saved(draft, name))


def test_checking_wraps_round_and_progress_counts_all_videos(browser, draft):
    with serving(draft.parent) as address:
        browser.get(address)
        press(browser, "DOWN", "c", "c", "c")
        assert place(browser) == ("a", "a dog runs")
        assert [text(browser, f"#{row} span") for row in ("count", "overall")] == [
            "3 of 4 checked",
            "3 of 5 in all 2 videos",
        ]
        press(browser, "c")
        assert "N opens the next" in text(browser, "output")


@pytest.mark.slow
def test_an_empty_progress_bar_looks_empty_in_the_dark(browser, draft):
    def brightness():
        bar = Image.open(io.BytesIO(find(browser, "progress")[0].screenshot_as_png)).convert("L")
        return bar.getpixel((bar.width // 2, bar.height // 2))

    # The page's own dark rules, whatever the machine prefers
    dark = """document.documentElement.style.colorScheme = "dark";
        for (const rule of document.styleSheets[0].cssRules)
          if (rule.conditionText?.includes("dark")) rule.media.mediaText = "all";"""
    with serving(draft.parent) as address:
        browser.get(address)
        run(browser, dark)
        empty = brightness()
        press(browser, *"cccc")
        assert empty < 80 and brightness() > 140


@pytest.mark.slow
def test_a_long_sentence_and_name_leave_room_on_a_small_phone(browser, draft):
    events = (replace(EVENTS[0], sentence="a long sentence " * 500 + "x" * 300), *EVENTS[1:])
    write_draft(draft, {"a": Timeline(events, 10.0), "name" * 40: Timeline(EVENTS, 10.0)})
    resize(browser, (320, 640))
    with serving(draft.parent) as address:
        browser.get(address)
        settle(browser)
        assert find(browser, ".stage")[0].rect["height"] <= 0.6 * 640
        tap(browser, "[data-do=check]")
        assert place(browser) == ("a", "a cat sits") and in_sight(browser, find(browser, "textarea")[0])
        outside = """const width = document.documentElement.clientWidth;
            const out = (box) => box.width && (box.left < 0 || box.right > width);
            const all = [...document.querySelectorAll("h1, button, input, select, label, dialog, #results")];
            return [width <= 320, document.documentElement.scrollWidth <= width,
                    all.filter((node) => out(node.getBoundingClientRect())).map((node) => node.outerHTML)]"""
        for keys in ([], ["n"], ["/", "x"], ["ESCAPE", "?"]):
            press(browser, *keys)
            assert run(browser, outside) == [True, True, []]


@pytest.mark.slow
def test_a_long_sentence_leaves_room_on_the_saved_page_too(browser, tmp_path):
    events = (replace(EVENTS[0], sentence="a long sentence " * 500 + "x" * 300), *EVENTS[1:])
    video = Timeline(events, 10.0, str(film(tmp_path / "a.mp4", 100)))
    write_draft(tmp_path / "a.html", {"a": video}, "html")
    resize(browser, (320, 640))
    browser.get((tmp_path / "a.html").as_uri())
    wait_for(browser, "offset !== null")
    assert find(browser, ".stage")[0].rect["height"] <= 0.6 * 640
    tap(browser, ".event", 3)
    wait_for(browser, lambda: frame_shown(browser) == 70)
    assert run(browser, "return document.documentElement.scrollWidth") <= 320


def test_search_goes_through_all_videos_and_leads_to_the_event(browser, draft):
    def found():
        return [item.get_property("textContent") for item in find(browser, "#results li")]

    a = Timeline(EVENTS, 10.0, speech=(Event(3, 4, "good dog"),))
    write_draft(draft, {"a": a, "b": Timeline((EVENTS[1], Event(6, 8, MARKUP)), 10.0)})
    with serving(draft.parent) as address:
        browser.get(address)
        press(browser, "END", "ENTER", " of a dog", "ENTER", "/", "dog")
        assert found() == [
            "a · 0:00.0 – 0:02.0a dog runs",
            "a · 0:03.0 – 0:04.0 · speechgood dog",
            "a · 0:07.0 – 0:09.0the end of a dog",
            f"b · 0:06.0 – 0:08.0{MARKUP}",
        ]
        press(browser, " cafe")
        assert [mark.text for mark in find(browser, "mark")] == ["Café", "DOG"] and not find(browser, "img")
        tap(browser, "#results li")
        assert place(browser) == ("b", MARKUP) and text(browser, "#clock") == "0:06.0"
        press(browser, "/", "dog", "DOWN", "ENTER")
        assert place(browser) == ("a", "good dog")
        press(browser, "/", "scams (.*")
        assert not found() and "No caption" in text(browser, "#results")
        saves(browser)
    assert [event[3:] for event in saved(draft)] == [*[("model", False)] * 3, ("person", False)]
    assert [event[3:] for event in saved(draft, "b")] == [("model", False)] * 2
