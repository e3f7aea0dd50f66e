import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.formats import files
from dvc_tf.formats.annotations import open_labels, read_annotations, read_sources
from dvc_tf.formats.proposals import read_proposals
from dvc_tf.timeline import Event, Timeline

EVENTS = (Event(0.5, 12.25, "Señor, the café"), Event(75, 3723, "A dog runs"))
HEADER = "video,start,end,sentence\n"
TABLE = HEADER + 'clip,0.5,12.25,"Señor, the café"\nclip,75,3723,A dog runs\n'
SRT = "1\n00:00:00,500 --> 00:00:12,250\n<i>Señor,</i>\nthe café\n\n"
SRT += "2\n00:01:15,000 --> 01:02:03,000\nA dog runs\n"
VTT = (
    "WEBVTT\nKind: captions\n\nNOTE a\nremark\n\nintro\n00:00.500 --> 00:12.250 align:start\n"
    "<v Ann>Se&ntilde;or, the café\n\n01:15.000 --> 01:02:03.000\nA dog runs"
)
ITEMS = [{"timestamp": [e.start, e.end], "sentence": e.sentence} for e in EVENTS]
ACTIVITYNET = {"timestamps": [[e.start, e.end] for e in EVENTS], "sentences": [e.sentence for e in EVENTS]}

