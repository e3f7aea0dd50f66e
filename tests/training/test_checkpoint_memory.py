import tracemalloc
from types import SimpleNamespace

import keras
import numpy as np

from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.weights import load_arrays
from dvc_tf.training.progress import Progress

COUNT, SIZE = 8, 2**18


def test_a_checkpoint_copies_one_weight_at_a_time(tmp_path):
    variables = {str(i): keras.Variable(np.full(SIZE, i, np.float32)) for i in range(COUNT)}
    optimizer = keras.optimizers.Adam()
    optimizer.build(list(variables.values()))
    stage = load_recipe("das").stages["summarizer"]
    progress = Progress("stage", stage, variables, optimizer, (2, 2), None, None, str(tmp_path), 0)
    progress.set_model(SimpleNamespace(steps_taken=1))
    tracemalloc.start()
    try:
        progress.on_train_batch_end(0, {"loss": 1.0})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < COUNT * SIZE * 4
    stored = load_arrays(progress.path)
    for name, variable in variables.items():
        np.testing.assert_array_equal(stored[f"weights/{name}"], variable.numpy(), strict=True)
