import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from dvc_tf.runs import catalog
from dvc_tf.runs.config import Stage
from dvc_tf.training.batch import batch_signature
from dvc_tf.training.objectives import CrossEntropy
from dvc_tf.training.optimizer import FusedAdam, Schedule
from dvc_tf.training.trainer import Trainer
from tests.models import toys
from tests.training import tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", tiny.sweep(catalog.CAPTIONERS, "tsrm_cmg"))
def test_a_tiny_set_is_overfitted_with_one_trace(name):
    model, videos = toys.captioner(name, units=16, spread=None), toys.examples(events=(2, 1, 1), seed=3)
    videos[0]["segments"] = np.float32([[0, 0.2], [0.8, 1]]) * videos[0]["duration"]
    traces = []
    trainer = Trainer(CrossEntropy(model, prepare=lambda batch: traces.append(1) or batch))
    trainer.build()
    trainer.compile(FusedAdam(0.02, global_clipnorm=1.0))
    batches = [toys.tensors(videos), toys.tensors(videos[1:]), toys.tensors(videos[:1])]
    dataset = tf.data.Dataset.from_generator(
        lambda: batches, output_signature=batch_signature(toys.WIDTH, True)
    )
    trainer.fit(dataset.cache().repeat(), steps_per_epoch=150, verbose=0)
    batch = toys.batch_of(videos)
    expected = batch.truth.pack(batch.tokens)
    np.testing.assert_array_equal(toys.generated(model, batch).tokens[:, : expected.shape[1]], expected)
    assert len(traces) == 1


@pytest.mark.parametrize(
    "cases",
    [
        ["ta", "an empty replica", "clipped values", "dbg", "adam"],
        pytest.param([*toys.WITH_EQUATIONS, "bi_sst", "esgn"], marks=pytest.mark.slow),
    ],
    ids=["each rule", "each model"],
)
def test_two_replicas_give_the_right_update(cases):
    command = [sys.executable, "-m", "tests.training.two_replicas", *cases]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    errors = json.loads(result.stdout)
    assert errors.pop("mask_sums") == [0, 1, 2], "the replicas must draw different dropout masks"
    assert set(errors) == set(cases)
    assert max(errors.values()) < 1e-5, errors


def test_the_documented_script_trains_predicts_and_saves(records, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("records").symlink_to(records)
    names = {"__name__": "script"}
    programs = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    exec("".join(programs[1:]), names)
    history, loaded, ordered = names["history"].history, names["loaded"], names["ordered"]
    assert history["loss"][-1] < history["loss"][0] and history["val_loss"][-1] < history["val_loss"][0]
    assert list(Path("logs").rglob("events.*"))
    truth = [sentence for record in names["records"].split("val") for sentence in record.sentences]
    assert [
        sentence.decode() for sentence in next(ordered.arrays())["sentences"].ravel() if sentence
    ] == truth
    assert len(names["sentences"]) == len(truth) and all(names["sentences"])
    np.testing.assert_array_equal(loaded.predict(ordered.dataset(), steps=len(ordered)), names["tokens"])
    for kind in (lambda model: model.weights, lambda model: model.optimizer.variables):
        np.testing.assert_equal(*([x.numpy() for x in kind(model)] for model in (loaded, names["model"])))
    assert loaded.optimizer.global_clipnorm == 5
    with pytest.raises(ValueError, match="steps=len"):
        loaded.predict(ordered.dataset())


def test_keras_still_has_the_private_names_that_we_use():
    """`Trainer` overrides the first, and `FusedAdam` reads the others."""
    assert "self._maybe_symbolic_build(" in inspect.getsource(keras.Model.fit)
    weights, optimizer = [keras.Variable([1.0]), keras.Variable([1.0, 2.0])], keras.optimizers.Adam()
    optimizer.build(weights)
    assert optimizer._get_variable_index(weights[1].value) == 1
    assert optimizer._momentums[1].shape == optimizer._velocities[1].shape == (2,)


def test_fused_adam_equals_keras_adam():
    results = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        weight, optimizer = keras.Variable(np.float32([1, -2, 3])), kind(0.1)
        for step in range(5):
            optimizer.apply([tf.sin(weight * float(step + 1))], [weight])
        results.append(weight.numpy())
    np.testing.assert_allclose(*results, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"decay": 0.8, "decay_every": 3}, {0: 1, 29: 1, 30: 0.8, 60: 0.64}),
        ({"decay": 0.5, "decay_every": 3, "decay_after": 2}, {49: 1, 50: 0.5, 80: 0.25}),
        ({"schedule": "cosine"}, {0: 1, 50: 0.5, 100: 0}),
        ({"warmup": 0.1}, {0: 0.1, 4: 0.5, 20: 1}),
    ],
)
def test_schedules(settings, expected):
    schedule = Schedule(Stage(job="cross_entropy", learning_rate=1.0, **settings), 10, 100)
    assert {step: float(schedule(step)) for step in expected} == pytest.approx(expected, abs=1e-6)
