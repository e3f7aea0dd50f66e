"""A small proposer for small data sets, whose scores are probabilities.

N is the number of bins and C the number of spans. A window [B, 2] is the part of each video that the bins
cover, as shares of its duration.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import keras
import numpy as np
import tensorflow as tf
from pydantic import Field

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Events, Losses, Video
from dvc_tf.models import temporal
from dvc_tf.models.options import AtLeastTwo, Count, Rate
from dvc_tf.models.proposals.base import Proposer, best_first, real_features, real_segments
from dvc_tf.models.proposals.blocks import Affine, TimeConvolution
from dvc_tf.timeline import Timing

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


class Priors(keras.layers.Layer):
    """The training videos' lowest, mean and highest duration and their mean event count, as logs."""

    def __init__(self) -> None:
        super().__init__()
        self.log_durations = self.add_weight(
            shape=(3,),
            initializer=lambda *_, **__: np.log([1, 60, 3600], dtype=np.float32),
            trainable=False,
            name="log_durations",
        )
        self.log_count = self.add_weight(shape=(), initializer="ones", trainable=False, name="log_count")
        self.built = True

    def adapt(self, timings: Sequence[Timing], shortest_crop: float) -> None:
        logs = np.log([timing.duration for timing in timings], dtype=np.float32)
        self.log_durations.assign([logs.min() + math.log(shortest_crop), logs.mean(), logs.max()])
        self.log_count.assign(math.log(np.mean([max(len(timing.segments), 1) for timing in timings])))

    def relative(self, seconds: tf.Tensor) -> tf.Tensor:
        """The log of a duration over the usual one, held to the range that training has seen."""
        low, mean, high = tf.unstack(tf.convert_to_tensor(self.log_durations))
        return tf.clip_by_value(tf.math.log(seconds), low, high) - mean


class SpanMap(Proposer):
    """Gives each span of a grid its probability of being an event, so that a video's scores sum to its count.

    The video is resampled to N bins. Dilated convolutions read each bin's content, the change around it and
    its place. A span is scored from its first bin, its last bin, the mean of its bins, and its length.
    In training, each true event spreads a weight of 1 over the spans near it, as their cross-entropy targets.

    Args:
        units: The width of every layer.
        bins: N. A bin should be no longer than the shortest events that matter.
        layers: The number of convolutions. Each reaches twice as far as the one before.
        dropout: The share dropped from the content. Half of it is dropped after each convolution.
        crop: Training sees random parts of each video, of at least this share of it. 1 turns that off.
        max_proposals: How many of the best proposals are returned.
    """

    compiles = True

    def __init__(
        self,
        units: Count = 48,
        bins: AtLeastTwo = 128,
        layers: Count = 4,
        dropout: Rate = 0.5,
        crop: Annotated[float, Field(ge=0.01, le=1)] = 0.5,
        max_proposals: Count = 1000,
    ) -> None:
        super().__init__()
        self.bins = bins
        self.dropout = dropout
        self.crop = crop
        self.max_proposals = max_proposals
        self.grid = SpanGrid(bins)
        self.priors = Priors()
        self.content = Affine(units, relu=True)
        self.signals = Affine(units)
        self.convolutions = [TimeConvolution(units, 2**depth) for depth in range(layers)]
        self.roles = Affine(3 * units)
        self.votes = Affine(3)
        self.lengths = Affine(units, bias=False)
        self.head = Affine(1, bias=False)

    def adapt(self, timings: Sequence[Timing]) -> None:
        if timings:
            self.priors.adapt(timings, self.crop)

    def _encode(self, rows: tf.Tensor, log_duration: tf.Tensor, training: bool) -> tf.Tensor:
        """[B, N, D] to [N, B, units]."""
        own = np.arange(self.bins)
        place = np.stack([(2 * own + 1) / self.bins - 1, own == 0, own == self.bins - 1], 1).astype(
            np.float32
        )
        ones = tf.ones_like(rows[..., :1])
        signals = [change_signals(rows), ones * place, ones * log_duration[:, None, None]]
        # Whole channels are dropped, since a bin's neighbours would give a single value away.
        channels = randomness.dropout(tf.ones_like(rows[:, :1]), self.dropout, training)
        states = randomness.dropout(self.content(rows * (channels / 4)), self.dropout, training)
        states += self.signals(tf.concat(signals, -1))
        for convolution in self.convolutions:
            states += randomness.dropout(convolution(states), self.dropout / 2, training)
        return tf.transpose(states, [1, 0, 2])

    def logits(self, video: Video, window: tf.Tensor, training: bool) -> tf.Tensor:
        """[B, C]: the log-odds that each span of the window is an event."""
        grid = self.grid
        log_duration = self.priors.relative(video.duration * (window[:, 1] - window[:, 0]))
        states = self._encode(resample(video, window, self.bins), log_duration, training)

        def at_edges(first: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
            return tf.gather(first, grid.starts) + tf.gather(last, grid.ends - 1)

        def summed(values: tf.Tensor) -> tf.Tensor:
            running = tf.cumsum(values)
            return at_edges(values - running, running)

        # Each bin votes for being a start and an end, and against the spans that run across it.
        start, end, across = tf.unstack(0.15 * self.votes(states), axis=-1)
        votes = at_edges(start, end) - summed(tf.nn.softplus(3 * across - 3))

        first, last, inner = tf.split(0.3 * self.roles(states), 3, -1)
        log_share = (np.log(grid.lengths / self.bins)[:, None] + 2) * tf.ones_like(log_duration)
        lengths = tf.stack([log_share, log_share + log_duration], -1)
        hidden = at_edges(first, last) + summed(inner) / grid.lengths[:, None, None]
        hidden = tf.nn.relu(hidden + self.lengths(tf.concat([lengths, tf.square(lengths) / 2], -1)))

        # The constant factors and this prior start training near the usual count, at every scale of length.
        prior = (
            grid.log_areas
            - np.log(3 * self.bins * grid.lengths)
            + tf.convert_to_tensor(self.priors.log_count)
        )
        return tf.transpose(votes + 0.3 * self.head(hidden)[..., 0]) + prior

    def _window(self, video: Video, training: bool) -> tf.Tensor:
        if not training or self.crop == 1:
            return tf.zeros_like(video.duration)[:, None] + [0.0, 1.0]
        size, place = tf.unstack(randomness.uniform([2, tf.size(video.duration)]), 2)
        size = tf.minimum(self.crop + 1.25 * (1 - self.crop) * size, 1.0)  # One time in five, all of it.
        return tf.stack([place * (1 - size), place * (1 - size) + size], 1)

    def loss_terms(self, video: Video, truth: Events, training: bool) -> Losses:
        window = self._window(video, training)
        logits = self.logits(video, window, training)
        losses = tf.nn.softplus(logits) - self.grid.targets(truth, video.duration, window) * logits
        return {
            "spans": (tf.reduce_sum(losses), tf.cast(tf.reduce_sum(tf.maximum(truth.count, 1)), tf.float32))
        }

    def propose(self, video: Video) -> Events:
        scores = tf.sigmoid(self.logits(video, self._window(video, training=False), training=False))
        segments = video.duration[:, None, None] * self.grid.shares
        count = tf.fill(tf.shape(video.duration), len(self.grid.shares))
        return best_first(Events(segments, scores, count), self.max_proposals)
