"""Bi-SST's anchors: typical event lengths, and how rarely each is a hit."""

from collections.abc import Sequence

import keras
import numpy as np

from dvc_tf.timeline import Timing

SHORTEST = 0.01
"""Seconds. No anchor is shorter, so that every proposal has a length."""


def cluster_lengths(lengths: np.ndarray, count: int) -> np.ndarray:
    """The sorted centres of one-dimensional k-means, started at the quantiles. Centres may repeat."""
    centres = np.quantile(lengths, (np.arange(count) + 0.5) / count)
    for _ in range(100):
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, lengths)
        sizes = np.bincount(nearest, minlength=count)
        moved = np.where(sizes > 0, np.bincount(nearest, lengths, count) / np.maximum(sizes, 1), centres)
        if np.array_equal(moved, centres):
            break
        centres = np.sort(moved)
    return centres


def _hits(timing: Timing, lengths: np.ndarray, threshold: float) -> np.ndarray:
    """[K]: at how many of a video's rows each anchor is a forward positive."""
    ends = (np.arange(1, timing.num_rows + 1) * timing.duration / timing.num_rows)[:, None]
    hit = np.zeros((timing.num_rows, len(lengths)), bool)
    for start, end in timing.segments:
        shared = np.minimum(ends, end) - np.maximum(ends - lengths, start)
        hit |= shared > threshold * (lengths + end - start - shared)
    return hit.sum(0)


class Anchors(keras.layers.Layer):
    """Holds `lengths` [K] in seconds, sorted, and the loss weight of each one's positives."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count
        self.lengths = self.add_weight(
            shape=(count,), initializer=lambda *_, **__: self._unfitted(), trainable=False, name="lengths"
        )
        self.positive_weights = self.add_weight(
            shape=(count,), initializer="ones", trainable=False, name="positive_weights"
        )
        self.built = True

    def _unfitted(self) -> np.ndarray:
        return np.geomspace(2, 220, self.count, dtype=np.float32)

    def adapt(self, timings: Sequence[Timing], threshold: float) -> None:
        observed = np.array([end - start for timing in timings for start, end in timing.segments], float)
        if not len(observed):
            return
        lengths = cluster_lengths(np.maximum(observed, SHORTEST), self.count)
        hits = np.sum([_hits(timing, lengths, threshold) for timing in timings], 0)
        rows = sum(timing.num_rows for timing in timings)
        self.lengths.assign(lengths.astype(np.float32))
        self.positive_weights.assign(((rows - hits + 1) / (hits + 1)).astype(np.float32))
