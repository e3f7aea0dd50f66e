"""The fixed, weightless steps of DBG: rescaling, proposal feature sampling and soft-NMS.

N is the number of bins that a video is rescaled to, C the number of cells (i, j) with i <= j, and S the
samples of a cell. Cell (i, j) is the span from the start of bin i to the end of bin j.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from dvc_tf.layers import shapes
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.proposals.base import real_features

EDGE_SAMPLES, INNER_SAMPLES = 8, 16
SAMPLES = 2 * EDGE_SAMPLES + INNER_SAMPLES
TILE = 8


def rescale(video: Video, bins: int) -> tf.Tensor:
    """[B, N, D]: for each bin, the mean of the features interpolated at its two edges and its middle."""
    rows = tf.cast(video.num_rows, tf.float32)[:, None]
    edges = tf.clip_by_value(tf.range(bins + 1.0) * rows / bins - 0.5, 0.0, rows - 1)
    points = tf.stack([edges[:, :-1], (edges[:, :-1] + edges[:, 1:]) / 2, edges[:, 1:]])
    distances = tf.abs(points[..., None] - tf.range(tf.shape(video.features)[1], dtype=tf.float32))
    return tf.matmul(tf.reduce_mean(tf.nn.relu(1 - distances), 0), real_features(video))


def cells(bins: int, longest: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """The first and last bins [C] of the cells that are within the share `longest`, rounded up to a bin."""
    first, last = np.triu_indices(bins)
    kept = last - first < longest * bins
    return first[kept], last[kept]


def _neighbours(bins: int, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """The bins on both sides of each sample, and their weights: both [C, S, 2].

    A cell samples the bins around its start, inside it and around its end.
    """
    first, last = (index[:, None] for index in cells(bins, longest))
    around = (last - first + 1) / 5 * np.linspace(-1, 1, EDGE_SAMPLES)
    inside = (last - first) * np.linspace(0, 1, INNER_SAMPLES)
    places = np.hstack([first + around, first + inside, last + around]).round(6).clip(0, bins - 1)
    sides = np.stack([np.floor(places), np.ceil(places)], -1).astype(np.int32)
    return sides, np.stack([1 - places % 1, places % 1], -1).astype(np.float32)


def sample(values: tf.Tensor, longest: float = 1.0) -> tf.Tensor:
    """[B, N] to [B, C, S], by linear interpolation."""
    sides, weights = _neighbours(values.shape[1], longest)
    below, above = (tf.gather(tf.transpose(values), sides[..., side]) for side in (0, 1))
    return tf.transpose(below + (above - below) * weights[..., 1:], [2, 0, 1])


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each element's place among those of its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


class TiledMatrix:
    """A fixed sparse matrix that multiplies at the speed of a dense one.

    Row r of R holds `values[r]` in the `columns[r]`, both [R, E]. Repeats add up.
    Rows with the same number in `tiles` [R] should use nearly the same columns. Each tile is then one small
    dense product with the columns that it uses. TensorFlow's own sparse product is several times slower.
    """

    def __init__(self, columns: np.ndarray, values: np.ndarray, tiles: np.ndarray) -> None:
        tiles, size = np.unique(tiles, return_inverse=True)[1], columns.max() + 1
        used, entry = np.unique((tiles[:, None] * size + columns).ravel(), return_inverse=True)
        down, across = _ranks(tiles), _ranks(used // size)
        self.shape = count, height, width = tiles.max() + 1, down.max() + 1, across.max() + 1
        self.values = values
        self.places = (tiles * height + down).astype(np.int32)
        self.entries = (self.places[:, None] * width + across[entry].reshape(values.shape)).astype(np.int32)
        # A tile is filled up with row 0 and column 0, whose entries there are zero.
        self.rows, self.columns = np.zeros((count, height), np.int32), np.zeros((count, width), np.int32)
        self.rows[tiles, down] = np.arange(len(tiles))
        self.columns[used // size, across] = used % size

    def _times_at_once(self, matrices: tf.Tensor) -> tf.Tensor:
        """For XLA: one large product suits a GPU better than a loop of small ones."""
        flat = np.bincount(self.entries.ravel(), self.values.ravel(), np.prod(self.shape)).astype(np.float32)
        tiled = tf.einsum(
            "thc,btcw->bthw", flat.reshape(self.shape), tf.gather(matrices, self.columns, axis=1)
        )
        return tf.gather(tf.reshape(tiled, [-1, self.rows.size, matrices.shape[2]]), self.places, axis=1)

    def times(self, matrices: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[B, columns, W] to [B, R, W]. One matrix and one tile at a time, so that the copies stay small.

        In `training` it has a gradient of its own, which is quicker and has no place in an export.
        """
        if shapes.fixed():
            return self._times_at_once(matrices)
        _, size, width = matrices.shape
        flat = tf.math.unsorted_segment_sum(self.values, self.entries, np.prod(self.shape))
        dense = tf.reshape(flat, self.shape)

        def forward(matrix: tf.Tensor) -> tf.Tensor:
            tiled = tf.map_fn(
                lambda tile: tf.matmul(tile[0], tf.gather(matrix, tile[1])),
                (dense, tf.constant(self.columns)),
                fn_output_signature=tf.float32,
                parallel_iterations=1,
            )
            return tf.gather(tf.reshape(tiled, [-1, width]), self.places)

        def backward(gradient: tf.Tensor) -> tf.Tensor:
            tiled = tf.matmul(dense, tf.gather(gradient, self.rows), transpose_a=True)
            order = np.argsort(self.columns, None, kind="stable").astype(np.int32)
            return tf.sparse.segment_sum(
                tf.reshape(tiled, [-1, width]), order, self.columns.ravel()[order], num_segments=size
            )

        def product(given: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            return (
                tf.map_fn(forward, given, parallel_iterations=1),
                lambda gradients: tf.map_fn(backward, gradients, parallel_iterations=1),
            )

        return tf.custom_gradient(product)(matrices) if training else product(matrices)[0]


@functools.lru_cache(4)
def _sampling_matrix(bins: int, longest: float) -> TiledMatrix:
    """[C, S N]. The cells of a square of TILE x TILE read nearly the same bins."""
    first, last = cells(bins, longest)
    sides, weights = _neighbours(bins, longest)
    columns = sides + bins * np.arange(SAMPLES)[:, None]
    return TiledMatrix(
        columns.reshape(len(first), -1), weights.reshape(len(first), -1), first // TILE * bins + last // TILE
    )


def sample_and_project(
    values: tf.Tensor, kernel: tf.Tensor, longest: float = 1.0, training: bool = False
) -> tf.Tensor:
    """[B, N, U] to [B, C, W]: each cell's S x U samples, times `kernel` [S, U, W].

    Sampling is linear, so the kernel is applied to the N bins first rather than to the C cells.
    """
    bins, width = values.shape[1], kernel.shape[2]
    table = tf.reshape(tf.matmul(values[:, None], kernel), [-1, SAMPLES * bins, width])
    return _sampling_matrix(bins, longest).times(table, training)


def soft_nms(spans: tf.Tensor, scores: tf.Tensor, duration: tf.Tensor, limit: int) -> Events:
    """The best `limit` <= C of `spans` [C, 2], given as shares of the video, by `scores` [B, C].

    Each pick lowers the scores of the spans that overlap it heavily.
    """

    def pick(state: tuple[tf.Tensor, ...], _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        left = state[0]
        best = tf.argmax(left, 1, tf.int32)
        span = tf.gather(spans, best)
        overlap = temporal.tiou(span, spans)
        heavy = overlap > 0.65 + 0.25 * (span[:, 1:] - span[:, :1])
        lowered = tf.where(heavy, left * tf.exp(-tf.square(overlap) / 0.75), left)
        taken = tf.range(spans.shape[0]) == best[:, None]
        return tf.where(taken, float("-inf"), lowered), best, tf.reduce_max(left, 1)

    nothing = tf.zeros_like(scores[:, 0])
    _, chosen, kept = tf.scan(pick, tf.range(limit), (scores, tf.cast(nothing, tf.int32), nothing))
    segments = tf.gather(spans, tf.transpose(chosen)) * duration[:, None, None]
    return Events(segments, tf.transpose(kept), tf.fill(tf.shape(duration), limit))
