import csv
import datetime
import io
import json
import sys

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.formats import files, values
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.labels import LABEL_FORMATS
from dvc_tf.formats.labels.table import OUR_HEADER
from dvc_tf.formats.predictions import read_predictions
from dvc_tf.formats.proposals import read_proposals
from dvc_tf.formats.splits import read_split
from dvc_tf.timeline import Event, Timeline

A, B = "Señor López opens the café", "A dog runs"
EVENTS = (Event(2, 10, A), Event(10, 75, B))
HINTS = {"fps": 24, "durations": {"yard.mp4": 75}}


def rows(*lines):
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)


def region(number, start, end, **value):
    return {"id": number, "value": {"ranges": [{"start": start, "end": end}], **value}}


ROLLING = (
    "WEBVTT\n\n00:02.000 --> 00:10.000\n \nSeñor<00:00:03.000><c> López opens the café</c>\n\n"
    f"00:09.990 --> 00:10.000\n{A}\n \n\n00:10.000 --> 01:15.000\n{A}\n{B}\n"
)
STUDIO = [region(1, 48, 240, timelinelabels=[A]), region(2, 240, 1800, timelinelabels=["x"])]
STUDIO += [{"id": 2, "value": {"text": [B]}}]
SAMPLES = {
    "yard.en-US.vtt": ROLLING,
    "yard.srt": ROLLING.removeprefix("WEBVTT\n\n").replace("\n \n", "\n\n"),
    "qv.jsonl": "\n".join(
        json.dumps({"vid": "yard", "query": e.sentence, "relevant_windows": [[e.start, e.end]]})
        for e in EVENTS
    ),
    "qv.json": json.dumps(
        [{"vid": "yard", "query": e.sentence, "relevant_windows": [[e.start, e.end]]} for e in EVENTS],
        indent=1,
    ),
    "studio.json": json.dumps(
        [{"data": {"video": "/data/upload/3/0123abcd-yard.mp4"}, "annotations": [{"result": STUDIO}]}]
    ),
    "tacos.json": json.dumps(
        {
            "yard.avi": {
                "timestamps": [[20, 100], [100, 750]],
                "sentences": [A, B],
                "fps": 10,
                "num_frames": 750,
            }
        }
    ),
    "elan-ms.txt": rows(
        ["Begin Time - msec", "End Time - msec", "Duration - msec", "Steps", "File"],
        [2000, 10000, 8000, A, "yard.eaf"],
        [10000, 75000, 65000, B, "yard.eaf"],
    ),
    "elan/yard.txt": rows(
        [f"{edge} Time - {form}" for edge in ("Begin", "End") for form in ("hh:mm:ss.ms", "ss.msec")]
        + ["x", "y"],
        ["00:00:02.000", "2.0", "00:00:10.000", "10.0", A, ""],
        ["00:00:10.000", "10.0", "00:01:15.000", "75.0", "", B],
    ),
    "seconds/yard.txt": rows(
        ["Begin Time - ss.msec", "End Time - ss.msec", "x"], ["2.000", "10.000", A], ["10.000", "75.000", B]
    ),
    "bare/yard.txt": rows(
        ["x", "", "00:00:02.000", 2000, "00:00:10.000", 10000, A],
        ["x", "", "00:00:10.000", 10000, "00:01:15.000", 75000, B],
    ),
    "yard.csv": rows(
        ["Marker Name", "Description", "In", "Out"],
        ["door", A, "00:00:02:00", "00:00:10:00"],
        [B, "", "00:00:10:00", "00:01:15:00"],
    ),
    "mdvc.csv": rows(
        ["video_id", "caption", "start", "end", "duration", "phase", "idx"],
        ["yard", A, 2.0, 10.0, 75.0, "train", 0],
        ["yard", B, 10.0, 75.0, 75.0, "train", 1],
    ),
    "epic.csv": rows(
        [
            "narration_id",
            "video_id",
            "start_timestamp",
            "stop_timestamp",
            "start_frame",
            "stop_frame",
            "narration",
        ],
        ["n0", "yard", "00:00:02.00", "00:00:10.00", 120, 600, A],
        ["n1", "yard", "00:00:10.00", "00:01:15.00", 600, 4500, B],
    ),
    "frames.csv": rows(["video", "start", "end", "text"], ["yard", 48, 240, A], ["yard", 240, 1800, B]),
    "times.csv": rows(["video", "start_time", "end_time", "text"], ["yard", 2, 10, A], ["yard", 10, 75, B]),
    "charades.txt": f"yard 2.0 10##{A}\nyard 10 75.0##{B}\n",
    "yard.txt": f"Chapters:\n0:02 {A}\n(0:10) - {B}\n",
    "ranges/yard.txt": f" 0:02.0 -  0:10.0  {A}\n 0:10.0 -  1:15.0  {B}\n",
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    ("encoding", "line_end", "delimiter"),
    [("utf-8", "\n", "\t"), ("utf-16", "\r\n", ";"), ("utf-8-sig", "\r", ","), ("cp1252", "\r\n", "\t")],
)
def test_every_layout_reads_alike_however_it_is_saved(write, name, encoding, line_end, delimiter):
    text = SAMPLES[name].replace("\t", "\t" if name.startswith("bare") else delimiter)
    path = write(name, text.replace("\n", line_end), encoding)
    [(video, found)] = read_annotations(path, **HINTS).items()
    assert (video, found.events) == ("yard", EVENTS)
    assert found.duration == 75 or name not in ("tacos.json", "mdvc.csv", "yard.txt")
    assert read_predictions(path, **HINTS).sets == [{"yard": list(EVENTS)}]
    assert read_proposals(path, **HINTS) == {"yard": [Event(2, 10), Event(10, 75)]}


