"""The segment captioner, as the division job's workers use it."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from dvc_tf.models.captioners.division import caption_rows
from dvc_tf.runs.run import Run
from dvc_tf.runs.weights import load_arrays, restore

BATCH_ROWS = 512


def load_row_captioner(
    run_folder: str, allow_code: bool, weights_file: str | None
) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
    """A function from videos' features [T, D] to the words [T', L] of each row that the models see.

    A `weights_file` holds a fold's segment captioner, which then stands in for the run's.
    """
    system = Run(run_folder, unfinished=True, allow_code=allow_code).system
    if weights_file:
        restore(system.variables, load_arrays(weights_file), weights_file)
    captioner = system.segment_captioner
    assert captioner is not None

    @tf.function(input_signature=[tf.TensorSpec([None, system.prepared_width])], autograph=False)
    def caption(rows: tf.Tensor) -> tf.Tensor:
        return caption_rows(captioner, rows)

    def divide(videos: list[np.ndarray]) -> list[np.ndarray]:
        prepared = [system.prepare_rows(features) for features in videos]
        rows = np.concatenate(prepared)
        words = np.concatenate([caption(rows[i : i + BATCH_ROWS]) for i in range(0, len(rows), BATCH_ROWS)])
        return np.split(words, np.cumsum([len(video) for video in prepared])[:-1])

    return divide
