"""An input for proposers on small sets, where content alone teaches them the training videos by heart."""

import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Video
from dvc_tf.models.proposals.base import real_features

DISTANCES = (1, 2, 3, 4, 6, 8)
"""In rows. Each gives two signals: one looks ahead and one back."""
SIGNALS = 2 * len(DISTANCES)
CONTENT_DROPOUT = 0.5


def content_and_changes(video: Video, training: bool | None) -> tuple[tf.Tensor, tf.Tensor]:
    """The features [B, T, D], weakened; and each row's cosines [B, T, SIGNALS] with its neighbours.

    The cosines are taken without the video's mean, and are 0 beyond its ends. Unlike `SpanMap`'s, which
    compare a fixed number of bins, their cost is linear in T.
    """
    rows, real = real_features(video), tf.cast(video.mask[..., None], tf.float32)
    centred = (rows - tf.reduce_sum(rows, 1, True) / tf.reduce_sum(real, 1, True)) * real
    # The constant keeps rounding errors in a still video from looking like change.
    unit = centred * tf.math.rsqrt(tf.reduce_sum(tf.square(centred), -1, True) + 1e-2 * rows.shape[-1])
    cosines = []
    for distance in DISTANCES:
        ahead = tf.reduce_sum(unit * tf.pad(unit, [[0, 0], [0, distance], [0, 0]])[:, distance:], -1)
        cosines += [ahead, tf.pad(ahead, [[0, 0], [distance, 0]])[:, :-distance]]
    channels = randomness.dropout(tf.ones_like(rows[:, :1]), CONTENT_DROPOUT, training)
    content = randomness.dropout(rows * (channels / 4), CONTENT_DROPOUT, training, video.num_rows)
    return content, 2 * tf.stack(cosines, -1)
