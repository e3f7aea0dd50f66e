"""The events that a captioner trains on, where those are not simply the true ones."""

import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal

MAX_CANDIDATES = 100
MAX_SAMPLED_EVENTS = 500


def jittered(events: Events, video: Video, amount: float) -> Events:
    """Each boundary moved at random, by up to `amount` times half the event's length."""
    length = events.segments[..., 1:] - events.segments[..., :1]
    noise = randomness.uniform(tf.shape(events.segments), events.count)
    moved = events.segments + (noise - 0.5) * amount * length
    return events._replace(segments=tf.clip_by_value(moved, 0.0, video.duration[:, None, None]))


def _draw(pools: tf.Tensor, truth: Events, candidates: Events) -> tf.Tensor:
    """[B, E, 2]: one candidate from each of the `pools` [B, E, C], uniformly."""
    listed = tf.math.count_nonzero(candidates.segments[..., 1], 1, dtype=tf.int32)  # Bi-SST's repeats too.
    noise = randomness.uniform(tf.shape(pools), truth.count, tf.maximum(candidates.count, listed))
    chosen = tf.argmax(tf.where(pools, noise, -1.0), 2, tf.int32)
    return tf.gather(candidates.segments, chosen, batch_dims=1)


def _overlaps(truth: Events, candidates: Events) -> tf.Tensor:
    real = truth.mask[:, :, None] & candidates.mask[:, None, :]
    return tf.where(real, temporal.tiou(truth.segments, candidates.segments), 0.0)


def matching(truth: Events, candidates: Events, min_tiou: float) -> Events:
    """For each true event, a random candidate whose tIoU with it exceeds `min_tiou`; if none, itself."""
    pools = _overlaps(truth, candidates) > min_tiou
    found = tf.reduce_any(pools, 2, keepdims=True)
    return truth._replace(segments=tf.where(found, _draw(pools, truth, candidates), truth.segments))


def sampled_sequence(truth: Events, candidates: Events) -> tuple[Events, tf.Tensor]:
    """One event sequence a video, in time order, and each event's reference [B, E].

    Each of the best 100 candidates joins the pool of the true event that it overlaps most, and every true
    event gets its own best candidate. A sequence draws one candidate from each pool that is not empty.
    """
    best = tf.argsort(tf.where(candidates.mask, -candidates.scores, float("inf")), stable=True)
    candidates = candidates.take(best[:, :MAX_CANDIDATES], tf.minimum(candidates.count, MAX_CANDIDATES))
    overlap = _overlaps(truth, candidates)
    nearest = tf.one_hot(tf.argmax(overlap, 1), tf.shape(overlap)[1], True, False, axis=1)
    claimed = tf.one_hot(tf.argmax(overlap, 2), tf.shape(overlap)[2], True, False) & (overlap > 0)
    pools = claimed | (nearest & (overlap > 0) & ~tf.reduce_any(claimed, 1, keepdims=True))
    # The scores carry each event's place among the true ones through the filter and the sort.
    places = tf.cumsum(tf.ones_like(truth.scores), 1, exclusive=True)
    drawn = Events(_draw(pools, truth, candidates), places, truth.count)
    drawn = temporal.sort_by_time(temporal.keep(drawn, tf.reduce_any(pools, 2)))
    return drawn._replace(scores=truth.scores), tf.cast(drawn.scores, tf.int32)
