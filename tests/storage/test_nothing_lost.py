"""Each command runs twice, once killed, into a folder full of a person's files. No byte is lost."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

import dvc_tf
from dvc_tf import storage
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.features.source import open_features
from dvc_tf.records.reader import Records
from dvc_tf.serving.local import ExportedModel
from dvc_tf.storage.paths import SEALS, is_temporary
from dvc_tf.timeline import Clip
from tests.beam.sample import write_sample
from tests.captioning.stand_in import rows
from tests.editor.running import project, reviewing, saved
from tests.editor.test_server import put
from tests.media.films import film
from tests.storage import killed
from tests.training import tiny

OUT = Path("out")
LIKE_OURS = (
    ".lock",
    ".tmp-notes",
    ".tmp-0123456789ab-a.npy",
    ".tmp-0123456789ab01234567-results/0.json",
    "train-00007.dvc-0123456789abcdef.tfrecord",
    "division/notes.txt",
    "division/division/train/notes.txt",
    "notes.txt",
)
LIKE_A_RUNS = ("weights-4-backup.npz", "weights-9.npz", "weights-old/weights-1.npz", "checkpoint-mine.npz")
RECIPE = """
units: 4
checkpoint_seconds: 0
text: {min_count: 1, max_words: 4}
segment_captioner: {name: show_and_tell}
captioner: {name: das, segments: 2}
stages:
  segments: {job: segment_captioner, epochs: 1, batch_size: 64, folds: 2}
  division: {job: division}
  summarizer: {job: cross_entropy, epochs: 1, batch_size: 16}
