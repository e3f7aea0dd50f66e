"""What a person wrote comes out as they wrote it."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.caption_files import read_captions

SRT = """1
00:00:01,000 --> 00:00:03,000
<i>and then he
opens the door</i>

2
00:00:03,000 --> 00:00:05,000 X1:10 X2:90 Y1:5 Y2:20
{\\an8}<font color="#ffff00">- quoi\u00a0?</font>
  - R&D,  <John> --> 出口\u3000です

3
00:00:03,000 --> 00:00:04,000
la la

4
00:00:03,000 --> 00:00:04,000
la la

5
00:00:06,000 --> 00:00:06,000

"""
VTT = """WEBVTT - the shed
Language: en

STYLE
::cue(.loud) {
  color: red;
}

intro
00:00:01.000 --> 00:00:03.000 align:start line:0
<v Ann><i>and then he
opens the door</i>

NOTE ask Ann
about this

00:00:03.000 --> 00:00:05.000
<c.loud>R&amp;D</c>&nbsp;now
&nbsp;

NOTE the end

last
00:00:05.000 --> 00:00:06.000
bye

"""


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def through(name, text, *formats):
    Path(name).write_text(text, "utf-8")
    for step, format in enumerate(formats):
        [name] = dvc_tf.convert(name, f"{step}/", format=format)
    return Path(name).read_text("utf-8")


@pytest.mark.parametrize("between", [(), ("json",), ("json", "html", "json")])
@pytest.mark.parametrize(("format", "text"), [("srt", SRT), ("vtt", VTT)], ids=["srt", "vtt"])
def test_subtitles_come_back_letter_for_letter(format, text, between):
    assert through(f"a.{format}", text, *between, format) == text


def test_each_format_keeps_what_it_can_hold():
    assert "<i>and then he\nopens the door</i>\n" in through("a.vtt", VTT, "srt")
    assert "\nR&D\u00a0now\n" in through("a.vtt", VTT, "srt")
    as_vtt = through("a.srt", SRT, "vtt")
    assert (
        "<i>and then he\nopens the door</i>\n" in as_vtt and "\n- quoi\u00a0?\n- R&amp;D,  &lt;John" in as_vtt
    )
    assert "\nand then he\nopens the door\n\n" in through("a.srt", SRT, "csv", "srt")
    assert "  - quoi\u00a0? - R&D,  <John> --> 出口\u3000です\n" in through("a.srt", SRT, "text")
    assert read_annotations("a.srt")["a"].events[0].sentence == "and then he opens the door"


@pytest.mark.parametrize("format", ["srt", "vtt", "html"])
def test_only_a_models_sentences_are_finished(format):
    rows = ["video,start,end,sentence,score,labelled_by,checked"]
    rows += [f"a,{i},9,eggs {i},1,{author}," for i, author in enumerate(["model", "person", ""])]
    through("a.csv", "\n".join(rows), format)
    events = read_captions(f"0/a.{format}").videos["a"].events
    assert [event.sentence for event in events] == ["Eggs 0.", "eggs 1", "eggs 2"]


def test_a_persons_own_unsure_is_no_mark():
    through("a.csv", "video,start,end,sentence\na,1,2,a cat (unsure)\na,3,4,a dog  (unsure)", "text")
    events = read_captions("0/a.txt").videos["a"].events
    assert [(e.sentence, e.unsure) for e in events] == [("a cat (unsure)", False), ("a dog (unsure)", False)]


def edited(cue, sentence, format="srt"):
    entry = {"timestamp": [1, 2], "sentence": sentence, "cue": {"format": format, "text": cue}}
    return through("a.json", json.dumps({"results": {"a": [entry]}}), format)


@pytest.mark.parametrize(
    ("cue", "sentence", "shown"),
    [
        ("<i>teh door</i>", "Oh, the door.", "<i>Oh, the door.</i>"),
        ("he raeds <i>Emma</i> aloud", "he reads Emma aloud", "he reads <i>Emma</i> aloud"),
        ("<i>one</i>\n<b>two</b>", "one!\nthree", "<i>one!</i>\n<b>three</b>"),
        ("{\\an8}up", "<b>down", "{\\an8}<\u2060b>down"),
    ],
)
def test_styling_stays_with_its_words_when_they_are_edited(cue, sentence, shown):
    assert edited(cue, sentence).split("\n", 2)[2] == f"{shown}\n\n"


_PARTS = ["a", "猫", " ", "\n", "\n\n", "<i>", "</i>", "&", "00:00:07,000 --> 00:00:08,000"]
_TEXTS = st.lists(st.sampled_from(_PARTS), max_size=8).map("".join)


@given(_TEXTS, st.none() | _TEXTS, st.sampled_from(["srt", "vtt"]))
def test_no_styling_changes_the_words_or_adds_a_cue(cue, sentence, format):
    sentence = "b" + (cue.replace("<i>", "").replace("</i>", "") if sentence is None else sentence)
    edited(f"b{cue}", sentence, format)
    [event] = read_annotations(f"0/a.{format}")["a"].events
    assert event.sentence.split() == sentence.split()
