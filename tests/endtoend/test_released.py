"""Files that a released version wrote still open, and still give its captions."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import dvc_tf
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.records.reader import Records
from dvc_tf.runs import saved_model
from dvc_tf.runs.backend import RunModel
from dvc_tf.serving.local import ExportedModel
from dvc_tf.timeline import Clip


def unpack(name, folder):
    with zipfile.ZipFile(Path(__file__).with_name("released") / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return unpack("format-1", tmp_path_factory.mktemp("released") / "model [v2]")


@pytest.fixture
def second(tmp_path):
    """Videos, features, records, a run of small-data with its memory, its export, and caption files."""
    return unpack("second-release", tmp_path / "second [v2]")


@pytest.fixture
def first(tmp_path):
    """The features of the same two videos, and caption files."""
    return unpack("first-release-outputs", tmp_path / "first")


@pytest.fixture
def systems(tmp_path):
    """The second release's runs of the papers' systems, and a fine-tuning that it left after one epoch."""
    return unpack("second-release-runs", tmp_path / "systems")


@pytest.fixture
def untraced():
    """For a few tiny videos, tracing a run's graph takes far longer than running its ops one by one."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


def triples(events):
    return [[event.start, event.end, event.sentence] for event in events]


def assert_gives_its_captions(folder, name, split="val"):
    model = ExportedModel(folder / name) if name.endswith("-model") else RunModel([folder / name])
    clips = [Clip(record.features, record.duration) for record in Records(folder / "records").split(split)]
    actual = triples(event for events in model.caption(clips) for event in events)
    expected = json.loads((folder / "captions.json").read_text())[name.removesuffix("-model")]
    assert actual == [pytest.approx(event, abs=1e-3) for event in expected]


@pytest.mark.usefixtures("untraced")
@pytest.mark.parametrize("name", ["das", "tsrm-cmg", "bi-afcg", "small-data"])
def test_the_first_releases_runs_give_the_captions_that_they_gave(release, name):
    assert_gives_its_captions(release, name)


def test_single_rows_can_be_read_from_released_records(release, second):
    for folder in (release, second):
        split = Records(folder / "records").split("train")
        for position, record in enumerate(split):
            rows = [split.rows(position, len(record.features), range(i, i + 1)) for i in (0, 1)]
            assert [row.tolist() for [row] in rows] == record.features[:2].tolist()


def holds_sentences(version):
    kinds = tf.train.load_checkpoint(f"{version}/variables/variables").get_variable_to_dtype_map()
    return tf.int64 in kinds.values()


@pytest.mark.parametrize("recall", [False, True])
def test_a_memory_is_saved_only_where_it_is_used(second, tmp_path, monkeypatch, recall):
    monkeypatch.setattr(saved_model, "_signatures", lambda model: {})
    model = RunModel([second / "small-data"], {"decoding.recall": recall})
    saved_model.write_saved_model(model, str(tmp_path / "1"))
    assert holds_sentences(tmp_path / "1") == recall


@pytest.mark.slow
def test_a_memory_is_exported_only_where_it_is_used(second, tmp_path):
    run = second / "small-data"
    assert not holds_sentences(dvc_tf.export(run, tmp_path / "plain", overrides={"decoding.recall": False}))
    assert holds_sentences(dvc_tf.export(run, tmp_path / "small-data-model"))
    clips = [Clip(record.features, record.duration) for record in Records(second / "records").split("val")]
    said = [
        e.sentence for events in ExportedModel(tmp_path / "small-data-model").caption(clips) for e in events
    ]
    assert said == [event[2] for event in json.loads((second / "captions.json").read_text())["small-data"]]


def test_the_way_that_large_models_run_gives_them_too(release, monkeypatch):
    monkeypatch.setattr("dvc_tf.serving.execution.SMALL_MODEL", 0)
    assert_gives_its_captions(release, "bi-afcg-model")
    results = dvc_tf.predict(release / "bi-afcg", release / "records", "val")["results"]
    assert list(results) == Records(release / "records").split("val").ids
    actual = [[*event["timestamp"], event["sentence"]] for events in results.values() for event in events]
    expected = json.loads((release / "captions.json").read_text())["bi-afcg"]
    assert actual == [pytest.approx(event, abs=1e-3) for event in expected]


