"""Which captioned events to report."""

import tensorflow as tf

from dvc_tf.layers.structures import Captions, Events
from dvc_tf.models import temporal
from dvc_tf.runs.config import Ranking

TOO_SHORT = -1000.0


def joint_scores(events: Events, captions: Captions, ranking: Ranking) -> tf.Tensor:
    """[B, E]: Bi-AFCG's joint ranking, the proposal's score plus a weight times the caption's confidence."""
    confidence = tf.where(captions.lengths > ranking.min_words, captions.confidence, TOO_SHORT)
    return events.scores + ranking.caption_weight * events.unpack(confidence)


def wanted(events: Events, sentences: tf.Tensor, ranking: Ranking) -> tf.Tensor:
    """[B, E]: the best `keep` events, none repeating a better one's sentence on much the same span."""
    order = tf.argsort(tf.where(events.mask, -events.scores, float("inf")), stable=True)
    rank = tf.argsort(order)
    better = (rank[:, None, :] < rank[:, :, None]) & events.mask[:, None, :]
    ids = tf.reshape(tf.unique(tf.reshape(sentences, [-1]))[1], tf.shape(sentences))
    same_span = temporal.tiou(events.segments, events.segments) >= ranking.merge_tiou - 1e-6
    fresh = events.mask & ~tf.reduce_any(better & same_span & (ids[:, None, :] == ids[:, :, None]), 2)
    if ranking.keep is None:
        return fresh
    return fresh & (tf.reduce_sum(tf.cast(better & fresh[:, None, :], tf.int32), 2) < ranking.keep)