SAME = {
    "plain.csv": TABLE,
    "windows.CSV": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "utf16.txt": TABLE.encode("utf-16"),
    "ansi.csv": TABLE.encode("cp1252"),
    "title.csv": "My captions, 2024\n\n" + TABLE + ",,,\n# done\n",
    "totals.csv": TABLE + "Total,75.5,3735.25,\n",
    "joined.csv": TABLE.replace("clip,75", "\ufeff" + HEADER + "clip,75"),
    "german.csv": "sep=;\nVideo;Start (s);End (s);Caption\nclip.MP4;0,5;12,250;Señor, the café\n"
    "clip;75;3.723,0;A dog runs\n",
    "clock.tsv": "Text\tEnd time\tid\tSTART_TIME\tvideo_id\n"
    "Señor, the café\t0:12.25\t1\t00:00:00,500\tclip.mp4\nA dog runs\t1:02:03\t2\t1:15\tclip.mp4\n",
    "milli.csv": "file,start_ms,end_ms,text\n"
    'clip,500,12250,"Señor, the café"\nclip,75000,3723000,A dog runs\n',
    "activitynet.json": "\ufeff" + json.dumps({"clip": ACTIVITYNET}),
    "submission.json": json.dumps({"version": "1", "results": {"clip": ITEMS}, "external_data": {}}),
    "clip.srt": SRT,
    "clip.mp4.SRT": SRT.replace("\n", "\r\r\n"),
    "clip.en.vtt": VTT,
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_reads_alike(write, name):
    assert read_annotations(write(name, SAME[name])) == {"clip": Timeline(EVENTS)}


@pytest.mark.parametrize(
    ("encoding", "sentence"),
    [
        ("cp1251", "Мужчина открывает дверь и выходит на улицу, где его ждёт собака"),
        ("gb18030", "一个男人打开门走到街上，他的狗在那里等着他回来"),
        ("cp932", "男の人がドアを開けて、犬が待っている通りに出ていきます"),
    ],
)
def test_legacy_encodings_are_read_with_a_warning(write, log, encoding, sentence):
    path = write("a.csv", HEADER + f'a,0,1,"{sentence}"\n', encoding)
    assert read_annotations(path)["a"].events[0].sentence == sentence
    assert "not UTF-8" in log.text


BAD = [
    ("a.csv", HEADER + 'a,1,"1,250",x\n', "line 2: video a: '1,250' could be 1.250 or 1250"),
    ("a.csv", "video;start;end;text\na;0,5;1.250;x\n", "could be"),
    ("a.csv", "video;start_ms;end_ms;text\na;1.250;8.500;x\n", "could be 1.250 or 1250"),
    ("a.csv", HEADER + "a,1,2,one, two\n", "line 2: more cells"),
    ("a.csv", HEADER + 'a,1,2,"open\na,3,4,x\n', "line 2: a quote"),
    ("a.csv", HEADER + "a,1,2,x\n,3,4,y\n", "line 3: the video is empty"),
    ("a.csv", HEADER + "a,,2,x\n", "the start is empty"),
    ("a.csv", HEADER + "a,nan,2,x\n", "'nan' is not a number"),
    ("a.csv", HEADER + "a,0:75,2,x\n", "not a time"),
    ("a.csv", HEADER + "a,00:00:01:12,2,x\n", "frame rate with --fps"),
    ("a.csv", HEADER + "a,1,2,x\nExported by me\n", "line 3: .* not a row"),
    ("a.csv", "video,start_frame,end,sentence\na,1,2,x\n", "frame rate with --fps"),
    ("a.csv", "video,first,end,sentence\na,1,2,x\n", "lacks start. .*--columns"),
    ("a.csv", "video,start,end,text,text\na,1,2,x,y\n", "two columns"),
    ("a.csv", HEADER, "names no video"),
    ("a.xlsx", "PK", "cannot read the workbook"),
    ("a.ods", "PK", "save its sheet as"),
    ("a.json", '{"a": {', "not valid JSON"),
    ("a.json", "", "empty"),
    ("a.json", '{"a": {}, "a": {}}', "'a' appears twice"),
    ("a.json", '{"a": {"timestamps": [[0, 1]], "sentences": []}}', 'video a: it has 1 "timestamps" but 0'),
    ("a.json", '{"a": {"timestamps": [[0, NaN]], "sentences": ["x"]}}', "video a: nan is not a finite"),
    ("a.json", '{"a": {"timestamps": [[0, 1]], "sentences": ["\\ud83d"]}}', "lone surrogate"),
    ("a.json", '{"a": {"segments": []}}', "video a: expected"),
    ("a.json", "[" * 1_000_000, "nested too deeply"),
    ("a.csv", HEADER + "a,1,2," + "x" * 10_001, "limit of 10,000 characters"),
    ("a.srt", SRT.replace("--> 01", "01"), "line 6: expected a cue"),
    ("a.srt", SRT.replace("12,250", "soon"), "line 2: '00:00:soon' is not a time"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[case[2] for case in BAD])
def test_bad_files_get_the_cause(write, name, content, message):
    with pytest.raises(DvcError, match=f"{name}: .*{message}"):
        read_annotations(write(name, content))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a.json", "wb") as stream:
        stream.truncate(files.MAX_TEXT_BYTES + 1)
    with pytest.raises(DvcError, match="limit of 1024 MiB"):
        read_annotations(tmp_path / "a.json")


def test_times_and_text_stay_as_written(write):
    video = {"duration": 5, "timestamps": [[9.1, 2], [0, 0]], "sentences": [" A\nb. ", "c"]}
    events = (Event(9.1, 2, " A\nb. "), Event(0, 0, "c"))
    assert read_annotations(write("a.json", json.dumps({"v_a": video}))) == {"v_a": Timeline(events, 5)}


def test_ids_stay_text_and_look_alikes_are_reported(write, log):
    rows = "".join(f"{video},0,1,x\n" for video in ["007", "7", "a.mp4", "a.avi", "B", "b"])
    assert list(read_annotations(write("a.csv", HEADER + rows))) == ["007", "7", "a.mp4", "a.avi", "B", "b"]
    assert "'B' and 'b' look alike" in log.text


@pytest.mark.parametrize(
    ("name", "content"), [("a.json", '["a", "b"]'), ("a.txt", "a.mp4\nb\n"), ("a.csv", HEADER + "a,,,\nb,,,")]
)
def test_unlabelled_lists(write, name, content):
    assert read_annotations(write(name, content)) == dict.fromkeys("ab", Timeline(()))


def test_a_folder_of_subtitles(write, tmp_path):
    (
        write("cues/a.srt", SRT),
        write("cues/more/b.vtt", VTT),
        write("cues/._a.srt", b"\0\5"),
        write("cues/x.md", ""),
    )
    assert read_annotations(tmp_path / "cues") == dict.fromkeys("ab", Timeline(EVENTS))
    write("cues/a.vtt", VTT)
    with pytest.raises(DvcError, match="video a: both"):
        read_annotations(tmp_path / "cues")


def test_a_models_submission_keeps_its_durations_and_mark(write):
    extra = {"durations": {"clip": 4000}, "labels": "model-labelled"}
    found = read_annotations(write("a.json", json.dumps({"results": {"clip": ITEMS}, "dvc_tf": extra})))
    events = tuple(replace(event, labelled_by="model") for event in EVENTS)
    assert found == {"clip": Timeline(events, 4000)}


def test_subsets(write):
    video = {"duration": 9, "annotations": [{"segment": [1, 2], "id": 0, "sentence": "x"}]}
    database = {"a": {**video, "subset": "training"}, "b": {**video, "subset": "validation"}}
    path = write("a.json", json.dumps({"database": database}))
    [(name, source)] = read_sources(open_labels(path, split="train")).items()
    assert (name, source.labels) == ("a", Timeline((Event(1, 2, "x"),), 9))
    assert list(read_sources(open_labels(f"{path}#validation", split="train"))) == ["b"]
    assert list(read_annotations(path)) == ["a", "b"]
    with pytest.raises(DvcError, match="subsets training, validation"):
        read_sources(open_labels(path, split="dev"))


def test_youcook2s_two_layouts_agree(real_data):
    official = read_annotations(f"{real_data}/youcook2/youcookii_annotations_trainval.json#val")
    converted = read_annotations(real_data / "youcook2/yc2_val.json")
    assert len(official) == 457
    assert {f"v_{video}": found for video, found in official.items()} == converted


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", '{"results": {"a": [{"segment": [1, 2.5], "score": 0.25}]}}'),
        ("p.json", '{"results": {"a": [{"timestamp": [1, 2.5], "proposal_score": 0.25, "sentence": "x"}]}}'),
        ("p.json", '{"a": [[1, 2.5, 0.25]]}'),
        ("p.csv", "Score;Video;Start;End\n0,25;a.mp4;1;2,5\n"),
    ],
)
def test_proposals(write, name, content):
    assert read_proposals(write(name, content)) == {"a": [Event(1, 2.5, score=0.25)]}


