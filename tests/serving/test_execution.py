"""What makes a model start fast leaves its answers, and the caller's process, as they were."""

import subprocess
import sys

import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from dvc_tf import runtime
from dvc_tf.cli.main import main
from dvc_tf.serving import execution


def test_the_command_loads_tensorflow_without_keras_and_can_still_use_it(tmp_path):
    code = f"""
import gc, sys
from dvc_tf import runtime
runtime.own_process()
runtime.load_tensorflow()
import dvc_tf.workflows.caption
assert gc.isenabled() and not {{"keras", "tensorboard.summary", "onnxruntime"}} & set(sys.modules)
import tensorflow as tf
tf.keras.optimizers.Adam()
with tf.summary.create_file_writer({str(tmp_path)!r}).as_default():
    assert tf.summary.scalar("loss", 1.0, 0)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_program_that_calls_main_keeps_its_process(monkeypatch):
    monkeypatch.setattr(runtime, "own_process", pytest.fail)
    assert main(["caption", "missing.npy"]) == 1


@pytest.mark.parametrize("weights", [1, 10**9])
def test_call_settings_end_with_their_block(weights):
    count = tf.function(lambda n: tf.while_loop(lambda i: i < n, lambda i: [i + 2], [0])[0], autograph=False)
    before = context.context().function_call_options.as_attrs()
    with execution.calls_for(weights):
        assert count(tf.constant(5)) == 6
    assert context.context().function_call_options.as_attrs() == before


@pytest.mark.parametrize(
    ("gpus", "cores", "weights", "batches"),
    [([], 2, 1, 2), ([], 2, 10**9, 1), ([], 1, 10**9, 1), ([], 64, 10**9, 8), (["GPU:0"], 64, 1, 1)],
)
def test_the_device_and_the_model_decide_how_many_batches_run(gpus, cores, weights, batches, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: gpus)
    monkeypatch.setattr(runtime, "cores", lambda: cores)
    assert execution.batches_at_once(weights) == batches
