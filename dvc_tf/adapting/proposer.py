"""A small network that tells from `pace.cues` where a user's events begin and end."""

from collections.abc import Sequence

import keras
import numpy as np

from dvc_tf.captioning.pretrained import pace
from dvc_tf.captioning.pretrained.pace import Piece
from dvc_tf.training.cluster import find_cluster

REACH, UNITS, STEPS, BATCH = 5, 16, 400, 512


def targets(piece: Piece, boundaries: Sequence[float]) -> np.ndarray:
    """[T]: a boundary's weight is shared by the two nearest cuts."""
    places = (np.array(boundaries)[:, None] - piece.start) / piece.step
    return np.maximum(1 - np.abs(places - np.arange(len(piece.rows))), 0).max(0, initial=0)


def train(examples: Sequence[tuple[Piece, Sequence[float]]]) -> list[np.ndarray]:
    """From pieces and the seconds of their boundaries, the weights that `pace.boundary_odds` takes."""
    windows = np.concatenate([pace.windows(piece, REACH)[1:] for piece, _ in examples])
    wanted = np.concatenate([targets(*example)[1:] for example in examples])
    chosen = np.random.default_rng(0).integers(len(windows), size=STEPS * BATCH)
    with find_cluster().strategy.scope():
        hidden = keras.layers.Conv1D(
            UNITS, REACH, activation="relu", kernel_initializer=keras.initializers.GlorotUniform(0)
        )
        odds = keras.layers.Dense(1, kernel_initializer="zeros")
        model = keras.Sequential([keras.Input(windows.shape[1:]), hidden, keras.layers.Flatten(), odds])
        optimizer = keras.optimizers.Adam(
            keras.optimizers.schedules.CosineDecay(0.02, STEPS), weight_decay=0.1
        )
        model.compile(optimizer, keras.losses.BinaryCrossentropy(from_logits=True), jit_compile=False)
    model.fit(windows[chosen], wanted[chosen], batch_size=BATCH, shuffle=False, verbose=0)
    return model.get_weights()