"""
seeds = pytest.mark.parametrize("seed", [0, 1])


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return {path.relative_to(OUT).as_posix(): path.read_bytes() for path in OUT.rglob("*") if path.is_file()}


def fill(chance, taken=(), names=LIKE_OURS):
    """Edit some of the files in OUT, take the names `taken`, and add look-alikes. Returns all that."""
    ours = {name: data for name, data in sorted(files().items()) if name != ".lock" and SEALS not in name}
    edited = [name for name in ours if chance.random() < 0.6 and ".tmp-" not in name]
    own = {name: ours[name] + b"\n" * chance.randint(1, 99) for name in edited}
    spare = [name + chance.choice([".bak", ".bak2", ".orig", "~"]) for name in [*ours, *taken]]
    own |= {name: chance.randbytes(chance.randint(20, 200)) for name in [*names, *taken, *spare]}
    for name, data in own.items():
        (OUT / name).parent.mkdir(parents=True, exist_ok=True)
        (OUT / name).write_bytes(data)
    return own


def assert_kept(own):
    now = files()
    for name, data in own.items():
        backups = [held for other, held in now.items() if other.startswith((f"{name}.bak", f"{name}.orig"))]
        assert data in [now.get(name), *backups], name


def run(command):
    assert killed.run(command.split()) == 0


def kill(command, step):
    assert killed.at_step(OUT, step, killed.run, command.split())


def survive(command, own, step):
    kill(command, step)
    assert_kept(own)
    run(command)
    assert_kept(own)
    assert not [path for path in OUT.rglob(".tmp-*") if is_temporary(path.name)]


@seeds
def test_extract(seed):
    chance, command = random.Random(seed), "extract videos --out out --encoder pixels --runner=FnApiRunner"
    film(Path("videos/a.mp4"))
    if seed:
        run(command)
    film(Path("videos/a.mp4"), 50), film(Path("videos/b.mp4"))
    own = fill(chance, ["b.meta.json", "b.npy" if seed else "origin.json"])
    survive(command, own, chance.randrange(2, 9))
    source = open_features(OUT)
    assert {video: len(source.read(video)) for video in source.ids()} == {"a": 5, "b": 3}


@seeds
def test_preprocess(seed):
    chance = random.Random(seed)
    write_sample(Path())
    command = "preprocess --features features --split train=train.json --out out --runner=FnApiRunner"
    run(command)
    own = fill(chance, [chance.choice(sorted(OUT.glob("*.tfrecord"))).name])
    survive(command + " --text-rules das" * seed, own, chance.randrange(2, 9))
    assert len(list(Records(OUT).split("train"))) + len(list(Records(OUT).split("val"))) == 5


@seeds
@pytest.mark.parametrize("name", ["caption", "convert"])
def test_caption_and_convert(name, seed):
    chance = random.Random(seed)
    Path("labels.csv").write_text("video,start,end,sentence\na,0,1,one\nb,0,1,two\nc,0,1,three\n")
    inputs = " ".join(rows(f"in/{video}.npy") for video in "abc")
    start = f"caption {inputs} --model stand-in --duration 2" if name == "caption" else "convert labels.csv"
    command = f"{start} --format srt --out out/"
    if seed:
        run(command)
    (
        rows("in/a.npy", 7),
        Path("labels.csv").write_text(Path("labels.csv").read_text().replace("one", "7 rows")),
    )
    survive(command, fill(chance, ["b.srt"]), chance.randrange(2, 6))
    found = read_annotations(OUT)
    assert sorted(found) == ["a", "b", "c"] and found["a"].events[0].sentence.startswith("7 rows")


def test_review_and_then_a_new_draft():
    chance = random.Random(0)
    project(OUT)
    own = fill(chance, names=[".draft.json.lock", "draft.json.orig"])
    own["draft.json"] = (OUT / "draft.json").read_bytes()
    for sentence in ("first", "second"):
        with reviewing(OUT.absolute()) as address:
            assert put(address, [{"timestamp": [1, 2], "sentence": sentence}]) == 204
        assert_kept(own)
        if sentence == "first":  # Another program adds what the editor does not read.
            edited = (OUT / "draft.json").read_text().replace('"sentence"', '"note": 1, "sentence"')
            (OUT / "draft.json").write_text(edited)
            by_hand = {"draft.json": edited.encode()}
    corrected = {"draft.json": (OUT / "draft.json").read_bytes()}
    run(f"caption {rows('a.npy')} --model stand-in --duration 2 --out out/draft.json")
    assert_kept(own), assert_kept(by_hand), assert_kept(corrected)
    assert saved(OUT / "draft.json")[0][2] == "4 rows é"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "recipe.yaml").write_text(RECIPE)
    one_stage = ["captioner={name: show_and_tell}", "segment_captioner=null"]
    one_stage += ["stages.segments=null", "stages.division=null"]
    dvc_tf.train(
        folder / "recipe.yaml", tiny.records(folder / "records"), folder / "run", overrides=one_stage
    )
    return folder


def test_a_finished_run_keeps_all_that_is_added_and_is_not_trusted_with_cut_weights(capsys):
    shutil.unpack_archive(Path(__file__).parents[1] / "endtoend/released/format-1.zip")
    storage.copy_folder("small-data", OUT)
    own = fill(random.Random(0), names=LIKE_OURS + LIKE_A_RUNS)
    run(command := "train out/recipe.yaml --records records --out out --max-steps 6")
    assert_kept(own)
    assert "already trained" in capsys.readouterr().err
    os.truncate(OUT / "weights-2.npz", 500)
    assert killed.run(command.split()) == 1
    assert "weights-2.npz: the file is damaged" in (said := capsys.readouterr().err) and "already" not in said


@pytest.mark.slow
def test_train(trained):
    chance, command = random.Random(0), f"train {trained}/recipe.yaml --records {trained}/records --out out"
    kill(command, 4)
    own = fill(chance, ["weights-2.npz"], LIKE_OURS + LIKE_A_RUNS)
    survive(command, own, chance.randrange(8, 16))
    run(command)
    assert_kept(own)
    assert {name for name in files() if name.startswith("division/")} <= own.keys()
    assert len(dvc_tf.predict(OUT, trained / "records", "val", events="truth")["results"]) == 5


@pytest.mark.slow
def test_a_run_and_its_export_in_an_object_store(trained, s3):
    records, run, model = (f"{s3}/set [1]/{name}" for name in ("records", "run", "model"))
    storage.copy_folder(trained / "records", records)
    dvc_tf.train(trained / "recipe.yaml", records, run)
    names = {name for name in storage.list_files(run) if not name.startswith("logs/")}
    assert names == {"recipe.yaml", "report.html", "run.json", "vocabulary.json", "weights-3.npz"}
    predicted = dvc_tf.predict(run, records, "val", f"{run}/val.json", events="truth")
    assert storage.read_json(f"{run}/val.json") == predicted
    assert dvc_tf.export(run, model) == f"{model}/1"
    video = Records(records).split("val")[1]
    [served] = ExportedModel(model).caption([Clip(video.features, video.duration, video.segments)])
    assert [e.sentence for e in served] == [e["sentence"] for e in predicted["results"][video.video_id]]


@pytest.mark.slow
def test_predict(trained):
    command = f"predict {trained}/run --records {trained}/records --split val --events truth --out out/p.json"
    survive(command, fill(random.Random(0), ["p.json"]), 3)
    assert len(json.loads((OUT / "p.json").read_text())["results"]) == 5


@pytest.mark.slow
def test_export(trained):
    survive(f"export {trained}/run --out out", fill(random.Random(0), ["1/saved_model.pb", "2"]), 0)
    assert (OUT / "3" / "saved_model.pb").exists()


@pytest.mark.slow
def test_reproduce(trained):
    Path("r.yaml").write_bytes((trained / "run" / "recipe.yaml").read_bytes())
    own = fill(random.Random(0), ["table.json", "r-seed0-truth.json"])
    survive(f"reproduce r.yaml --records {trained}/records --out out", own, 2)
    assert [row["recipe"] for row in json.loads((OUT / "table.json").read_text())] == ["r.yaml"]


@pytest.mark.slow
def test_demo():
    taken = ["GENERATED.txt", "train.csv", "videos/val_000.mp4", "features/origin.json", "predictions.json"]
    own = fill(random.Random(0), [*taken, "page.html"])
    survive("demo --out out", own, 6)
    assert (OUT / "page.html").read_text().startswith("<!doctype html>")
