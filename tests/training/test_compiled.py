"""The step that XLA compiles: it is the plain one, and the device chooses it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.data.ops import multi_device_iterator_ops

import dvc_tf
from dvc_tf import DvcError
from dvc_tf.layers import randomness, shapes
from dvc_tf.records.reader import Records
from dvc_tf.runs import catalog
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.run import RunInfo
from dvc_tf.runs.weights import load_arrays
from dvc_tf.training import device, padded
from dvc_tf.training.batches import Batches
from dvc_tf.training.objectives import Objective
from dvc_tf.training.progress import Progress
from dvc_tf.training.stage import shortage
from dvc_tf.training.trainer import Trainer
from tests.training import compiled

pytestmark = pytest.mark.usefixtures("quick_graphs")
ROUNDING = 1e-4


def test_a_compiled_step_on_padded_batches_is_the_plain_one(records):
    assert compiled.errors(records, ["ta:summarizer"])["ta:summarizer"] < ROUNDING


@pytest.mark.slow
@pytest.mark.parametrize("replicas", [1, 2])
@pytest.mark.parametrize("name", compiled.SYSTEMS)
def test_so_is_that_of_every_stage_of_every_system(records, name, replicas):
    stages = load_recipe(name, compiled.SYSTEMS[name]).stages
    cases = [f"{name}:{key}" for key, stage in stages.items() if stage.job != "division"]
    command = [sys.executable, "-m", "tests.training.compiled", str(replicas), str(records), *cases]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    errors = json.loads(result.stdout)
    print(replicas, errors)
    assert list(errors) == cases and all(error < ROUNDING for error in errors.values()), errors


def test_random_numbers_depend_on_neither_xla_nor_padding():
    seed, counts = tf.constant([2**40 + 5, -7], tf.int64), (tf.constant([2, 3]), tf.constant([1]))

    def draw(*shape):
        with randomness.seeded(seed):
            return randomness.uniform(shape, *counts)[:2, :3, :1]

    first = tf.raw_ops.StatelessRandomUniformFullInt(shape=[2], seed=seed, dtype=tf.int64)
    for drawn in (draw(2, 3, 1, 5), draw(3, 4, 2, 5), shapes.compiled(lambda: draw(4, 6, 3, 5))):
        np.testing.assert_array_equal(drawn, tf.random.stateless_uniform([2, 3, 1, 5], first, alg="philox"))


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_fixed_packing_starts_with_the_plain_one(share, monkeypatch):
    random = np.random.default_rng(0)
    mask, values = tf.constant(random.random((3, 4, 2)) < share), tf.constant(random.random((3, 4, 2, 5)))
    plain = shapes.Packing(mask).pack(values)
    monkeypatch.setattr(shapes, "fixed", lambda: True)
    packing = shapes.Packing(mask)
    packed = packing.pack(values)
    np.testing.assert_array_equal(packing.real(packed), np.pad(plain, [(0, 24 - len(plain)), (0, 0)]))
    np.testing.assert_array_equal(packing.unpack(packed), tf.where(mask[..., None], values, 0))


@pytest.mark.parametrize(
    ("gpus", "changes", "expected"),
    [
        ([], {}, (False, "float32")),
        ([], {"jit_compile": True}, (True, "float32")),
        ([(9, 0), (8, 6)], {}, (True, "bfloat16")),
        ([(8, 0), (7, 5)], {}, (True, "float32")),
        ([None], {}, (False, "float32")),
        ([(9, 0)], {"jit_compile": False, "precision": "float32"}, (False, "float32")),
        ([(9, 0)], {"deterministic": True}, (False, "bfloat16")),
        ([(9, 0)], {"proposer.name": "change_points"}, (False, "bfloat16")),
        ([(9, 0)], {"captioner.name": "tests.endtoend.own_parts:MyCaptioner"}, (False, "bfloat16")),
    ],
)
def test_the_device_decides_what_the_recipe_leaves_open(gpus, changes, expected, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: gpus)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda x: {"compute_capability": x})
    recipe = load_recipe("tsrm-cmg", changes)
    parts = {role: catalog.find(role, getattr(recipe, role).name) for role in ("proposer", "captioner")}
    system = SimpleNamespace(recipe=recipe, **parts)
    assert (device.compiles(system, recipe.stages["scst"]), device.precision(recipe)) == expected


class Mean(Objective):
    def __init__(self):
        super().__init__()
        self.w = self.add_weight(shape=(), initializer="zeros")

    def batch(self, data):
        return data["x"]

    def terms(self, batch, training):
        return {"x": (tf.reduce_sum(batch * self.w), 1.0), "number": (tf.reduce_sum(batch), 1.0)}


def test_several_steps_a_call_stop_at_the_end_of_each_epoch():
    trainer, calls = Trainer(Mean()), []
    trainer.build()
    trainer.compile(keras.optimizers.SGD(1.0), jit_compile=True, steps_per_execution=3)
    numbers = tf.data.Dataset.range(99, output_type=tf.float32).map(lambda x: {"x": x[None]})
    note = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: calls.append(trainer.steps_taken)
    )
    history = trainer.fit(numbers, steps_per_epoch=5, epochs=2, callbacks=[note], verbose=0).history
    assert (calls, history["number"], trainer.objective.w.numpy()) == ([3, 5, 3, 5], [2, 7], -45)


@pytest.mark.parametrize("mirrored", [False, True])
def test_several_steps_a_call_see_all_of_a_dataset_that_ends(mirrored):
    with (tf.distribute.MirroredStrategy(["CPU:0"]) if mirrored else tf.distribute.get_strategy()).scope():
        trainer = Trainer(Mean())
        trainer.build()
        trainer.compile(keras.optimizers.SGD(1.0), steps_per_execution=4)
    numbers = tf.data.Dataset.range(9, output_type=tf.float32).map(lambda x: {"x": x[None]})
    history = trainer.fit(numbers, epochs=2, validation_data=numbers, verbose=0).history
    assert (history["number"], history["val_number"], trainer.objective.w.numpy()) == ([4, 4], [4, 4], -72)


@pytest.mark.parametrize(
    ("message", "compiles", "said"),
    [
        ("File /workspace/train.py\nOOM when allocating", False, "lower its batch_size or sequences"),
        ("OOM when allocating", True, "which pads less"),
        ("logs/events; No space left on device", True, "the disk is full"),
    ],
)
def test_what_ran_out_is_named(message, compiles, said):
    error = tf.errors.ResourceExhaustedError(None, None, message)
    assert shortage(error, load_recipe("tsrm-cmg").stages["scst"], compiles).endswith(said)


def test_a_lone_cpu_reads_with_no_autotuning_for_its_end_to_wait_for(records, monkeypatch):
    assert Batches(Records(records)).dataset().options().autotune.enabled is False
    monkeypatch.delattr(multi_device_iterator_ops, "OwnedMultiDeviceIterator")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        trainer = Trainer(Mean())
        trainer.build()
        trainer.compile(keras.optimizers.SGD(1.0))
    trainer.fit(tf.data.Dataset.from_tensors({"x": [1.0]}).repeat(), steps_per_epoch=2, verbose=0)
    assert trainer.objective.w.numpy() == -2


@pytest.mark.slow
def test_a_compiled_run_resumes_exactly_and_can_go_on_without_xla(records, tmp_path, monkeypatch):
    monkeypatch.setattr(padded, "MOST_SHAPES", 1)
    monkeypatch.setattr(device, "STEPS_A_CALL", 2)
    stage = {"job": "cross_entropy", "epochs": 2, "batch_size": 3, "learning_rate": 0.03, "keep": "last"}
    recipe = {
        "units": 8,
        "text": {"min_count": 1},
        "captioner": {"name": "show_and_tell"},
        "stages": {"only": stage},
    }
    (tmp_path / "recipe.json").write_text(json.dumps(recipe | {"checkpoint_seconds": 0}))
    save = Progress._save

    def train(name, *changes):
        dvc_tf.train(tmp_path / "recipe.json", records, tmp_path / name, overrides=changes)
        return load_arrays(tmp_path / name / "weights-1.npz")

    def save_and_fail(self):
        save(self)
        raise tf.errors.InternalError(None, None, "Graph execution error:\n\n  File x\nlibdevice not found")

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "_save", save_and_fail)
        with pytest.raises(DvcError, match=r"jit_compile=false goes on without XLA \(libdevice not found\)"):
            train("resumed", "jit_compile=true")
    assert json.loads(str(load_arrays(tmp_path / "resumed/checkpoint-only.npz")["state/json"]))[0] == 2
    shutil.copytree(tmp_path / "resumed", tmp_path / "plain")
    unbroken, plain = train("unbroken", "jit_compile=true"), train("plain", "jit_compile=false")
    np.testing.assert_equal(train("resumed"), unbroken)
    for path, array in unbroken.items():
        np.testing.assert_allclose(plain[path], array, atol=1e-3)
    assert [RunInfo.load(tmp_path / name).recipe.jit_compile for name in ("resumed", "plain")] == [
        True,
        False,
    ]
