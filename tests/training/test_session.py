"""`train` as users meet it: resuming, fine-tuning, and what it refuses."""

import errno
import json
import shutil

import numpy as np
import pytest

import dvc_tf
from dvc_tf import DvcError, storage
from dvc_tf.cli.main import main
from dvc_tf.runs.run import Run, RunInfo
from dvc_tf.runs.weights import load_arrays
from dvc_tf.training.progress import Progress
from tests.training import tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
RECIPE = """
units: 8
checkpoint_seconds: 0
text: {min_count: 1, max_words: 6}
captioner: {name: show_and_tell, dropout: 0.3}
stages:
  only: {job: cross_entropy, epochs: 3, batch_size: 4, learning_rate: 0.03, schedule: cosine,
         weight_averaging: 0.5, jitter: 0.5, feature_dropout: 0.1, clip_norm: 1}
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "own.yaml"
    path.write_text(RECIPE)
    return path


@pytest.fixture(scope="module")
def trained(recipe, records, tmp_path_factory):
    run = tmp_path_factory.mktemp("trained") / "run"
    dvc_tf.train(recipe, records, run)
    return run


def weights(run):
    return load_arrays(run / RunInfo.load(run).weights_file)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_full_disk_is_named_and_the_resumed_run_equals_an_unbroken_one(
    recipe, records, trained, tmp_path, monkeypatch
):
    save = Progress._save

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def save_until_step_six(self):
        if self.step == 7:
            monkeypatch.setattr("os.fsync", full)
        save(self)

    monkeypatch.setattr(Progress, "_save", save_until_step_six)
    with pytest.raises(DvcError, match=r"checkpoint-only\.npz: cannot write it: the disk is full"):
        dvc_tf.train(recipe, records, tmp_path)
    monkeypatch.undo()
    assert json.loads(str(load_arrays(tmp_path / "checkpoint-only.npz")["state/json"]))[0] == 6
    with pytest.raises(DvcError, match="stopped at stage only"):
        dvc_tf.export(tmp_path, tmp_path / "model")

    assert dvc_tf.train(recipe, records, tmp_path) == RunInfo.load(trained).finished_stages
    np.testing.assert_equal(weights(tmp_path), weights(trained))
    names = {path.name for path in tmp_path.iterdir()} - {".lock", ".dvc-tf"}
    assert names == {"logs", "recipe.yaml", "report.html", "run.json", "vocabulary.json", "weights-1.npz"}


def test_a_stage_that_diverged_goes_on_with_new_settings(recipe, records, trained, tmp_path):
    with pytest.raises(DvcError, match=r"stage only: .* not finite .* lower its learning_rate"):
        dvc_tf.train(recipe, records, tmp_path, overrides=["stages.only.learning_rate=1e38"])
    dvc_tf.train(recipe, records, tmp_path)
    np.testing.assert_equal(weights(tmp_path), weights(trained))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("das", ["stages.segment_captioner=null"], "stage division needs a trained segment_captioner"),
        (
            "tsrm-cmg",
            ["stages.proposer=null", "stages.late.job=proposer"],
            "stage selector needs a trained proposer",
        ),
        ("tsrm-cmg", ["stages.selector=null"], "set selector.name=top_k"),
    ],
)
def test_stages_must_train_a_part_before_it_is_used(records, tmp_path, name, changes, message):
    with pytest.raises(DvcError, match=message):
        dvc_tf.train(name, records, tmp_path, overrides=["units=16", *changes])


def test_tensorboard_gets_every_metric_and_the_best_epoch_is_kept(trained):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    log = EventAccumulator(str(trained / "logs" / "only")).Reload()
    assert {"loss", "learning_rate", "val_CIDEr", "val_Bleu_4"} <= set(log.Tags()["tensors"])
    meteor = [
        np.frombuffer(event.tensor_proto.tensor_content, np.float32)[0] for event in log.Tensors("val_METEOR")
    ]
    assert len(meteor) == 3
    assert RunInfo.load(trained).finished_stages["only"]["METEOR"] == pytest.approx(max(meteor))


def test_a_finished_run_is_left_alone(recipe, records, trained, tmp_path):
    before = contents(trained)
    assert main(["train", str(recipe), "--records", str(records), "--out", str(trained)]) == 0
    assert (
        main(["train", str(trained / "recipe.yaml"), "--records", str(records), "--out", str(trained)]) == 0
    )
    with pytest.raises(DvcError, match=r"another run \(recipe.seed was 0, and is now 1\)"):
        dvc_tf.train(recipe, records, trained, overrides=["seed=1"])
    with pytest.raises(DvcError, match=r"another run \(records_fingerprint"):
        dvc_tf.train(recipe, tiny.records(tmp_path, train=3, val=1), trained)
    with storage.locked(trained), pytest.raises(DvcError, match="another command is writing"):
        dvc_tf.train(recipe, records, trained)
    assert contents(trained) == before


@pytest.mark.parametrize("name", ["notes.txt", "recipe.yaml", "vocabulary.json", "weights-1.npz"])
def test_a_folder_of_other_files_is_refused(recipe, records, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(DvcError, match="not a run"):
        dvc_tf.train(recipe, records, tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_fine_tuning_keeps_the_weights_and_adds_new_words(recipe, trained, tmp_path):
    records = tiny.records(tmp_path / "records", ("a zebra runs", "the dog swims"), train=4)
    dvc_tf.train(recipe, records, tmp_path / "run", init=trained, overrides=["stages.only=null"])
    old, new = Run(trained).system.vocabulary, Run(tmp_path / "run").system.vocabulary
    assert new.words == (*old.words, "swims", "zebra")
    for path, array in weights(trained).items():
        np.testing.assert_array_equal(weights(tmp_path / "run")[path][tuple(map(slice, array.shape))], array)

    dvc_tf.train(recipe, records, tmp_path / "tuned", init=trained, overrides=["stages.only.min_steps=600"])
    results = dvc_tf.predict(tmp_path / "tuned", records, "train", events="truth")["results"]
    assert {event["sentence"] for own in results.values() for event in own} == {
        "a zebra runs",
        "the dog swims",
    }

    with pytest.raises(DvcError, match="has shape"):
        dvc_tf.train(recipe, records, tmp_path / "wider", init=trained, overrides=["units=12"])
    with pytest.raises(DvcError, match="width 7, against width 6"):
        dvc_tf.train(recipe, tiny.records(tmp_path / "other", width=7), tmp_path / "x", init=trained)
    with pytest.raises(DvcError, match=f"{tmp_path / 'run'}: its vocabulary differs from that of {trained}"):
        dvc_tf.export([trained, tmp_path / "run"], tmp_path / "model")


def test_members_and_records_with_other_features_are_refused_by_name(records, trained, tmp_path):
    first, other = (shutil.copytree(trained, tmp_path / name) for name in ("resnet18", "dinov2"))
    for run in (first, other):
        RunInfo.load(run).model_copy(update={"feature_origin": {"encoder": run.name}}).save(run)
    with pytest.raises(DvcError, match=f"{other}: its features differ from those of {first}"):
        dvc_tf.predict([first, other], records, "val", events="truth")
    with pytest.raises(DvcError, match=r"width 7.*width 6"):
        dvc_tf.predict(trained, tiny.records(tmp_path / "wide", width=7), "val", events="truth")
    with pytest.raises(DvcError, match="no proposer"):
        dvc_tf.predict(trained, records, "val")


def test_the_enlarged_split_cannot_be_scored_whole(recipe, records, tmp_path, capsys):
    tiny.files(tmp_path, val=5)
    changes = [
        "--set",
        "data.enlarge=0.6",
        "--set",
        "decoding={segments: 3, report: all}",
        "--max-steps",
        "2",
    ]
    assert (
        main(["reproduce", str(recipe), "--records", str(records), "--out", str(tmp_path / "out"), *changes])
        == 0
    )
    [predictions] = (tmp_path / "out").glob("*-truth.json")
    document = json.loads(predictions.read_text())
    assert (len(document["dvc_tf"]["trained_on"]), len(document["results"]["val1"])) == (3, 2 * 3)
    with pytest.raises(DvcError, match="trained on"):
        dvc_tf.evaluate(predictions, tmp_path / "val.json")
    scores = dvc_tf.evaluate(predictions, tmp_path / "val.json", exclude_trained=True, unicode=True)["scores"]
    assert (
        dvc_tf.evaluate(predictions, f"{records}#val", exclude_trained=True, unicode=True)["scores"] == scores
    )
    row = json.loads((tmp_path / "out" / "table.json").read_text())[0]
    assert row["scores"] == pytest.approx(scores) and row["protocol"] == "2018+unicode"
    assert f"| truth | {100 * scores['Bleu_1']:.2f} |" in capsys.readouterr().out

    [run] = (tmp_path / "out").glob("*-seed0")
    files = sorted((tmp_path / "features").glob("val*"))
    dvc_tf.caption(files, model=run, events=tmp_path / "val.json", out=tmp_path / "captions.json")
    notes = json.loads((tmp_path / "captions.json").read_text())["dvc_tf"]
    assert notes["trained_on"] == document["dvc_tf"]["trained_on"]


def test_a_corrupt_shard_is_named(recipe, records, trained, tmp_path):
    broken = shutil.copytree(records, tmp_path / "records")
    [shard] = broken.glob("train-0*")
    data = bytearray(shard.read_bytes())
    data[-20] ^= 1
    shard.write_bytes(data)
    for init in (None, trained):  # While fitting the normalisation, and inside tf.data.
        with pytest.raises(DvcError, match=rf"{shard.name}.*train8"):
            dvc_tf.train(recipe, broken, tmp_path / f"run{bool(init)}", init=init)


def test_a_damaged_or_newer_run_is_named(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    (run / "weights-1.npz").write_bytes((run / "weights-1.npz").read_bytes()[:-99])
    with pytest.raises(DvcError, match=r"weights-1\.npz: the file is damaged"):
        Run(run)
    (run / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(DvcError, match="newer dvc-tf"):
        Run(run)
