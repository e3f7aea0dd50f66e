"""Every video of a folder has its labels read. Corrected ones win, and any other clash is refused."""

import json

import pytest

import dvc_tf
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.formats.predictions import read_predictions
from dvc_tf.formats.splits import read_split

SRT = "1\n00:00:01,000 --> 00:00:02,000\nold\n"
TABLE = "video,start,end,sentence\n{},1,2,table\n"


def draft(videos="a", sentence="new", notes=None, **marks):
    results = {video: [{"timestamp": [1, 2], "sentence": sentence, **marks}] for video in videos.split()}
    return json.dumps({"results": results, "dvc_tf": notes or {}})


@pytest.fixture
def read(write, tmp_path):
    def read(files):
        for name, content in files.items():
            write(f"d/{name}", content)
        return {name: video.events[0].sentence for name, video in read_annotations(tmp_path / "d").items()}

    return read


def test_every_reader_gets_every_video(read, tmp_path, log):
    files = {"a.srt": SRT, "a.json": draft(checked=True), "b.json": draft("b", "draft"), "c.srt": SRT}
    files |= {"more/labels.csv": TABLE.format("d"), "e.txt": "0:01.0 - 0:02.0  text\n"}
    files |= {"f.json": json.dumps({"f": {"timestamps": [[1, 2]], "sentences": ["set"]}})}
    others = {
        "a.info.json": '{"title": "x", "chapters": [{"start_time": 0}]}',
        "sizes.csv": "file,title\na,b",
    }
    others |= {"README.txt": "Filmed on Monday\nWe met at 10:30", "more/labels.ods": "?"}
    expected = {"a": "new", "b": "draft", "c": "old", "d": "table", "e": "text", "f": "set"}
    assert read(files | others | {"~$labels.xlsx": "?", "a.json.orig": draft()}) == expected
    assert all(name in log.text for name in others)
    folder = tmp_path / "d"
    for videos in (read_captions(folder).videos, read_split("train", [folder]).videos):
        assert {name: video.events[0].sentence for name, video in videos.items()} == expected
    assert {name: e[0].sentence for name, e in read_predictions(folder).sets[0].items()} == expected


@pytest.mark.parametrize(
    "files",
    [
        {"a.srt": SRT, "a.json": draft(labelled_by="person")},
        {"a.en.srt": SRT, "json/all.json": draft("a.mp4", checked=True)},
        {"a.srt": SRT, "a.json": draft(notes={"corrected": ["a"]})},
        {"a.srt": SRT, "a.json": draft(notes={"original": "a.json.orig"})},
        {"a.srt": SRT, "a.reviewed.json": draft()},
        {"a.srt": SRT, "../d.reviewed.json": draft()},
        {"a.json": draft(sentence="model's"), "fixed/a.json": draft(checked=True)},
        {"a.json": draft(checked=True), "copy.json": draft(checked=True)},
    ],
)
def test_corrected_labels_win(read, files):
    assert read(files) == {"a": "new"}


@pytest.mark.parametrize("name", ["a.reviewed.json", "a.srt.reviewed.json"])
def test_corrections_find_subtitles_that_are_told_apart_by_folder(read, name):
    files = {"one/a.srt": SRT, "two/a.srt": SRT, f"two/{name}": draft()}
    assert read(files) == {"one/a": "old", "two/a": "new"}


def test_a_reviewed_file_with_the_long_name_replaces_its_table(read):
    copy = draft(sentence="table", notes={"corrected": []})
    assert read({"big.csv": TABLE.format("a"), "big.csv.reviewed.json": copy}) == {"a": "table"}


@pytest.mark.parametrize(
    "files",
    [
        {"a.srt": SRT, "a.json": draft()},
        {"a.srt": SRT, "labels.csv": TABLE.format("a.mp4")},
        {"a.json": draft(checked=True), "b.json": draft(sentence="other", checked=True)},
        {"a.srt": SRT, "all.json": draft("a b", notes={"corrected": ["b"], "original": "all.json.orig"})},
        {"a.srt": SRT, "all.json": draft("a b", notes={"original": "all.json.orig"})},
    ],
)
def test_any_other_clash_is_refused_by_name(read, files):
    with pytest.raises(DvcError, match="video a: both") as refusal:
        read(files)
    assert all(name in str(refusal.value) for name in files)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.json", draft("b")[:-5]),
        ("b.csv", "Film,Von,Bis\nb,0:01,0:02\n"),
        ("b.ods", "?"),
        ("b.txt", "0:00 Hi"),
    ],
)
def test_labels_that_cannot_be_read_are_not_passed_over(read, name, content):
    with pytest.raises(DvcError, match=name):
        read({"a.srt": SRT, name: content})


def test_a_folder_of_drafts_tells_what_the_model_was_trained_on(write, tmp_path):
    write("d/a.json", draft(notes={"trained_on": ["a"]}))
    with pytest.raises(DvcError, match="was trained on"):
        dvc_tf.evaluate(tmp_path / "d", write("a.srt", SRT))


def test_a_folder_does_not_take_the_corrections_of_its_namesake(read, write):
    write("d.csv", TABLE.format("a"))
    write("d.reviewed.json", draft(notes={"corrects": "d.csv"}, checked=True))
    assert read({"a.srt": SRT}) == {"a": "old"}
    write("d.reviewed.json", draft(notes={"corrects": "d"}, checked=True))
    assert read({}) == {"a": "new"}
