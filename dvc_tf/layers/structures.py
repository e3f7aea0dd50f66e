"""The tensors that models pass to each other.

Letters: B videos, T rows, D channels, E events, N real events of a batch, L words, V vocabulary, K beams.
Times are in seconds. Padding is told by counts alone and may hold any finite value. Under XLA, N is
B E: see `shapes.Packing`.
"""

from typing import NamedTuple

import tensorflow as tf

from dvc_tf.layers.linear import take
from dvc_tf.layers.shapes import Packing

Losses = dict[str, tuple[tf.Tensor, tf.Tensor]]
"""Each term's (sum, count), both float32 scalars. The train step divides by the count over all replicas."""


class Video(NamedTuple):
    features: tf.Tensor
    """[B, T, D] float32. A video's rows are spread evenly over its duration."""
    num_rows: tf.Tensor
    """[B] int32, at least 1."""
    duration: tf.Tensor
    """[B] float32, positive."""
    row_tokens: tf.Tensor | None = None
    """[B, T, L] int32: each row's sentence from the division job. Without it, DaS writes its own."""
    word_slots: tf.Tensor | None = None
    """[B, S], of any values. For XLA: DaS reads at most S words of `row_tokens` for one event."""

    @property
    def mask(self) -> tf.Tensor:
        return tf.sequence_mask(self.num_rows, tf.shape(self.features)[1])

    def for_each(self, events: "Events") -> "Video":
        """Each video as often as `events` has sequences for it."""
        owner = tf.range(tf.size(events.count)) * tf.size(self.num_rows) // tf.size(events.count)
        return Video(*(x if x is None else take(x, owner) for x in self))


class Events(NamedTuple):
    segments: tf.Tensor
    """[B, E, 2] float32: start and end."""
    scores: tf.Tensor
    """[B, E] float32."""
    count: tf.Tensor
    """[B] int32: a video's real events are its first `count`."""

    @property
    def mask(self) -> tf.Tensor:
        return tf.sequence_mask(self.count, tf.shape(self.segments)[1])

    @property
    def packing(self) -> Packing:
        return Packing(self.mask)

    def pack(self, values: tf.Tensor) -> tf.Tensor:
        """[B, E, ...] to [N, ...]: the real events alone, video after video."""
        return self.packing.pack(values)

    def unpack(self, values: tf.Tensor) -> tf.Tensor:
        """[N, ...] to [B, E, ...], padded with zeros."""
        return self.packing.unpack(values)

    @property
    def owner(self) -> tf.Tensor:
        """[N] int32: the video that each real event belongs to."""
        return tf.cast(self.packing.places[:, 0], tf.int32)

    def take(self, indices: tf.Tensor, count: tf.Tensor) -> "Events":
        """The events at `indices` [B, E'], of which each video's first `count` are real."""
        return Events(
            tf.gather(self.segments, indices, batch_dims=1),
            tf.gather(self.scores, indices, batch_dims=1),
            count,
        )


class Captions(NamedTuple):
    """One sentence for each real event, in the order of `Events.pack`."""

    tokens: tf.Tensor
    """[N, L] int32: the words, the end token, then padding."""
    log_probs: tf.Tensor
    """[N, L] float32: each token's log-probability; zero on padding."""

    @property
    def lengths(self) -> tf.Tensor:
        """[N] int32, with the end token."""
        return tf.math.count_nonzero(self.tokens, 1, dtype=tf.int32)

    @property
    def confidence(self) -> tf.Tensor:
        """[N]: the mean log-probability of a token."""
        return tf.reduce_sum(self.log_probs, 1) / tf.maximum(tf.cast(self.lengths, tf.float32), 1.0)
