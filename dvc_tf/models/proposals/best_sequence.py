"""A selector that finds the sequence of events with the best expected score, by dynamic programming."""

import tensorflow as tf

from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.options import Count, Weight
from dvc_tf.models.proposals.base import Selector, best_first, real_segments


class BestSequence(Selector):
    """Picks events that do not overlap, and how many, to maximise an expected F-measure. It has no weights.

    It reads each candidate's score p as its probability of being an event, as `SpanMap` gives it. A
    candidate's gain is the sum over all candidates of p x tIoU^3, and the expected count n is the sum of p.
    The sequence of k events with the highest (sum of gains) / (k + `density` x n) wins. Its events come in
    time order, scored by their gains, capped at 1.

    Scores that are no such probabilities, like Bi-SST's, DBG's or most files', overstate n and so give too
    many events. Use another selector for those.

    Args:
        density: Higher values give more events.
        max_events: The longest sequence.
        max_candidates: It picks among this many of the best candidates. All count towards the gains.
    """

    def __init__(self, density: Weight = 1.5, max_events: Count = 30, max_candidates: Count = 400) -> None:
        super().__init__()
        self.density = density
        self.max_events = max_events
        self.max_candidates = max_candidates

    def select(self, video: Video, candidates: Events) -> Events:
        chances = tf.where(candidates.mask, tf.clip_by_value(candidates.scores, 0.0, 1.0), 0.0)
        pool = best_first(candidates, self.max_candidates)
        overlap = temporal.tiou(pool.segments, real_segments(candidates))
        gains = tf.linalg.matvec(overlap * tf.square(overlap), chances)
        chosen, count = self._search(pool, gains, self.density * tf.reduce_sum(chances, 1))
        return Events(pool.segments, tf.minimum(gains, 1.0), pool.count).take(chosen, count)

    def _search(self, pool: Events, gains: tf.Tensor, expected: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The best sequence's indices [B, max_events] and length [B].

        In round k, `totals` [B, P] and `paths` [B, P, max_events] hold the best k events that end with each
        candidate. The best total is concave in k, so the ratio has one peak and the search stops after it.
        """
        never = float("-inf")
        gains = tf.where(pool.mask, gains, never)
        may_precede = tf.where(pool.segments[:, None, :, 1] <= pool.segments[:, :, None, 0], 0.0, never)
        own = tf.range(tf.shape(gains)[1])[:, None]
        places = tf.range(self.max_events)

        def extend(
            length: tf.Tensor,
            totals: tf.Tensor,
            paths: tf.Tensor,
            ratio: tf.Tensor,
            chosen: tf.Tensor,
            count: tf.Tensor,
        ) -> tuple[tf.Tensor, ...]:
            paths = tf.where(places == length, own, paths)
            reached = tf.reduce_max(totals, 1) / (tf.cast(length + 1, tf.float32) + expected)
            better = (count == length) & (reached > ratio)
            winner = tf.gather(paths, tf.argmax(totals, 1), batch_dims=1)
            before = totals[:, None] + may_precede
            return (
                length + 1,
                gains + tf.reduce_max(before, 2),
                tf.gather(paths, tf.argmax(before, 2), batch_dims=1),
                reached,
                tf.where(better[:, None], winner, chosen),
                count + tf.cast(better, tf.int32),
            )

        paths = tf.zeros(tf.concat([tf.shape(gains), [self.max_events]], 0), tf.int32)
        no_ratio = -tf.ones_like(expected)
        start = (tf.constant(0), gains, paths, no_ratio, paths[:, 0], tf.zeros_like(pool.count))
        shapes: list[list[int | None]]
        shapes = [[], [None, None], [None, None, self.max_events], [None], [None, self.max_events], [None]]
        *_, chosen, count = tf.while_loop(
            lambda length, *rest: (length < self.max_events) & tf.reduce_any(rest[-1] == length),
            extend,
            start,
            tuple(tf.TensorShape(shape) for shape in shapes),
        )
        return chosen, count
