"""What every proposer and selector offers.

A part's constructor takes its recipe options as typed keyword arguments with defaults, and nothing else.
Weights are created at the first call, and a run stores each under its attribute path. Inference uses only
stock TensorFlow ops and draws no random numbers. Training draws them from `dvc_tf.layers.randomness`.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from dvc_tf.layers.structures import Events, Losses, Video
from dvc_tf.timeline import Timing


class Part(keras.layers.Layer):
    """A proposer or a selector."""

    compiles = False
    """Whether it keeps to the rules of `dvc_tf.layers.shapes`, so that XLA can compile its training."""

    def adapt(self, timings: Sequence[Timing]) -> None:
        """Fit non-trainable weights, such as anchors, to the training events, before training starts."""

    def begin_epoch(self, epoch: int) -> None:
        """Called before each epoch of the part's own stage, counting from 0, and again on resuming."""

    def repeats(self, timing: Timing) -> int:
        """How many times an epoch this part wants to see a training video."""
        return 1

    def penalty(self) -> tf.Tensor | float:
        """A term of the loss that depends on the weights alone."""
        return 0.0


class Proposer(Part):
    """Finds candidate events."""

    def propose(self, video: Video) -> Events:
        """Candidates, best first: at least one a video, inside it, of positive length, scored in [0, 1]."""
        raise NotImplementedError

    def loss_terms(self, video: Video, truth: Events, training: bool) -> Losses:
        """The training loss, each term already weighted; empty if there is nothing to learn."""
        return {}


class Selector(Part):
    """Chooses the events to caption among candidates from any source."""

    max_events: int

    def select(self, video: Video, candidates: Events) -> Events:
        """At least one and at most `max_events` of the candidates, in any order."""
        raise NotImplementedError

    def loss_terms(self, video: Video, candidates: Events, truth: Events, training: bool) -> Losses:
        """The training loss, each term already weighted; empty if there is nothing to learn."""
        return {}


def real_features(video: Video) -> tf.Tensor:
    """[B, T, D] with zeros for padding, which could otherwise overflow and spoil a gradient."""
    return tf.where(video.mask[..., None], video.features, 0.0)


def real_segments(events: Events) -> tf.Tensor:
    """[B, E, 2] with empty segments for padding. These overlap nothing."""
    return tf.where(events.mask[..., None], events.segments, 0.0)


def largest(values: tf.Tensor) -> tf.Tensor:
    """The maximum over the last axis of values that are not negative; 0 if that axis is empty."""
    return tf.maximum(tf.reduce_max(values, -1), 0.0)


def best_first(events: Events, limit: int) -> Events:
    """The `limit` best events, best first, with zeros for padding. Ties keep their order."""
    scores = tf.where(events.mask, events.scores, float("-inf"))
    order = tf.math.top_k(scores, tf.minimum(limit, tf.shape(scores)[1])).indices
    best = events.take(order, tf.minimum(events.count, limit))
    return Events(real_segments(best), tf.where(best.mask, best.scores, 0.0), best.count)
