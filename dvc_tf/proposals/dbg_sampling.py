"""The fixed, weightless steps of DBG: rescaling, proposal feature sampling and soft-NMS.

N is the number of bins that a video is rescaled to, C the number of cells (i, j) with i <= j, and S the
samples of a cell. Cell (i, j) is the span from the start of bin i to the end of bin j.
"""

import numpy as np
import tensorflow as tf

from dvc_tf.ops import temporal
from dvc_tf.ops.structures import Events, Video
from dvc_tf.proposals.inputs import real_features

EDGE_SAMPLES, INNER_SAMPLES = 8, 16
SAMPLES = 2 * EDGE_SAMPLES + INNER_SAMPLES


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


def sample_places(bins: int, longest: float = 1.0) -> tf.Tensor:
    """[C, S]: where each cell samples the bins, around its start, inside it and around its end."""
    first, last = (tf.constant(index[:, None], tf.float32) for index in cells(bins, longest))
    around = (last - first + 1) / 5 * tf.linspace(-1.0, 1.0, EDGE_SAMPLES)
    inside = (last - first) * tf.linspace(0.0, 1.0, INNER_SAMPLES)
    return tf.clip_by_value(tf.concat([first + around, first + inside, last + around], 1), 0.0, bins - 1.0)


def _neighbours(places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The bins on both sides of each place, and their weights: both [C, S, 2]."""
    below = tf.floor(places)
    bins = tf.cast(tf.stack([below, tf.math.ceil(places)], -1), tf.int64)
    return bins, tf.stack([1 - (places - below), places - below], -1)


def sample(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """[B, N] to [B, C, S], by linear interpolation."""
    bins, weights = _neighbours(places)
    return tf.reduce_sum(tf.gather(values, bins, axis=1) * weights, -1)


# A function of its own, so that even an eager tape skips the huge gradient of the sparse matrix's entries.
@tf.function(input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([None, SAMPLES])], autograph=False)
def _sum_samples(table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    bins, weights = _neighbours(places)
    count = tf.shape(places, tf.int64)[0]
    columns = tf.reshape(bins * SAMPLES + tf.range(SAMPLES, dtype=tf.int64)[:, None], [-1])
    indices = tf.stack([tf.range(tf.size(columns, tf.int64)) // (2 * SAMPLES), columns], 1)
    entries = tf.stop_gradient(tf.reshape(weights, [-1]))
    matrix = tf.SparseTensor(indices, entries, [count, tf.shape(table, tf.int64)[0]])
    return tf.sparse.sparse_dense_matmul(matrix, table)


def sample_and_project(values: tf.Tensor, kernel: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """[B, N, U] to [B, C, W]: each cell's S x U samples, times `kernel` [S, U, W].

    Sampling is linear, so the kernel is applied to the N bins first rather than to the C cells.
    """
    batch, bins, width = tf.shape(values)[0], values.shape[1], kernel.shape[2]
    table = tf.reshape(tf.einsum("bnu,suw->nsbw", values, kernel), [bins * SAMPLES, batch * width])
    return tf.transpose(tf.reshape(_sum_samples(table, places), [places.shape[0], batch, width]), [1, 0, 2])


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
