"""A small proposer for small data sets, whose scores are probabilities. `span_grid` explains N and C."""

import math
from collections.abc import Sequence
from typing import Annotated

import keras
import numpy as np
import tensorflow as tf
from pydantic import Field

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Events, Losses, Video
from dvc_tf.models.options import AtLeastTwo, Count, Rate
from dvc_tf.models.proposals import span_grid
from dvc_tf.models.proposals.base import Proposer
from dvc_tf.models.proposals.blocks import Affine, TimeConvolution
from dvc_tf.models.proposals.inputs import best_first
from dvc_tf.timeline import Timing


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

    Args:
        units: The width of every layer.
        bins: N. A bin should be no longer than the shortest events that matter.
        layers: The number of convolutions. Each reaches twice as far as the one before.
        dropout: The share dropped from the content. Half of it is dropped after each convolution.
        crop: Training sees random parts of each video, of at least this share of it. 1 turns that off.
        max_proposals: How many of the best proposals are returned.
    """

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
        self.grid = span_grid.SpanGrid(bins)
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
        signals = [span_grid.change_signals(rows), ones * place, ones * log_duration[:, None, None]]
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
        states = self._encode(span_grid.resample(video, window, self.bins), log_duration, training)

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
