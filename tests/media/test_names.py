"""Folders as cameras and recorders leave them."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.errors import DvcError
from dvc_tf.formats.caption_files import VideoFiles
from dvc_tf.formats.features.source import open_features
from dvc_tf.formats.ids import match_ids
from dvc_tf.media import decode, sources
from dvc_tf.records.reader import Records
from tests.captioning.stand_in import StandIn
from tests.media.films import film

SECONDS = {"monday/00001": 1, "00002": 2, "tuesday/00001": 3}


@pytest.fixture(autouse=True)
def cards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, count in {"monday/00001": 10, "monday/00002": 20, "tuesday/00001": 30}.items():
        film(Path(f"cards/{name}.mp4"), count)


def extract(inputs):
    return dvc_tf.extract(inputs, "rows", encoder="pixels", fps=2, beam_args=["--runner=FnApiRunner"])


def stored():
    source = open_features("rows")
    return {video: len(source.read(video)) / 2 for video in source.ids()}


@pytest.mark.parametrize(
    "steps",
    [["cards"], ["cards/monday", "cards"], ["cards/tuesday", "cards/monday"], [["cards/tuesday", "cards"]]],
)
def test_namesakes_get_the_same_ids_in_whatever_order_they_come(steps):
    for inputs in steps:
        extract(inputs)
    assert stored() == SECONDS
    assert extract("cards/tuesday").skipped == ("tuesday/00001",)
    assert extract(Path("cards").rename("moved")).extracted == ()


def test_a_later_namesake_and_a_copy_are_videos_of_their_own():
    extract("cards")
    film(Path("cards/wednesday/00001.mp4"), 40)
    assert extract("cards/wednesday").extracted == ("wednesday/00001",)
    shutil.copytree("cards/tuesday", "cards/copy")
    assert extract("cards").extracted == ("copy/00001",)
    assert stored() == SECONDS | {"wednesday/00001": 4, "copy/00001": 3}


def test_labels_find_each_namesake_and_a_bare_name_is_refused():
    extract("cards")
    header = "video,start,end,sentence\n"
    Path("train.csv").write_text(header + "cards/monday/00001.mp4,0,1,red\n00002,0,1,green\n")
    Path("val.csv").write_text(header + "D:\\cards\\tuesday\\00001.mp4,0,1,blue\n")
    dvc_tf.preprocess("rows", {"train": "train.csv", "val": "val.csv"}, "records")
    videos = [video for name in ("train", "val") for video in Records("records").split(name)]
    assert {v.sentences[0]: len(v.features) / 2 for v in videos} == {"red": 1, "green": 2, "blue": 3}
    Path("val.csv").write_text(header + "00001,0,1,blue\n")
    with pytest.raises(DvcError, match="name its folder in the labels, as in tuesday/00001"):
        dvc_tf.preprocess("rows", {"train": "train.csv", "val": "val.csv"}, "records")


@pytest.mark.parametrize("inputs", ["cards", "rows"])
def test_each_namesake_gets_its_own_captions(monkeypatch, inputs):
    monkeypatch.setattr("dvc_tf.captioning.trained.open_backend", lambda *_: StandIn())
    extract("cards")
    dvc_tf.caption(inputs, model="stand-in", out="all.json")
    results = json.loads(Path("all.json").read_text("utf-8"))["results"]
    assert {name: events[0]["timestamp"][1] for name, events in results.items()} == SECONDS
    assert VideoFiles("cards").paths(results)["tuesday/00001"] == os.path.abspath("cards/tuesday/00001.mp4")
    dvc_tf.caption(inputs, model="stand-in", out="each/", format="srt")
    for name, seconds in SECONDS.items():
        assert f"{2 * seconds} rows" in Path(f"each/{name}.srt").read_text("utf-8")
    dvc_tf.preprocess("rows", {"train": "each"}, "records", hold_out=0)
    assert all(f"{len(v.features)} rows" in v.sentences[0] for v in Records("records").split("train"))


def test_search_names_each_namesake_and_leaves_out_other_features(monkeypatch):
    queries = np.full((2, 91), 91**-0.5, np.float32)
    monkeypatch.setattr("dvc_tf.moments.cache.usual_folder", lambda: Path("cache").absolute())
    monkeypatch.setattr("dvc_tf.moments.pictures.query_maker", lambda *_: lambda _: queries)
    extract("cards")
    dvc_tf.extract("cards/tuesday", "rows/slower", encoder="pixels", fps=1)
    moments = sorted(dvc_tf.search("a dog", "rows"), key=lambda moment: moment.end)
    assert {moment.video: moment.end for moment in moments} == SECONDS


def test_two_files_that_only_their_extensions_tell_apart_are_refused_in_one_run_or_two():
    extract("cards")
    other = film(Path("cards/monday/00002.mkv"), 50)
    for inputs in ("cards", other):
        with pytest.raises(DvcError, match=r"00002\.m.. and .*00002\.m.. would both be called 00002"):
            extract(inputs)
    assert stored() == SECONDS


@pytest.mark.parametrize(
    ("name", "codec", "kind"), [("gate.264", "libx264", "h264"), ("gate.H265", "libx265", "hevc")]
)
def test_a_recorders_files_are_videos_and_take_no_name_from_their_conversions(name, codec, kind):
    film(Path("recorder", name), codec=codec, format=kind)
    extract("recorder")
    assert stored() == {"gate": 3}
    converted = film(Path("recorder/gate.mp4"))
    assert sources.find_videos(["recorder"]) == {"gate": os.path.abspath(converted)}
    converted = converted.rename("cards/gate.mp4")
    found = sources.find_videos(["recorder", converted])
    assert found == {"gate": os.path.abspath(converted), "recorder/gate": os.path.abspath(f"recorder/{name}")}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_waited_for(monkeypatch):
    monkeypatch.setattr("dvc_tf.captioning.trained.open_backend", lambda *_: StandIn())
    os.mkfifo("a.mp4")
    held = os.open(
        "a.mp4", os.O_RDWR
    )  # Should the pipe be opened after all, the test fails and does not hang.
    os.write(held, b"x" * 4096)
    for call in (decode.probe, extract, lambda path: dvc_tf.caption(path, model="run")):
        with pytest.raises(DvcError, match=r"a\.mp4: .*not an ordinary file"):
            call("a.mp4")
    os.close(held)


@given(st.sets(st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map(tuple), min_size=1))
def test_every_video_gets_an_id_that_its_whole_path_finds(names):
    folders = ["".join(f"{part}{depth}/" for depth, part in enumerate(name[1:])) for name in names]
    paths = [f"/videos/{folder}{name[0]}.mp4" for folder, name in zip(folders, names, strict=True)]
    ids = sources.name_files(paths)
    assert list(ids.values()) == paths
    assert {path: ids[video] for path, video in match_ids(paths, ids).items()} == {p: p for p in paths}
