"""The weightless parts of `SpanMap`: its spans, its view of a video, and its targets.

N is the number of bins and C the number of spans. A window [B, 2] is the part of each video that the bins
cover, as shares of its duration.
"""

import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.proposals.inputs import real_features, real_segments

NEIGHBOURS = (-16, -12, -8, -6, -4, -3, -2, -1, 1, 2, 3, 4, 6, 8, 12, 16)
"""The distances, in bins, at which `change_signals` compares a bin with others."""
SHARPNESS = 20.0
"""A span's share of a true event falls by the factor e for each 1 / SHARPNESS of tIoU that it lacks."""


class SpanGrid:
    """The spans from edge `starts` [C] to edge `ends` [C] of N bins.

    Spans of under 16 bins are all there. With each doubling of the length they lie twice as far apart, which
    keeps one within a tIoU of about 0.9 of any long event. Each stands for exp(`log_areas`) spans.
    """

    def __init__(self, bins: int) -> None:
        starts, ends = np.triu_indices(bins + 1, 1)
        steps = 2 ** np.log2(np.maximum((ends - starts) // 8, 1)).astype(int)
        kept = (starts % steps == 0) & ((ends % steps == 0) | (ends == bins))
        self.starts, self.ends = starts[kept], ends[kept]
        self.lengths = (self.ends - self.starts).astype(np.float32)
        self.shares = (np.stack([self.starts, self.ends], 1) / bins).astype(np.float32)
        self.log_areas = 2 * np.log(steps[kept]).astype(np.float32)

    def targets(self, truth: Events, duration: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
        """[B, C]: each true event spreads a weight of 1 over the spans near it.

        An event that the window cuts keeps the share of its weight that lies inside.
        """
        first, size = window[:, None, :1], window[:, None, 1:] - window[:, None, :1]
        events = (real_segments(truth) / duration[:, None, None] - first) / size
        inside = tf.clip_by_value(events, 0.0, 1.0)
        weights = (inside[..., 1:] - inside[..., :1]) / tf.maximum(events[..., 1:] - events[..., :1], 1e-8)
        spread = tf.nn.softmax(SHARPNESS * temporal.tiou(inside, tf.constant(self.shares)) + self.log_areas)
        return tf.minimum(tf.reduce_sum(tf.nn.relu(weights) * spread, 1), 1.0)


def resample(video: Video, window: tf.Tensor, bins: int) -> tf.Tensor:
    """[B, N, D], by a triangular filter: it interpolates between few rows, and averages over many."""
    edges = window * tf.cast(video.num_rows, tf.float32)[:, None]
    width = (edges[:, 1:] - edges[:, :1]) / bins
    centres = edges[:, :1] + width * (tf.range(bins, dtype=tf.float32) + 0.5) - 0.5
    distances = tf.abs(centres[..., None] - tf.range(tf.shape(video.features)[1], dtype=tf.float32))
    weights = tf.nn.relu(1 - distances / tf.maximum(width, 1.0)[..., None])
    weights *= tf.cast(video.mask, tf.float32)[:, None]
    return tf.matmul(weights / tf.reduce_sum(weights, -1, keepdims=True), real_features(video))


def change_signals(rows: tf.Tensor) -> tf.Tensor:
    """[B, N, 19]: how a video changes around each bin, whatever it shows.

    These are the bin's cosines with its `NEIGHBOURS`, after the video's mean is taken away; its distance from
    that mean; and its distances from the bins before and after it, relative to the video's usual one.
    """
    bins, width = rows.shape[1:]
    centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
    products = tf.matmul(centred, centred, transpose_b=True) / width
    # The constants keep rounding errors in a still video from looking like change.
    energy = tf.linalg.diag_part(products)[..., None] + 1e-2
    cosines = products * tf.math.rsqrt(energy * tf.transpose(energy, [0, 2, 1]))
    own = np.arange(bins)[:, None]
    pairs = own * bins + np.clip(own + NEIGHBOURS, 0, bins - 1)
    nearby = tf.gather(tf.reshape(cosines, [-1, bins * bins]), pairs, axis=1)

    steps = tf.math.log(
        tf.reduce_mean(tf.math.squared_difference(rows[:, 1:], rows[:, :-1]), -1, True) + 1e-3
    )
    steps = tf.pad(steps - tf.reduce_mean(steps, 1, keepdims=True), [[0, 0], [1, 1], [0, 0]])
    return tf.concat([2 * nearby, tf.math.log(energy), steps[:, :-1], steps[:, 1:]], -1)