def test_real_proposals(real_data):
    proposals = read_proposals(real_data / "proposals/bmn_style_youcook2_val.json")
    assert proposals["xHr8X2Wpmno"][0] == Event(71.84655312197484, 96.0644923765731, score=0.5158413648605347)


@given(
    st.lists(
        st.tuples(st.floats(0, 1e5), st.floats(0, 1e5), st.text('aé切 ,;"\n\t|').map(str.strip)), min_size=1
    ),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_reads_back(write, rows, delimiter):
    stream = io.StringIO()
    table = [["start", "end", "sentence", "video"], *([*row, "a"] for row in rows)]
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows(table)
    assert read_annotations(write("a.csv", stream.getvalue()))["a"].events == tuple(
        Event(*row) for row in rows
    )


@settings(max_examples=400)
@given(st.sampled_from(list(SAME)), st.integers(0, 300), st.integers(0, 20), st.binary(max_size=3))
def test_a_damaged_file_never_crashes_a_reader(tmp_path, name, start, length, noise):
    content = SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode()
    start %= len(content)
    (path := tmp_path / name).write_bytes(
        content[:start] + bytes(b % 128 for b in noise) + content[start + length :]
    )
    for read in (read_annotations, read_proposals):
        try:
            assert isinstance(read(path), dict)
        except DvcError as error:
            assert name in str(error)
