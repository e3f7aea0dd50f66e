"""The Keras layers against the ONNX graph, and training on the cache."""

import functools
import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from dvc_tf.adapting import cache, tuning
from dvc_tf.adapting.cache import Example
from dvc_tf.adapting.labels import Label
from dvc_tf.adapting.network import DecoderTop
from dvc_tf.adapting.student import Student
from dvc_tf.adapting.tuning import Schedule, Tuning, batch_of
from dvc_tf.captioning.pretrained import adapted
from dvc_tf.captioning.pretrained.adaptation import base_of
from dvc_tf.captioning.pretrained.describer import Request
from dvc_tf.errors import DvcError
from dvc_tf.hub.smolvlm import find_checkpoint
from tests.pretrained import tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
SENTENCES = [("A red wall", "A cat on a green door"), ("A blue cat",), ("A door", "The wall", "A red cat")]
SCHEDULE = Schedule(rank=4, learning_rate=0.02, events=2, passes=12, rounds=4)


@pytest.fixture
def studied(tiny_folder, tiny_encoder, tmp_path, monkeypatch):
    """Three events whose prompts differ in length."""
    monkeypatch.setenv("DVC_TF_PRECISION", "float32")
    student, examples = Student(base_of(str(tiny_folder)), str(tmp_path)), []
    for count, sentences in enumerate(SENTENCES, 1):
        request = Request([tiny.frame(count + n) for n in range(count)], list(range(count)), 5.0)
        student._see(str(count), request, np.zeros(2), Label(0, 5, sentences))
        examples.append(Example(str(count), sentences))
    return student, examples


def test_the_keras_layers_equal_the_graph_with_and_without_an_adapter(studied, tiny_folder, tmp_path):
    (student, examples), folder = studied, str(tmp_path)
    top, batch = DecoderTop(find_checkpoint(str(tiny_folder)), 4, 0.0, [1]), batch_of(folder, examples)
    assert tuning.check_equal(top, batch) < 1e-3  # The prompt's keys are stored in float16.

    random = np.random.default_rng(0)
    for weight in top.trainable_weights:
        weight.assign(random.normal(0, 0.3, weight.shape))
    with pytest.raises(DvcError, match="cannot be adapted"):
        tuning.check_equal(top, batch)
    expected = []
    for stem, sentences in examples:
        prompt = cache.read_seen(folder, stem).prompt()
        past, size = adapted.read_prompt(student.model, prompt), len(prompt.tokens) - 1
        for sentence in sentences:
            targets = cache.read_said(folder, stem)[sentence].targets
            tokens, count = [prompt.tokens[-1], *targets[:-1]], len(targets)
            visible = np.tri(count, size + count, size, dtype=bool)
            read = functools.partial(student.model.read, last=count, adapter=top.adapter())
            expected += [*read(tokens, range(size, size + count), visible, past)[0][range(count), targets]]
    ours = top.log_probs({name: tf.constant(x) for name, x in batch.items()})
    np.testing.assert_allclose(ours, expected, atol=5e-3)


def test_training_learns_and_goes_on_exactly_where_it_stopped(studied, tiny_folder, tmp_path, monkeypatch):
    examples, files = studied[1], find_checkpoint(str(tiny_folder))
    run, rounds, batches = Tuning(str(tmp_path), examples, examples, SCHEDULE), [], Tuning._round

    def dying(self, number):
        rounds.append(number)
        if rounds == [0, 1, 2, 3, 0, 1, 2]:
            raise KeyboardInterrupt
        return batches(self, number)

    monkeypatch.setattr(Tuning, "_round", dying)
    whole = run.run(files)
    assert whole.losses[-1] < whole.losses[0] / 2
    (tmp_path / run.checkpoint).unlink()
    with pytest.raises(KeyboardInterrupt):
        run.run(files)
    resumed = run.run(files)
    assert rounds[7:] == [2, 3] and resumed.losses == whole.losses
    assert all(np.array_equal(resumed.adapter[name], value) for name, value in whole.adapter.items())


@pytest.mark.slow
def test_two_replicas_learn_the_same(studied, tiny_folder, tmp_path):
    examples, files = studied[1], find_checkpoint(str(tiny_folder))
    run = Tuning(str(tmp_path), examples, examples, SCHEDULE)
    losses = run.run(files).losses
    (tmp_path / run.checkpoint).unlink()
    script = f"""
import tensorflow as tf
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from dvc_tf.adapting.tuning import *
from dvc_tf.hub.smolvlm import find_checkpoint
assert find_cluster().strategy.num_replicas_in_sync == 2
tuning = Tuning({str(tmp_path)!r}, {examples}, {examples}, {SCHEDULE})
print(tuning.run(find_checkpoint({str(tiny_folder)!r})).losses)
"""
    theirs = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    np.testing.assert_allclose(json.loads(theirs), losses, rtol=1e-2)


def test_a_damaged_record_is_named(studied, tmp_path):
    path = tmp_path / "1.seen.tfrecord"
    assert len(list(tf.data.TFRecordDataset(str(path)))) == 1
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DvcError, match=r"1\.seen\.tfrecord: a record is cut short.*delete this file"):
        cache.read_seen(str(tmp_path), "1")