@pytest.mark.parametrize("name", LABEL_FORMATS)
def test_every_format_is_offered_in_help_and_in_the_refusal(write, capsys, name):
    with pytest.raises(SystemExit):
        main(["evaluate", "--help"])
    with pytest.raises(DvcError, match=r"--columns.*--fps") as refusal:
        read_annotations(write("a.csv", "some,other\nkind,of file\n"))
    assert LABEL_FORMATS[name].SUMMARY in capsys.readouterr().out
    assert LABEL_FORMATS[name].SUMMARY in str(refusal.value)


@settings(max_examples=500)
@given(
    st.sampled_from(list(SAMPLES)),
    st.integers(0, 300),
    st.integers(0, 12),
    st.text('\t\n ".:0[{}x', max_size=2),
)
def test_a_damaged_file_is_read_or_refused_by_name(write, name, start, length, noise):
    start %= len(SAMPLES[name])
    path = write(name, SAMPLES[name][:start] + noise + SAMPLES[name][start + length :])
    try:
        assert read_annotations(path, **HINTS)
    except DvcError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("name", "message"),
    [("yard.csv", "--fps"), ("studio.json", "--fps"), ("yard.txt", "the video's duration")],
)
def test_what_a_file_does_not_say_is_asked_for(write, name, message):
    with pytest.raises(DvcError, match=message):
        read_annotations(write(name, SAMPLES[name]))


@pytest.mark.parametrize(
    ("code", "frame"), [("00:01:00:02", 1802), ("00;01;00;02", 1800), ("01:00:00;00", 107_892)]
)
def test_timecodes_count_frames(code, frame):
    assert values.seconds(code, fps=30000 / 1001) == pytest.approx(frame * 1001 / 30000)


def test_named_columns_come_before_the_usual_ones(write, log):
    path = write("yard.csv", rows(["Name", "text", "Von (ms)", "Bis (ms)"], [A, "x", 2000, 10000]))
    columns = {"start": "von ms", "end": "Bis (ms)", "sentence": "Name", "video": "Film"}
    assert read_annotations(path, columns=columns) == {"yard": Timeline(EVENTS[:1])}
    assert "no column is named 'Film'" in log.text


def test_language_tags_go_unless_they_tell_files_apart(write, tmp_path):
    for name in ("a.en", "b.pt-BR", "c.en-x_Y-9", "d", "e.de", "e.fr", "f.qq"):
        write(f"cues/{name}.vtt", ROLLING)
    assert list(read_annotations(tmp_path / "cues")) == ["a", "b", "c", "d", "e.de", "e.fr", "f.qq"]


def test_a_sentence_said_twice_is_not_a_rolling_caption(write):
    path = write("a.srt", "1\n0:00,0 --> 0:05,0\nA man.\n\n2\n0:05,0 --> 0:09,0\nA man.\n")
    assert len(read_annotations(path)["a"].events) == 2


def test_a_folder_of_drafts(write, tmp_path, log):
    for video in "ab":
        write(f"d/{video}.json", json.dumps({"results": {video: [{"timestamp": [2, 10], "sentence": A}]}}))
    write("d/a.info.json", '{"title": "x"}')
    assert read_annotations(tmp_path / "d") == dict.fromkeys("ab", Timeline(EVENTS[:1]))
    assert "a.info.json" in log.text


@given(st.text("'=+-@a\t", min_size=1).filter(lambda text: text == text.rstrip()))
def test_only_our_own_table_loses_its_guarding_apostrophe(write, text):
    cell = "'" * text.lstrip("'").startswith(tuple("=+-@\t")) + text
    for header, expected in (
        (OUR_HEADER, Event(1, 2, text, 0.5, labelled_by="person", checked=True)),
        ([*OUR_HEADER[:-1], "done"], Event(1, 2, cell)),
    ):
        stream = io.StringIO()
        csv.writer(stream).writerows([header, ["a", 1, 2, cell, 0.5, "person", "TRUE"]])
        assert read_annotations(
            write("a.csv", stream.getvalue()), **{"fps": 9} if header is OUR_HEADER else {}
        )["a"].events == (expected,)


def test_equal_spans_in_json_are_one_event_only_where_that_is_the_rule(write):
    for spans, count in (([[0, 1], [0, 1], [1, 2]], 3), ([[0, 1], [0, 1], [1, 2], [1, 2]], 2)):
        path = write("a.json", json.dumps({"a": {"timestamps": spans, "sentences": ["x"] * len(spans)}}))
        assert len(read_split("train", [path]).videos["a"].events) == count


def test_a_workbook(tmp_path, log, monkeypatch):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (["Notes"], [], ["Video", "Start", "End", "Text"], [7, 2, datetime.time(0, 0, 10), A]):
        sheet.append(row)
    sheet.append([7, 10.0, datetime.time(1, 15), B])
    sheet["C5"].number_format = "h:mm"  # What typing 1:15 gives
    book.create_sheet("More").append(["x"])
    book.save(path := tmp_path / "a.xlsx")
    assert read_annotations(path) == {"7": Timeline(EVENTS)}
    assert "not 'More'" in log.text
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(DvcError, match="beyond the limit"):
        read_annotations(path)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(DvcError, match=r"dvc-tf\[xlsx\]"):
        read_annotations(path)
