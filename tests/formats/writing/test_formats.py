import csv
import html
import io
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.cues import finished, printable
from dvc_tf.formats.labels.activitynet import submission
from dvc_tf.formats.outputs import FORMATS, format_of, render
from dvc_tf.timeline import Event, Evidence, Timeline
from tests.formats.writing.drafts import drafted


def written(format, events, by="model"):
    events = tuple(replace(event, labelled_by=by) for event in events)
    return render(Captions({"clip": Timeline(events, None)}), format)


srt, vtt, text = (partial(written, format) for format in ("srt", "vtt", "text"))

PLAIN = [Event(59.9996, 3601.25, "他打开门"), Event(0, 2.5, "a man waves")]
AWKWARD = [
    "left --> right",
    "one\n\n2\n00:00:07,000 --> 00:00:08,000\ntwo\r\n",
    "00:00:07,000 --> 00:00:08,000",
    "<b>bold</b> <script>alert(1)</script> R&D &amp; 1 < 2",
    r"{\an8}up in C:\new",
    r"{\p1}no drawing\h{ok}",
]


def test_exact_output():
    assert (
        srt(PLAIN) == "1\n00:00:00,000 --> 00:00:02,500\nA man waves.\n\n"
        "2\n00:01:00,000 --> 01:00:01,250\n他打开门。\n\n"
    )
    assert vtt(PLAIN[1:]) == "WEBVTT\n\n1\n00:00:00.000 --> 00:00:02.500\nA man waves.\n\n"
    assert text([PLAIN[1], Event(599, 612.04)]) == " 0:00.0 -  0:02.5  a man waves\n 9:59.0 - 10:12.0\n"
    assert (srt([]), vtt([]), text([])) == ("", "WEBVTT\n\n", "")


@pytest.mark.parametrize("write", [srt, vtt, text])
def test_a_sentence_appears_once_for_a_span(write):
    assert (
        write([Event(1, 2, "hello"), Event(1.0001, 2, " hello", 0.5), Event(3, 4, "hello")]).count("ello")
        == 2
    )


def test_control_characters_never_reach_a_terminal():
    assert text([Event(0, 1, "a\x1b[2J\rb\x00")]) == "0:00.0 - 0:01.0  a [2J b\n"


def test_times_that_are_not_numbers_are_refused():
    with pytest.raises(DvcError, match="nan"):
        srt([Event(0, float("nan"), "a")])


@given(st.text() | st.text("-<>\n\r&{}\\ 1bpN"), st.floats(0, 1e5), st.floats(0, 10))
def test_any_sentence_stays_inside_its_own_cue(sentence, start, length):
    events = [Event(start, start + length, f"a{sentence}")]
    shown = printable(f"a{sentence}").strip(" \t").replace("\u2060", "")
    _, times, words = srt(events, by=None).removesuffix("\n\n").split("\n", 2)
    begin, end = times.split(" --> ")
    assert begin <= end and "-->" not in words and "\n\n" not in words
    assert words.replace("\u2060", "") == shown
    *_, words = vtt(events, by=None).removesuffix("\n\n").split("\n", 4)
    assert not set(words) & set("<>") and html.unescape(words).replace("\u2060", "") == shown


@pytest.fixture(params=["srt", "vtt"])
def subtitle_file(request, tmp_path):
    def write(sentences):
        path = tmp_path / f"clip.{request.param}"
        path.write_text(
            written(request.param, [Event(i, i + 1.5, words) for i, words in enumerate(sentences)], None),
            "utf-8",
        )
        return path

    return write


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffprobe")
def test_ffprobe_finds_each_cue_and_no_other(subtitle_file):
    command = ["ffprobe", "-v", "warning", "-show_packets", "-of", "json", subtitle_file(AWKWARD)]
    done = subprocess.run(command, capture_output=True, check=True)
    spans = [(float(p["pts_time"]), float(p["duration_time"])) for p in json.loads(done.stdout)["packets"]]
    assert spans == [(index, 1.5) for index in range(len(AWKWARD))] and not done.stderr


def test_subtitles_can_be_read_back_as_annotations(subtitle_file):
    sentences = [AWKWARD[0], *AWKWARD[3:], "他打开门", "two\n\nparts"]
    events = read_annotations(subtitle_file(sentences).parent)["clip"].events
    assert [event.sentence.replace("\u2060", "") for event in events] == [
        " ".join(words.split()) for words in sentences
    ]


