"""Bi-SST: bidirectional single-stream temporal proposals (Wang et al., CVPR 2018)."""

import functools
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Events, Losses, Video
from dvc_tf.models import temporal
from dvc_tf.models.options import Count, Rate, Share
from dvc_tf.models.proposals.base import Proposer, best_first, largest, real_segments
from dvc_tf.models.proposals.blocks import Affine
from dvc_tf.models.proposals.context import BidirectionalContext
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
    """Typical event `lengths` [K] in seconds, sorted, and the loss weight of each one's positives."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count
        fitted = functools.partial(self.add_weight, shape=(count,), trainable=False)
        unfitted = np.geomspace(2, 220, count, dtype=np.float32)
        self.lengths = fitted(name="lengths", initializer=lambda *_, **__: unfitted)
        self.positive_weights = fitted(name="positive_weights", initializer="ones")
        self.built = True

    def adapt(self, timings: Sequence[Timing], threshold: float) -> None:
        observed = np.array([end - start for timing in timings for start, end in timing.segments], float)
        if not len(observed):
            return
        lengths = cluster_lengths(np.maximum(observed, SHORTEST), self.count)
        hits = np.sum([_hits(timing, lengths, threshold) for timing in timings], 0)
        rows = sum(timing.num_rows for timing in timings)
        self.lengths.assign(lengths.astype(np.float32))
        self.positive_weights.assign(((rows - hits + 1) / (hits + 1)).astype(np.float32))


def _row_edges(video: Video) -> tuple[tf.Tensor, tf.Tensor]:
    """The second at which each row starts, and at which it ends: both [B, T, 1]."""
    rows = tf.cast(video.num_rows, tf.float32)[:, None]
    edges = tf.range(tf.shape(video.features)[1] + 1, dtype=tf.float32) / rows
    edges = (tf.minimum(edges, 1.0) * video.duration[:, None])[..., None]
    return edges[:, :-1], edges[:, 1:]


def _listed(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Starts and ends that broadcast to [B, T, K], as segments [B, T K, 2]."""
    shape = tf.shape(starts + ends)
    both = tf.stack([tf.broadcast_to(starts, shape), tf.broadcast_to(ends, shape)], -1)
    return tf.reshape(both, [shape[0], shape[1] * shape[2], 2])


class BiSST(Proposer):
    """At each row, a forward LSTM scores K events that end there, and a backward one K that start there.

    A proposal's score is the product of the two.

    Args:
        units: The width of each LSTM.
        anchors: K, the number of event lengths. `adapt` finds them by k-means.
        dropout: The share dropped from the LSTMs' inputs and outputs.
        positive_tiou: An anchor is a positive if its tIoU with a true event exceeds this.
        max_proposals: How many of the best proposals are returned.
        balance: Positives weigh (negatives / positives) to this power. At 0, scores are probabilities.
        changes: The LSTMs also read how each row differs from its neighbours, and lean less on its content.
    """

    compiles = True

    def __init__(
        self,
        units: Count = 512,
        anchors: Count = 128,
        dropout: Rate = 0.3,
        positive_tiou: Rate = 0.5,
        max_proposals: Count = 1000,
        balance: Share = 1.0,
        changes: bool = False,
    ) -> None:
        super().__init__()
        self.positive_tiou, self.balance = positive_tiou, balance
        self.max_proposals = max_proposals
        self.context = BidirectionalContext(units, dropout, changes)
        self.anchors = Anchors(anchors)
        self.forward_head = Affine(anchors)
        self.backward_head = Affine(anchors)

    def adapt(self, timings: Sequence[Timing]) -> None:
        self.anchors.adapt(timings, self.positive_tiou)

    def logits(self, video: Video, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Forward and backward, both [B, T, K] in the video's time order."""
        forward, backward = self.context(video, training=training)
        return self.forward_head(forward), self.backward_head(backward)

    def labels(self, video: Video, truth: Events) -> tuple[tf.Tensor, tf.Tensor]:
        """The targets of `logits`. Anchors are not clipped to the video."""
        lengths = tf.convert_to_tensor(self.anchors.lengths)
        starts, ends = _row_edges(video)

        def hits(segments: tf.Tensor) -> tf.Tensor:
            overlap = largest(temporal.tiou(segments, real_segments(truth)))
            shape = [tf.shape(ends)[0], tf.shape(ends)[1], self.anchors.count]
            return tf.reshape(tf.cast(overlap > self.positive_tiou, tf.float32), shape)

        return hits(_listed(ends - lengths, ends)), hits(_listed(starts, starts + lengths))

    def loss_terms(self, video: Video, truth: Events, training: bool) -> Losses:
        labels, logits = tf.stack(self.labels(video, truth)), tf.stack(self.logits(video, training))
        weights = tf.convert_to_tensor(self.anchors.positive_weights) ** self.balance
        losses = weights * labels * tf.nn.softplus(-logits) + (1 - labels) * tf.nn.softplus(logits)
        real = tf.cast(video.mask, tf.float32)
        return {"anchors": (tf.reduce_sum(tf.reduce_mean(losses, [0, 3]) * real), tf.reduce_sum(real))}

    def propose(self, video: Video) -> Events:
        forward, backward = self.logits(video, training=False)
        _, ends = _row_edges(video)
        starts = tf.clip_by_value(ends - tf.convert_to_tensor(self.anchors.lengths), 0.0, ends * (1 - 1e-6))
        half_row = 0.5 * video.duration / tf.cast(video.num_rows, tf.float32)
        start_rows = temporal.rows_at(starts + half_row[:, None, None], video)
        at_start = tf.gather(
            tf.transpose(backward, [0, 2, 1]), tf.transpose(start_rows, [0, 2, 1]), batch_dims=2
        )
        scores = tf.sigmoid(forward) * tf.sigmoid(tf.transpose(at_start, [0, 2, 1]))

        # Anchors are sorted, so a repeat (most often of a start clipped to 0) follows its original.
        fresh = starts < tf.concat([ends, starts[..., :-1]], -1)
        fresh &= video.mask[..., None]
        segments = _listed(starts, ends)
        scores = tf.reshape(tf.where(fresh, scores, -1.0), tf.shape(segments)[:2])
        everything = Events(segments, scores, video.num_rows * self.anchors.count)
        best = best_first(everything, self.max_proposals)
        count = tf.minimum(best.count, tf.reduce_sum(tf.cast(fresh, tf.int32), [1, 2]))
        return Events(best.segments, tf.maximum(best.scores, 0.0), count)