@pytest.mark.usefixtures("untraced")
def test_the_second_releases_run_and_records(second):
    assert_gives_its_captions(second, "small-data")


@pytest.mark.usefixtures("untraced")
@pytest.mark.parametrize("name", ["das", "tsrm-cmg", "bi-afcg", "switches"])
def test_its_runs_of_the_papers_systems(systems, name):
    assert_gives_its_captions(systems, name, "train")


def test_its_unfinished_fine_tuning_goes_on_by_either_recipe(systems, caplog):
    changes = ["units=8", "text.min_count=1", "text.max_words=6", "features.pca=null"]
    changes += ["stages.*.batch_size=4", "stages.*.learning_rate=0.03", "stages.*.epochs=2"]
    records, run, init = systems / "records", systems / "stopped", systems / "switches"
    with caplog.at_level("INFO", "dvc_tf"):
        stages = dvc_tf.train("uca/ablation/sentence-rnn", records, run, init=init, overrides=changes)
    assert "captioner: going on from step 2 of 4" in caplog.text
    assert dvc_tf.train(run / "recipe.yaml", records, run, init=init) == stages


def test_its_export_gives_them_from_videos_and_from_either_releases_features(second, first, monkeypatch):
    model = ExportedModel(second / "small-data-model")
    monkeypatch.setattr("dvc_tf.captioning.trained.open_backend", lambda *_: model)
    expected = json.loads((second / "captions.json").read_text())["small-data"]
    for inputs in (second / "videos", second / "features", first / "features"):
        videos = dvc_tf.caption(inputs, model=second / "small-data-model").videos
        actual = triples(event for video in videos.values() for event in video.events)
        assert actual == [pytest.approx(event, abs=1e-3) for event in expected]


def test_folders_of_features_are_added_to(second, first):
    for folder in (first / "features", second / "features"):
        shutil.copy(second / "videos/val_000.mp4", second / "videos/new.mp4")
        done = dvc_tf.extract(second / "videos", folder, beam_args=["--runner=FnApiRunner"])
        assert (done.extracted, done.skipped) == (("new",), ("val_000", "val_001"))
        np.testing.assert_allclose(np.load(folder / "new.npy"), np.load(folder / "val_000.npy"), atol=1e-3)
        assert not list(folder.glob("*.bak"))


def test_caption_files_open(second, first):
    expected = json.loads((second / "captions.json").read_text())["small-data"][:2]
    olds = [[0, 8, "a"], [0.5, 20, "a"], [2.5, 12, "a"], [6.5, 16, "a"]]
    files = dict.fromkeys(second.glob("captions/*/val_000.*"), expected)
    # The first release's page is for a browser alone: it holds no data.
    files |= {file: olds for file in first.glob("captions/*") if file.suffix != ".html"}
    assert len(files) == 11
    for file, events in files.items():
        if file.parent.name == "chapters":  # A chapter starts at 0, and lasts until the next.
            events = [[0, 15, events[0][2]], [15, 24, events[1][2]]]
        [video] = read_captions(file, durations={"val_000": 24.0}).videos.values()
        actual = [[start, end, words.lower().rstrip(".")] for start, end, words in triples(video.events)]
        assert actual == [pytest.approx(event, abs=0.06) for event in events], file


def test_a_journal_still_tells_what_is_finished(second, monkeypatch):
    model = RunModel([second / "small-data"])
    monkeypatch.setattr(model, "caption", None)
    monkeypatch.setattr("dvc_tf.captioning.trained.open_backend", lambda *_: model)
    for name in ("json/val_000.json", "srt/val_000.srt", "csv/val_000.csv"):
        before = (out := second / "captions" / name).read_bytes()
        result = dvc_tf.caption(
            second / "videos/val_000.mp4", model=second / "small-data", out=out, resume=True
        )
        assert result.videos["val_000"].events[1].sentence == "a green triangle shrinks away"
        assert out.read_bytes() == before
