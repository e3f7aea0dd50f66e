"""Time arithmetic: seconds to rows, overlap, order and non-maximum suppression."""

import tensorflow as tf

from dvc_tf.layers.structures import Events, Video

POSITION_CELLS = 100


def _per_video(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1] + [1] * (like.shape.rank - 1))


def rows_at(seconds: tf.Tensor, video: Video) -> tf.Tensor:
    """The row [B, ...] that holds each time [B, ...]: floor(T t / duration), clipped to the video."""
    rows = tf.cast(_per_video(video.num_rows, seconds), tf.float32)
    place = seconds * rows / _per_video(video.duration, seconds)
    # Clipped before the cast, which would overflow; and again after it, since NaN passes the first clip.
    return tf.maximum(tf.cast(tf.maximum(tf.minimum(place, rows - 1), 0.0), tf.int32), 0)


def row_mask(segments: tf.Tensor, video: Video) -> tf.Tensor:
    """[B, E, T]: each segment's rows, from its start row to its end row inclusive, so never none."""
    span = rows_at(segments, video)
    rows = tf.range(tf.shape(video.features)[1])
    return (rows >= span[..., :1]) & (rows <= tf.maximum(span[..., :1], span[..., 1:]))


def mean_rows(values: tf.Tensor, segments: tf.Tensor, video: Video) -> tf.Tensor:
    """[B, E, C]: the mean of `values` [B, T, C] over each segment's rows."""
    weights = tf.cast(row_mask(segments, video), values.dtype)
    return tf.matmul(weights / tf.reduce_sum(weights, -1, keepdims=True), values)


def sample_rows(segments: tf.Tensor, video: Video, count: int) -> tf.Tensor:
    """[B, E, count]: the rows at the centres of `count` equal parts of each segment. Rows may repeat."""
    fractions = (tf.range(count, dtype=tf.float32) + 0.5) / count
    return rows_at(segments[..., :1] + fractions * (segments[..., 1:] - segments[..., :1]), video)


def position_vector(segments: tf.Tensor, duration: tf.Tensor) -> tf.Tensor:
    """[B, E, 100]: ones over the cells of the video that each segment covers."""
    last = POSITION_CELLS - 1.0
    span = tf.minimum(tf.floor(last * (segments / duration[:, None, None])), last)
    cells = tf.range(POSITION_CELLS, dtype=tf.float32)
    return tf.cast((cells >= span[..., :1]) & (cells <= span[..., 1:]), tf.float32)


def tiou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """[..., M, N]: the temporal intersection over union of segments [..., M, 2] with [..., N, 2]."""
    start, end = first[..., :, None, 0], first[..., :, None, 1]
    other_start, other_end = second[..., None, :, 0], second[..., None, :, 1]
    shared = tf.maximum(tf.minimum(end, other_end) - tf.maximum(start, other_start), 0.0)
    return shared / tf.maximum(end - start + other_end - other_start - shared, 1e-8)


def keep(events: Events, wanted: tf.Tensor) -> Events:
    """Only the real events where `wanted` [B, E] holds, in their order."""
    wanted = wanted & events.mask
    order = tf.argsort(tf.cast(~wanted, tf.int32), stable=True)
    return events.take(order, tf.reduce_sum(tf.cast(wanted, tf.int32), 1))


def time_order(events: Events) -> tf.Tensor:
    """[B, E]: the indices that sort real events by (start, end), with padding last."""
    times = tf.where(events.mask[..., None], events.segments, float("inf"))
    by_end = tf.argsort(times[..., 1], stable=True)
    by_start = tf.argsort(tf.gather(times[..., 0], by_end, batch_dims=1), stable=True)
    return tf.gather(by_end, by_start, batch_dims=1)


def sort_by_time(events: Events) -> Events:
    return events.take(time_order(events), events.count)


def nms(events: Events, threshold: float | tf.Tensor, limit: int) -> Events:
    """The best `limit` events, best first, without any whose tIoU with a better one exceeds `threshold`."""
    positions = tf.range(tf.shape(events.scores)[1])

    def pick(step: tf.Tensor, alive: tf.Tensor, chosen: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, ...]:
        best = tf.argmax(tf.where(alive, events.scores, float("-inf")), 1, tf.int32)
        overlap = tiou(tf.gather(events.segments, best[:, None], batch_dims=1), events.segments)[:, 0]
        return (
            step + 1,
            alive & (overlap <= threshold) & (positions != best[:, None]),
            tf.where(tf.range(limit) == step, best[:, None], chosen),
            count + tf.cast(tf.reduce_any(alive, 1), tf.int32),
        )

    chosen = tf.zeros([tf.shape(events.scores)[0], limit], tf.int32)
    start = (tf.constant(0), events.mask, chosen, tf.zeros_like(events.count))
    shapes = tuple(tf.TensorShape(shape) for shape in ([], [None, None], [None, limit], [None]))
    _, _, chosen, count = tf.while_loop(
        lambda step, alive, *_: (step < limit) & tf.reduce_any(alive), pick, start, shapes
    )
    return events.take(chosen, count)
