"""Events without training: the stretches between change points of the features."""

from typing import Annotated

import tensorflow as tf
from pydantic import Field

from dvc_tf.layers.structures import Events, Video
from dvc_tf.models.options import Share, Weight
from dvc_tf.models.proposals.base import Proposer, best_first

MAX_CELLS = 1024
"""More rows than this are averaged into cells first, which bounds time and memory."""


class ChangePoints(Proposer):
    """Kernel temporal segmentation with a fixed price for each cut. It has no weights.

    Rows are centred on the video's mean, and outliers are pulled in to the usual distance from it. Dynamic
    programming then finds the partition with the least scatter inside its parts, price included. The price
    is relative to the video's own scatter, so it needs no knowledge of the encoder. The events cover the
    video and do not overlap. An event's score is the scatter that it explains, relative to the best event's.

    The defaults were chosen on CaptainCook4D's training split. On its validation split they give an F1 of
    34.3 against 27.6 for equal parts, but on UCA's 32 rows a video they lose, with 20.4 against 30.1
    (`python -m benchmarks.pretrained proposals`). With labels, train a proposer or choose the penalties.

    Args:
        penalty: The share of the video's scatter that a cut must explain. Less gives more events.
        noise_penalty: A cut must also explain this many times the usual scatter between neighbouring rows,
            so that a video in which nothing changes stays whole.
        min_seconds: No event is shorter, unless the video is.
        max_events: No event is shorter than the video divided by this.
    """

    def __init__(
        self,
        penalty: Share = 0.01,
        noise_penalty: Weight = 1.5,
        min_seconds: Weight = 1.0,
        max_events: Annotated[int, Field(ge=1, le=MAX_CELLS)] = 50,
    ) -> None:
        super().__init__()
        self.cut_penalty = penalty  # `penalty` is a method of every part.
        self.noise_penalty = noise_penalty
        self.min_seconds = min_seconds
        self.max_events = max_events

    def propose(self, video: Video) -> Events:
        limit = self.max_events
        segments, scores, count = tf.map_fn(
            lambda one: self._segment(one[0][: one[1]], one[2]),
            (video.features, video.num_rows, video.duration),
            fn_output_signature=(
                tf.TensorSpec([limit, 2]),
                tf.TensorSpec([limit]),
                tf.TensorSpec([], tf.int32),
            ),
        )
        return best_first(Events(segments, scores, count), limit)

    def _segment(self, rows: tf.Tensor, duration: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """One video's segments [E, 2], scores [E] and their count, from its rows [T, D]."""
        num_rows = tf.shape(rows, tf.int64)[0]
        cells = tf.minimum(num_rows, MAX_CELLS)
        vectors = tf.math.unsorted_segment_mean(
            tf.cast(rows, tf.float64), tf.range(num_rows) * cells // num_rows, cells
        )
        vectors -= tf.reduce_mean(vectors, 0)
        lengths = tf.reduce_sum(tf.square(vectors), 1, keepdims=True)
        vectors *= tf.math.rsqrt(tf.maximum(lengths, tf.reduce_mean(lengths)) + 1e-60)
        vectors -= tf.reduce_mean(vectors, 0)

        steps = tf.reduce_sum(tf.square(vectors[1:] - vectors[:-1]), 1) / 2
        noise = tf.sort(tf.pad(steps, [[1, 0]]))[cells // 2]
        # With few channels, some cut of pure noise explains much by chance.
        chance = 4 * tf.math.log(tf.cast(cells, tf.float64)) / tf.cast(tf.shape(rows)[1], tf.float64)
        scatter = tf.reduce_sum(tf.square(vectors))
        price = tf.maximum(self.cut_penalty * scatter, (self.noise_penalty + chance) * noise)

        # gains[stop, first] = |sum of the cells from first to stop|^2 / their number: the scatter explained.
        sums = tf.pad(tf.cumsum(vectors), [[1, 0], [0, 0]])
        squares = tf.reduce_sum(tf.square(sums), 1)
        places = tf.range(tf.cast(cells + 1, tf.float64))
        gains = squares[:, None] + squares - 2 * tf.matmul(sums, sums, transpose_b=True)
        gains = tf.maximum(gains, 0.0) / tf.maximum(places[:, None] - places, 1.0)

        share = tf.minimum(self.min_seconds / duration, 1.0)
        shortest = tf.cast(tf.math.ceil(share * tf.cast(cells, tf.float32) - 1e-3), tf.int32)
        shortest = tf.maximum(shortest, (tf.cast(cells, tf.int32) - 1) // self.max_events + 1)
        cuts = _best_cuts(gains - price - 1e-9, shortest, self.max_events)

        explained = tf.gather_nd(gains, tf.stack([cuts[1:], cuts[:-1]], 1)) + 1e-6
        scores = tf.cast(explained / tf.reduce_max(explained), tf.float32)
        first_rows = (tf.cast(cuts, tf.int64) * num_rows + cells - 1) // cells
        times = tf.cast(first_rows / num_rows, tf.float32) * duration
        count = tf.size(scores)
        padding = [0, self.max_events - count]
        return (
            tf.pad(tf.stack([times[:-1], times[1:]], 1), [padding, [0, 0]]),
            tf.pad(scores, [padding]),
            count,
        )


def _best_cuts(profits: tf.Tensor, shortest: tf.Tensor, limit: int) -> tf.Tensor:
    """The rising edges, from 0 to the end, of the partition with the greatest sum of profits[stop, first]."""
    size = tf.shape(profits)[0]
    places = tf.range(size)

    def extend(stop: tf.Tensor, best: tf.Tensor, previous: tf.Tensor) -> tuple[tf.Tensor, ...]:
        totals = (best + profits[stop])[: stop - shortest + 1]
        first = tf.clip_by_value(tf.argmax(totals, output_type=tf.int32), 0, stop - shortest)
        here = places == stop
        return stop + 1, tf.where(here, totals[first], best), tf.where(here, first, previous)

    nothing = tf.math.log(tf.cast(places == 0, tf.float64))
    vector = tf.TensorShape([None])
    _, _, previous = tf.while_loop(
        lambda stop, *_: stop < size,
        extend,
        (shortest, nothing, tf.zeros_like(places)),
        (tf.TensorShape([]), vector, vector),
    )
    [cuts] = tf.while_loop(
        lambda cuts: cuts[0] > 0,
        lambda cuts: [tf.concat([[previous[cuts[0]]], cuts], 0)],
        [places[-1:]],
        [vector],
        maximum_iterations=limit,
    )
    return cuts
