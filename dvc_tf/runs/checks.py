"""Checks each row of a request in the graph. A bad row is flagged and made harmless, and never raises."""

import tensorflow as tf

from dvc_tf.layers.structures import Events, Video
from dvc_tf.serving import protocol

LARGEST_FEATURE = 1e15
"""Above this, squares overflow float32."""
SHORTEST, LONGEST = 1e-6, 1e8


def flag(status: tf.Tensor, faulty: tf.Tensor, code: int) -> tf.Tensor:
    """A row keeps its first fault."""
    return tf.where((status == protocol.GOOD) & faulty, code, status)


def check_video(video: Video, status: tf.Tensor, max_rows: int | None) -> tuple[Video, tf.Tensor]:
    """The video with zero padding and with a blank row in place of each bad one, and the new status [B]."""
    size = tf.shape(video.features)[1]
    most = size if max_rows is None else tf.minimum(size, max_rows)
    status = flag(status, (video.num_rows < 1) | (video.num_rows > most), protocol.BAD_NUM_ROWS)
    status = flag(
        status, ~((video.duration >= SHORTEST) & (video.duration <= LONGEST)), protocol.BAD_DURATION
    )
    num_rows = tf.where(status == protocol.GOOD, video.num_rows, 0)
    longest = tf.maximum(tf.reduce_max(num_rows), 1)
    features = tf.pad(video.features[:, :longest], [[0, 0], [0, tf.maximum(longest - size, 0)], [0, 0]])
    real = tf.sequence_mask(num_rows, longest)
    finite = tf.reduce_all(tf.abs(features) <= LARGEST_FEATURE, 2)
    status = flag(status, tf.reduce_any(real & ~finite, 1), protocol.NON_FINITE_FEATURES)
    good = status == protocol.GOOD
    features = tf.where((real & good[:, None])[..., None], features, 0.0)
    features = tf.ensure_shape(features, [None, None, video.features.shape[-1]])
    return Video(features, tf.where(good, num_rows, 1), tf.where(good, video.duration, 1.0)), status


def check_events(
    events: Events, video: Video, status: tf.Tensor, most: int | None
) -> tuple[Events, tf.Tensor]:
    """The events with zero padding and with one harmless event for each bad row, and the new status [B]."""
    size = tf.shape(events.segments)[1]
    start, end = events.segments[..., 0], events.segments[..., 1]
    spans = (start >= 0) & (start <= end) & (start <= video.duration[:, None]) & (end <= LONGEST)
    faulty = (events.count < 1) | (events.count > (size if most is None else tf.minimum(size, most)))
    status = flag(status, faulty | tf.reduce_any(events.mask & ~spans, 1), protocol.BAD_SEGMENTS)
    good = status == protocol.GOOD
    real, count = events.mask & good[:, None], tf.where(good, events.count, 1)
    longest = tf.maximum(tf.reduce_max(count), 1)
    segments = tf.pad(tf.where(real[..., None], events.segments, 0.0), [[0, 0], [0, 1], [0, 0]])[:, :longest]
    scores = tf.pad(tf.where(real, events.scores, 0.0), [[0, 0], [0, 1]])[:, :longest]
    return Events(tf.ensure_shape(segments, [None, None, 2]), scores, count), status
