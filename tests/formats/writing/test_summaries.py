"""Summaries and unsure events, in every format that shows them."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.captioning.resume import Output
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.cues import one_line
from dvc_tf.formats.labels.transcript import lines, summary_lines
from dvc_tf.timeline import Event, Statement, Timeline
from tests.formats.writing.browser import find, wait_for
from tests.formats.writing.drafts import drafted, write_draft
from tests.formats.writing.test_page import MARKUP, visit
from tests.media.films import film

EVENTS = (Event(0, 4, "A man comes in.", 0.9), Event(4, 9.5, "He reads.", 0.2, unsure=True))
MANY = tuple((second, second + 0.5) for second in range(1, 21))
SUMMARY = (Statement("A man comes in.", ((0, 4),)), Statement("He looks up 20 times.", MANY))
VIDEO = Timeline(EVENTS, 21.0, summary=SUMMARY)


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_text_and_json_as_they_are_written():
    written = partial(drafted, {"clip": VIDEO})
    assert written("text") == lines(EVENTS) + summary_lines(SUMMARY)
    shown = written("text").splitlines()
    assert shown[:5] == [
        "0:00.0 - 0:04.0  A man comes in.",
        "0:04.0 - 0:09.5  He reads.  (unsure)",
        "",
        "Summary:",
        "  A man comes in. [0:00-0:04]",
    ]
    assert shown[5].startswith("  He looks up 20 times. [0:01-0:01.5, ") and max(map(len, shown)) <= 100
    document = json.loads(written("json"))
    assert [event.get("unsure") for event in document["results"]["clip"]] == [None, True]
    assert document["dvc_tf"]["summaries"]["clip"][0] == {"text": "A man comes in.", "timestamps": [[0, 4]]}
    assert not any("unsure" in written(format) for format in ("srt", "vtt", "chapters"))


@pytest.mark.parametrize("change", [{"checked": True}, {"labelled_by": "person"}])
def test_a_person_ends_the_doubt(change):
    written = partial(drafted, {"clip": Timeline((replace(EVENTS[1], **change),), 10)})
    assert "unsure" not in written("text") + written("json")


@pytest.mark.parametrize("name", ["clip.json", "clip.txt", "clip.html"])
@pytest.mark.parametrize("events", [EVENTS, ()])
@pytest.mark.parametrize("summary", [SUMMARY, (), None])
def test_both_are_read_back(name, events, summary):
    if name == "clip.txt" and not events and summary is None:
        return  # That file is empty.
    write_draft("draft.json", {"clip": Timeline(events, 21.0, summary=summary)})
    dvc_tf.convert("draft.json", name)
    [video] = read_captions(name).videos.values()
    assert video.summary == summary
    assert [(e.sentence, e.unsure) for e in video.events] == [(e.sentence, e.unsure) for e in events]


@pytest.mark.parametrize(("name", "format"), [("all.json", "json"), ("all.txt", "text")])
def test_resuming_keeps_both(name, format):
    for video in "ab":
        output = Output(name, format, resume=True, shared=True)
        output.add(video, "stamp", VIDEO)
        output.write(Captions({video: VIDEO}))
    found = read_captions(name).videos
    assert [(video.summary, video.events[1].unsure) for video in found.values()] == [(SUMMARY, True)] * 2
    assert Output(name, format, resume=True, shared=True).finished("a", "stamp") == VIDEO


def test_text_as_labels_has_only_the_sentences():
    write_draft("both.txt", {"a": VIDEO, "b": VIDEO}, "text")
    found = read_annotations("both.txt")
    assert list(found) == ["a", "b"]
    assert [event.sentence for event in found["b"].events] == ["A man comes in.", "He reads."]


_WORDS = st.lists(st.sampled_from([*"a猫[], \n", "0:01.0 - 0:02.0", "[0:01-0:02]", "Summary:", " (unsure)"]))
_TEXT = _WORDS.map("".join).map(one_line)
_TIME = st.integers(0, 400_000).map(lambda tenths: tenths / 10)
_STATEMENTS = st.builds(Statement, _TEXT, st.lists(st.tuples(_TIME, _TIME)).map(tuple), st.booleans())


@given(st.lists(_STATEMENTS, max_size=3).map(tuple), _TEXT, st.booleans())
def test_no_words_confuse_the_text(summary, sentence, unsure):
    video = Timeline((Event(1, 2, sentence, unsure=unsure),), None, summary=summary)
    videos = {"a": video, "b": replace(video, summary=None)}
    Path("any.txt").write_text(drafted(videos, "text"), "utf-8")
    assert read_captions("any.txt").videos == videos


def test_text_that_went_through_a_word_processor():
    text = drafted({"clip": VIDEO}, "text")
    Path("clip.txt").write_text(text.replace(" - ", "\u00a0– ", 1).replace("]\n", "]\n\n"), "utf-8")
    [video] = read_captions("clip.txt").videos.values()
    assert [event.start for event in video.events] == [0, 4] and video.summary == SUMMARY


def test_a_damaged_summary_is_named():
    Path("clip.txt").write_text(lines(EVENTS) + "\nSummary:\n  A man comes in. [0:00-0:04,\n")
    with pytest.raises(dvc_tf.DvcError, match="line 5: expected a statement"):
        read_captions("clip.txt")


def test_the_page_plays_a_statement_and_marks_doubt(browser, tmp_path):
    summary = (*SUMMARY, Statement(MARKUP, ((4, 9.5),), outdated=True))
    video = replace(VIDEO, video_path=str(film(tmp_path / "a.mp4", 21, 1)), summary=summary)
    visit(browser, tmp_path, drafted({"clip": video}, "html"))
    wait_for(browser, "offset !== null")
    assert [flag.text for flag in find(browser, ".event .flag")] == ["", "unsure"]
    assert len(find(browser, ".bar.unsure")) == 1 and find(browser, ".outdated bdi")[0].text == MARKUP
    buttons = find(browser, "#summary button")
    assert [button.text for button in buttons] == ["0:00", "0:01", "0:02", "0:03", "17 more", "0:04"]
    buttons[4].click()
    find(browser, "#summary button")[15].click()
    wait_for(browser, "video.played.length && video.played.start(0) == 15")
