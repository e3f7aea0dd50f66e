"""DBG: the dense boundary generator (Lin et al., AAAI 2020). `dbg_sampling` explains N, C and S."""

from collections.abc import Callable
from typing import Annotated

import keras
import numpy as np
import tensorflow as tf
from pydantic import Field

from dvc_tf.layers import randomness, shapes
from dvc_tf.layers.structures import Events, Losses, Video
from dvc_tf.models import temporal
from dvc_tf.models.options import AtLeastTwo, Count, Rate, Weight
from dvc_tf.models.proposals import dbg_sampling
from dvc_tf.models.proposals.base import Proposer, largest, real_segments
from dvc_tf.models.proposals.blocks import Affine, TimeConvolution
from dvc_tf.models.proposals.changes import content_and_changes
from dvc_tf.timeline import Timing


def covered(spans: tf.Tensor, bins: int) -> tf.Tensor:
    """[B, N]: the largest share of each bin that one of `spans` [B, E, 2], counted in bins, covers."""
    starts = tf.range(bins, dtype=tf.float32)[:, None]
    return largest(tf.minimum(starts + 1, spans[:, None, :, 1]) - tf.maximum(starts, spans[:, None, :, 0]))


def balanced_loss(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Logistic loss over the last axis: half the positives' mean plus half the negatives' mean."""
    positive = tf.cast(labels > 0.5, tf.float32)

    def mean(losses: tf.Tensor, members: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(losses * members, -1) / tf.maximum(tf.reduce_sum(members, -1), 1.0)

    return (mean(tf.nn.softplus(-logits), positive) + mean(tf.nn.softplus(logits), 1 - positive)) / 2


def completeness_loss(predicted: tf.Tensor, overlap: tf.Tensor) -> tf.Tensor:
    """[B]: smooth L1, with cells of high, middle and low tIoU weighted 1 : 1 : 2 where there are enough."""
    high, low = tf.cast(overlap > 0.6, tf.float32), tf.cast(overlap <= 0.2, tf.float32)
    wanted = tf.maximum(tf.reduce_sum(high, 1, keepdims=True), 1.0)

    def thinned(members: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        return members * count / tf.maximum(tf.reduce_sum(members, 1, keepdims=True), count)

    weights = high + thinned(1 - high - low, wanted) + thinned(low, 2 * wanted)
    # Errors lie within +-1, where smooth L1 is half the square.
    return tf.reduce_sum(weights * tf.square(predicted - overlap), 1) / (2 * tf.reduce_sum(weights, 1))


def _relu_and_dropout(values: tf.Tensor, rate: float, training: bool) -> tf.Tensor:
    """The rate is rounded down to 256ths.

    The heads are huge, so a value gets one byte of randomness, and the result's zeros stand in for the mask.
    """
    dropped = int(256 * rate)
    if not training or not dropped:
        return tf.nn.relu(values)
    size = tf.size(values)
    words = randomness.bits(size // 4 + 1, randomness.next_seed(), tf.int32)
    kept = tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size] >= dropped
    scale = 256 / (256 - dropped)

    @tf.custom_gradient
    def masked(inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        result = tf.nn.relu(inputs) * (tf.reshape(tf.cast(kept, tf.float32), tf.shape(inputs)) * scale)
        return result, lambda upstream: tf.raw_ops.ReluGrad(gradients=upstream, features=result) * scale

    return masked(values)


class CellProjection(keras.layers.Layer):
    """[B, N, U] to [B, C, units]: proposal feature generation and the affine layer and ReLU after it."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.units = units

    def build(self, values_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(
            shape=(dbg_sampling.SAMPLES * values_shape[-1], self.units), name="kernel"
        )
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")

    def call(self, values: tf.Tensor, longest: float, training: bool = False) -> tf.Tensor:
        kernel = tf.reshape(self.kernel, [dbg_sampling.SAMPLES, -1, self.units])
        projected = dbg_sampling.sample_and_project(values, kernel, longest, training)
        return tf.nn.relu(tf.nn.bias_add(projected, self.bias))


class DBG(Proposer):
    """Scores every span of a video rescaled to N bins, by its completeness and its two boundaries.

    Args:
        units: The width of the first convolutions and of the heads. The fused feature is half as wide, and
            the layer over its samples twice.
        bins: N. Time and memory grow with its square.
        dropout: The share dropped in the heads.
        l2: Scales the paper's weight penalty; 0 turns it off.
        max_proposals: How many proposals soft-NMS returns.
        span_features: Completeness also sees a span's features and length. From actionness alone, it cannot
            tell one event from several that follow each other without a gap.
        changes: Both streams also read how each bin differs from its neighbours, and lean less on content.
        longest: Only spans of up to this share of the video are scored, which pays for more bins.
    """

    compiles = True

    def __init__(
        self,
        units: AtLeastTwo = 256,
        bins: AtLeastTwo = 100,
        dropout: Rate = 0.3,
        l2: Weight = 1.0,
        max_proposals: Count = 100,
        span_features: bool = False,
        changes: bool = False,
        longest: Annotated[float, Field(gt=0, le=1)] = 1.0,
    ) -> None:
        super().__init__()
        self.bins, self.longest = bins, longest
        self.dropout = dropout
        self.l2, self.span_features, self.changes = l2, span_features, changes
        self.max_proposals = min(max_proposals, len(self._edges()[0]))
        self.spatial = [TimeConvolution(units), TimeConvolution(units // 2)]
        self.motion = [TimeConvolution(units), TimeConvolution(units // 2)]
        self.actionness = [Affine(1) for _ in range(3)]
        self.completeness = [Affine(units), Affine(units), Affine(1)]
        self.cells = CellProjection(2 * units)
        self.boundaries = [Affine(units), Affine(units), Affine(2)]

    def repeats(self, timing: Timing) -> int:
        lengths = [end - start for start, end in timing.segments]
        return 2 if lengths and np.mean(lengths) < 0.2 * timing.duration else 1

    def penalty(self) -> tf.Tensor:
        base = [layer.affine for layer in (*self.spatial, *self.motion)] + list(self.actionness)
        groups: dict[float, list[keras.layers.Layer]]
        groups = {1e-3: base, 1e-4: [self.cells], 1e-5: [*self.completeness, *self.boundaries]}
        return self.l2 * tf.add_n(
            [2 * scale * tf.nn.l2_loss(layer.kernel) for scale, group in groups.items() for layer in group]
        )

    def _head(self, layers: list[keras.layers.Layer], values: tf.Tensor, training: bool) -> tf.Tensor:
        for layer in layers[:-1]:
            values = _relu_and_dropout(layer(values), self.dropout, training)
        return layers[-1](values)

    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        return dbg_sampling.cells(self.bins, self.longest)

    def _spans(self) -> tf.Tensor:
        """[C, 2]: each cell's span, counted in bins."""
        first, last = self._edges()
        return tf.constant(np.stack([first, last + 1], 1), tf.float32)

    def maps(self, video: Video, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Actionness logits [3, B, N], completeness [B, C], and start and end logits [2, B, C]."""
        rows = dbg_sampling.rescale(video, self.bins)
        width = rows.shape[-1]
        shared: list[tf.Tensor] = []
        if self.changes:
            binned = Video(rows, tf.fill(tf.shape(video.num_rows), self.bins), video.duration)
            rows, *shared = content_and_changes(binned, training)
        # The two streams are the halves of the channels. They share the middle one of an odd number.
        spatial = self.spatial[1](self.spatial[0](tf.concat([rows[..., : (width + 1) // 2], *shared], -1)))
        motion = self.motion[1](self.motion[0](tf.concat([rows[..., width // 2 :], *shared], -1)))
        streams = (spatial, motion, spatial + motion)
        action = tf.stack([head(one)[..., 0] for head, one in zip(self.actionness, streams, strict=True)])

        samples = dbg_sampling.sample(tf.reduce_mean(tf.sigmoid(action), 0), self.longest)
        cells = self.cells(streams[2], longest=self.longest, training=training)
        if self.span_features:
            length = tf.math.log(self._spans() @ [[-1.0], [1.0]]) + tf.zeros_like(samples[..., :1])
            seconds = length + tf.math.log(video.duration / (60 * self.bins))[:, None, None]
            samples = tf.concat([samples, cells, length, seconds], -1)
        completeness = tf.sigmoid(self._head(self.completeness, samples, training)[..., 0])
        boundaries = self._head(self.boundaries, cells, training)
        return action, completeness, tf.transpose(boundaries, [2, 0, 1])

    def labels(self, video: Video, truth: Events) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The targets of `maps`: [B, N], [B, C] and [2, B, C]."""
        spans = real_segments(truth) * (self.bins / video.duration[:, None, None])
        window = tf.where(truth.mask[..., None], [-1.0, 1.0], 0.0)
        boundaries = [
            tf.gather(covered(spans[..., side, None] + window, self.bins), index, axis=1)
            for side, index in enumerate(self._edges())
        ]
        return covered(spans, self.bins), largest(temporal.tiou(self._spans(), spans)), tf.stack(boundaries)

    def loss_terms(self, video: Video, truth: Events, training: bool) -> Losses:
        action, completeness, boundaries = self.maps(video, training)
        true_action, overlap, true_boundaries = self.labels(video, truth)
        videos = tf.cast(tf.size(video.duration), tf.float32)
        return {
            "actionness": (2 / 3 * tf.reduce_sum(balanced_loss(action, true_action)), videos),
            "completeness": (10 * tf.reduce_sum(completeness_loss(completeness, overlap)), videos),
            "boundaries": (tf.reduce_sum(balanced_loss(boundaries, true_boundaries)), videos),
        }

    def _scores(self, video: Video) -> tf.Tensor:
        """[B, C]"""
        _, scores, boundaries = self.maps(video, training=False)
        for side, index in enumerate(self._edges()):
            means = tf.math.unsorted_segment_mean(
                tf.transpose(tf.sigmoid(boundaries[side])), index, self.bins
            )
            scores *= tf.transpose(tf.gather(means, index))
        return scores

    def _scores_in_turn(self, video: Video) -> tf.Tensor:
        """One video at a time: its cells' features take tens of megabytes, and their scores little."""
        return tf.map_fn(
            lambda one: self._scores(Video(*(field[None] for field in one)))[0],
            video[:3],
            fn_output_signature=tf.float32,
            parallel_iterations=1,
        )

    def propose(self, video: Video) -> Events:
        scores = self._scores(video) if shapes.fixed() else self._scores_in_turn(video)
        return dbg_sampling.soft_nms(self._spans() / self.bins, scores, video.duration, self.max_proposals)
