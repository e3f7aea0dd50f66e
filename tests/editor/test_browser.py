from dataclasses import replace

import numpy as np
import pytest

import dvc_tf
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.records.reader import Records
from dvc_tf.timeline import Statement, Timeline
from tests.editor.running import EVENTS, project, reviewing, saved, serving
from tests.editor.using import settle, tap
from tests.formats.writing.browser import SIZES, find, frame_shown, in_sight, press, resize, run, wait_for
from tests.formats.writing.drafts import write_draft
from tests.formats.writing.test_as_written import SRT, VTT

TYPED = "<b>a 猫 naps</b>"


def drag(browser, handle, seconds, kind):
    from selenium.webdriver.common.actions.action_builder import ActionBuilder
    from selenium.webdriver.common.actions.pointer_input import PointerInput

    pixels = round(seconds * find(browser, "#timeline")[0].rect["width"] / 10)
    actions = ActionBuilder(browser, PointerInput(kind, kind), duration=20)
    actions.pointer_action.move_to(handle).pointer_down().move_by(pixels, 0).pointer_up()
    actions.perform()


def by_keys(browser):
    press(browser, "c", "ENTER", *["BACKSPACE"] * 10, TYPED, "ENTER", *["RIGHT"] * 3, "o")
    press(browser, "DOWN", "DELETE", "DELETE", "z", "RIGHT", "RIGHT", "RIGHT", "s", "s", "UP", "m", "z", "y")
    press(browser, "DOWN", "DELETE", "RIGHT", "RIGHT", "a", "credits", "ENTER", "HOME")
    drag(browser, find(browser, ".selected .handle")[0], 1, "mouse")


def by_touch(browser):
    tap(browser, "[data-do=check]")
    tap(browser, "textarea")
    press(browser, "END", *["BACKSPACE"] * 10, TYPED)
    tap(browser, "input[name='1']")
    press(browser, "END", "BACKSPACE", "5", "ENTER")
    tap(browser, ".bar", 2)
    for action in ["remove", "remove", "undo", "split", "split", "undo", "undo", "redo"]:
        tap(browser, f"[data-do={action}]")
    tap(browser, ".bar", 2)
    for action in ["merge", "undo", "split"]:
        tap(browser, f"[data-do={action}]")
    tap(browser, ".bar", 2)
    tap(browser, "[data-do=merge]")
    tap(browser, ".bar", 3)
    tap(browser, "[data-do=remove]")
    run(browser, "seek(9)")
    tap(browser, "[data-do=add]")
    press(browser, "credits", "ENTER")
    tap(browser, ".bar", 0)
    drag(browser, find(browser, ".selected .handle")[0], 1, "touch")


@pytest.mark.parametrize("size", SIZES)
def test_corrections_outlive_a_killed_server_and_become_records(browser, tmp_path, size):
    project(tmp_path)
    draft = tmp_path / "draft.json"
    first = draft.read_bytes()
    resize(browser, size)
    with reviewing(tmp_path) as address:
        browser.get(address)
        settle(browser)
        (by_touch if size == "phone" else by_keys)(browser)
        settle(browser)
        assert in_sight(browser, find(browser, "video")[0])
        if browser.name != "firefox":  # Its driver keeps no log.
            assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []
        tap(browser, "[data-do=next]")
        wait_for(browser, "view.name == 'b' && offset !== null")
        run(browser, "seek(4.25)")
        tap(browser, "[data-do=check]")
        settle(browser)
        assert frame_shown(browser) == 42
    last_end = saved(draft)[2][1]
    assert saved(draft) == [
        (pytest.approx(1, abs=0.05), 2, "a dog runs", "model", True),
        (2, 5, TYPED, "person", False),
        (7, last_end, "the end", "model", False),
        (9, 10, "credits", "person", False),
    ]
    assert 8 <= last_end <= 8.5 and saved(draft, "b") == [(0, 2, "a dog runs", "model", True)]
    assert (tmp_path / "draft.json.orig").read_bytes() == first and read_captions(draft).videos["a"].speech
    if size == "phone":  # The rest does not depend on how the changes were made.
        return
    with reviewing(tmp_path) as address:
        browser.get(address)
        shown = [s.get_property("textContent") for s in find(browser, "#found .sentence")]
        assert shown == [event[2] for event in saved(draft)] and len(find(browser, ".event.checked")) == 1
        assert find(browser, "#found time")[1].text == "0:02.0 – 0:05.0"

    (tmp_path / "features").mkdir()
    for name in "ab":
        np.save(tmp_path / "features" / name, np.ones((10, 4), np.float32))
    dvc_tf.preprocess(tmp_path / "features", {"train": draft}, tmp_path / "records")
    splits = Records(tmp_path / "records").manifest.splits.values()
    assert sum(split.events for split in splits) == 5


def test_doubt_ends_with_a_check_or_new_words_and_the_summary_follows(browser, tmp_path):
    project(tmp_path)
    draft = tmp_path / "draft.json"
    summary = (Statement("A dog runs.", ((0, 2),)), Statement("A cat sits.", ((2, 4),)))
    events = tuple(replace(event, unsure=True) for event in EVENTS[:3])
    write_draft(draft, {"a": Timeline(events, 10.0, summary=summary)})

    def marks():
        settle(browser)
        video = read_captions(draft).videos["a"]
        shown = [bool(flag.text) for flag in find(browser, "#found .flag")]
        assert shown == [e.unsure for e in video.events] and len(find(browser, ".bar.unsure")) == sum(shown)
        assert [s.text for s in video.summary] == [s.text for s in summary]
        return shown, [statement.outdated for statement in video.summary]

    with serving(tmp_path) as address:
        browser.get(address)
        press(browser, "c")
        assert marks() == ([False, True, True], [False, False])
        press(browser, "ENTER", " up", "ENTER")
        assert marks() == ([False, False, True], [False, True])
        press(browser, "z")
        assert marks() == ([False, True, True], [False, False])


@pytest.mark.parametrize(("format", "text"), [("srt", SRT), ("vtt", VTT)], ids=["srt", "vtt"])
def test_subtitles_come_back_changed_only_where_they_were_edited(browser, tmp_path, format, text):
    project(tmp_path)
    (tmp_path / f"a.{format}").write_text(text, "utf-8")
    with serving(tmp_path, f"a.{format}") as address:
        browser.get(address)
        press(browser, "ENTER", " again", "ENTER")
        settle(browser)
    dvc_tf.convert(tmp_path / "a.reviewed.json", tmp_path / f"back.{format}")
    assert (tmp_path / f"back.{format}").read_text("utf-8") == text.replace("door", "door again")
