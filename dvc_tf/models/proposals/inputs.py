"""What a part does first with its inputs: clear the padding, and cut a list of candidates to size."""

import tensorflow as tf

from dvc_tf.layers.structures import Events, Video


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
