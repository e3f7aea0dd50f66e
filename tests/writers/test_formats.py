import html
import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.readers.annotations import read_annotations
from dvc_tf.timeline import Event, Evidence
from dvc_tf.writers.cues import one_line
from dvc_tf.writers.submission import submission
from dvc_tf.writers.subtitles import srt, vtt
from dvc_tf.writers.text import text

PLAIN = [Event(59.9996, 3601.25, "他打开门"), Event(0, 2.5, "a man waves")]
AWKWARD = [
    "left --> right",
    "one\n\n2\n00:00:07,000 --> 00:00:08,000\ntwo\r\n",
    "00:00:07,000 --> 00:00:08,000",
    "<b>bold</b> <script>alert(1)</script> R&D &amp; 1 < 2",
    r"{\an8}up in C:\new",
]


def test_exact_output():
    assert (
        srt(PLAIN)
        == "1\n00:00:00,000 --> 00:00:02,500\na man waves\n\n2\n00:01:00,000 --> 01:00:01,250\n他打开门\n\n"
    )
    assert vtt(PLAIN[1:]) == "WEBVTT\n\n00:00:00.000 --> 00:00:02.500\na man waves\n\n"
    assert text([PLAIN[1], Event(599, 612.04)]) == " 0:00.0 -  0:02.5  a man waves\n 9:59.0 - 10:12.0\n"
    assert (srt([]), vtt([]), text([])) == ("", "WEBVTT\n\n", "")


@pytest.mark.parametrize("write", [srt, vtt, text])
def test_a_sentence_appears_once_for_a_span(write):
    assert (
        write([Event(1, 2, "hello"), Event(1.0001, 2, " hello", 0.5), Event(3, 4, "hello")]).count("hello")
        == 2
    )


def test_control_characters_never_reach_a_terminal():
    assert text([Event(0, 1, "a\x1b[2J\rb\x00")]) == "0:00.0 - 0:01.0  a [2J b\n"


def test_times_that_are_not_numbers_are_refused():
    with pytest.raises(DvcError, match="nan"):
        srt([Event(0, float("nan"), "a")])


@given(st.text() | st.text("-<>\n\r&{\\ 1b"), st.floats(0, 1e5), st.floats(0, 10))
def test_any_sentence_stays_inside_its_own_cue(sentence, start, length):
    events = [Event(start, start + length, f"a{sentence}")]
    _, times, words, blank = srt(events).splitlines()
    begin, end = times.split(" --> ")
    assert begin < end and "-->" not in words and blank == ""
    assert words.replace("\u2060", "") == one_line(f"a{sentence}").replace("\u2060", "")
    *_, words, _ = lines = vtt(events).splitlines()
    assert len(lines) == 5 and not set(words) & set("<>") and html.unescape(words) == one_line(f"a{sentence}")


@pytest.fixture(params=[srt, vtt])
def subtitle_file(request, tmp_path):
    def write(sentences):
        path = tmp_path / f"clip.{request.param.__name__}"
        path.write_text(
            request.param([Event(i, i + 1.5, words) for i, words in enumerate(sentences)]), "utf-8"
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
    sentences = [AWKWARD[0], AWKWARD[3], "他打开门", "two\n\nparts"]
    events = read_annotations(subtitle_file(sentences).parent)["clip"].events
    assert [event.sentence.replace("\u2060", "") for event in events] == [
        one_line(words) for words in sentences
    ]


def test_submission_is_plain_json_with_exact_times():
    event = Event(np.float32(0.5), 39.854749, "门", np.float32(0.25), (Evidence("a", np.float32(1)),))
    written = json.loads(json.dumps(submission({"v": [event], "none": []}, run="r")))
    assert set(written) == {"version", "results", "external_data", "run"}
    entry = {"timestamp": [0.5, 39.854749], "sentence": "门", "score": 0.25}
    assert written["results"] == {"v": [entry | {"evidence": [{"sentence": "a", "weight": 1}]}], "none": []}