def test_submission_is_plain_json_with_exact_times():
    event = Event(np.float32(0.5), 39.854749, "门", np.float32(0.25), (Evidence("a", np.float32(1)),))
    document = json.loads(json.dumps(submission({"v": [event], "none": []}, run="r")))
    assert set(document) == {"version", "results", "external_data", "run"}
    entry = {"timestamp": [0.5, 39.854749], "sentence": "门", "score": 0.25}
    assert document["results"] == {"v": [entry | {"evidence": [{"sentence": "a", "weight": 1}]}], "none": []}


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_keeps_the_contract(format):
    entry, video = (
        FORMATS[format],
        Timeline((Event(1, 2, "one naïve 猫"), Event(3, 4, "two dogs")), 5.0),
    )
    content = drafted({"clip": video}, format)
    assert "naïve 猫" in content and "wo dogs" in content and content.endswith("\n")
    assert format_of(f"folder/a.b{entry.extension.upper()}") == format
    assert "dogs" not in drafted({"clip": Timeline((), 5.0)}, format)
    both = partial(drafted, {"first": video, "second": video})
    if entry.one_video:
        with pytest.raises(DvcError, match=f"{format} holds one video"):
            both(format)
    else:
        assert "first" in both(format) and "second" in both(format)
    with pytest.raises(DvcError, match=f"no such format.*{format}"):
        both("doc")


def test_the_table_imports_no_writer():
    code = "import sys, dvc_tf.formats.outputs; assert not {'numpy', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("sentence", "shown"),
    [
        ("a man waves", "A man waves."),
        ("is it on?", "Is it on?"),
        ('"stop," he says "now"', '"Stop," he says "now".'),
        ('he says "go!"', 'He says "go!"'),
        ("¿qué pasa?", "¿Qué pasa?"),
        ("iPhone at 50%", "iPhone at 50%."),
        ("2 men walk", "2 men walk."),
        ("[music]", "[music]"),
        ("человек идёт", "Человек идёт."),
        ("ένας άντρας", "Ένας άντρας."),
        ("კაცი მიდის", "კაცი მიდის."),
        ("մարդը քայլում է", "Մարդը քայլում է։"),
        ("他打开iPad", "他打开iPad。"),
        ("a sign says 出口", "A sign says 出口."),
        ("猫が走る。", "猫が走る。"),
        ("남자가 걷는다", "남자가 걷는다."),
        ("आदमी चलता है", "आदमी चलता है।"),
        ("رجل يمشي", "رجل يمشي."),
        ("آدمی چلتا ہے", "آدمی چلتا ہے۔"),
        ("ผู้ชายเดิน", "ผู้ชายเดิน"),
        ("", ""),
    ],
)
def test_a_sentence_is_finished_in_its_own_script(sentence, shown):
    assert finished(sentence) == shown == finished(shown)


def test_subtitles_hold_any_number_of_hours():
    assert "--> 111:06:40,000" in srt([Event(0, 400_000, "a")])


def test_caption_json_has_the_speech_and_the_sentences_as_they_are():
    heard = Timeline((Event(0, 1, "a man"),), 2.0, speech=(Event(0.5, 1, "hello"),))
    videos = {"a": heard, "silent": Timeline((), 1.0, speech=()), "unheard": Timeline((), 1.0)}
    document = json.loads(drafted(videos, "json"))
    assert document["results"]["a"] == [{"timestamp": [0, 1], "sentence": "a man", "score": 1}]
    assert document["dvc_tf"] == {
        "format_version": 1,
        "labels": "model-labelled",
        "durations": {"a": 2, "silent": 1, "unheard": 1},
        "speech": {"a": [{"timestamp": [0.5, 1], "text": "hello"}], "silent": []},
    }


def test_no_cell_starts_like_a_formula():
    sentences = ["=1+1", "+a", "-a", "@a", "\ta", "\ra", "''=a", "'tis", "a;=1"]
    content = drafted({"-v": Timeline(tuple(Event(0, 1, s) for s in sentences), 1.0)}, "csv")
    header, *rows = csv.reader(io.StringIO(content.removeprefix("\ufeff"), newline=""))
    assert header == ["video", "start", "end", "sentence", "score", "labelled_by", "checked"]
    assert rows[0] == ["'-v", "0.0", "1.0", "'=1+1", "1.0", "model", "false"]
    assert [row[3] for row in rows] == [f"'{s}" for s in sentences[:-2]] + sentences[-2:]


def test_chapters_start_at_zero_and_rise(caplog):
    events = [
        Event(3700, 3800, "End"),
        Event(2.5, 30, "Dough"),
        Event(65.2, 70, "Oven"),
        Event(65.9, 80, "Tea"),
    ]
    assert written("chapters", events) == "0:00 Dough\n1:05 Oven / Tea\n1:01:40 End\n" and not caplog.text
    assert written("chapters", events[:2]).count("\n") == 2 and "3 or more" in caplog.text
