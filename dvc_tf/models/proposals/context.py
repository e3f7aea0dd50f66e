"""The past and future context of each row, which Bi-SST and the Bi-AFCG captioner share."""

import keras
import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Video
from dvc_tf.models.proposals.base import real_features
from dvc_tf.models.proposals.blocks import LSTM
from dvc_tf.models.proposals.changes import SIGNALS, content_and_changes


class BidirectionalContext(keras.layers.Layer):
    """Two LSTMs that read a video in opposite directions (Wang et al., CVPR 2018).

    A call returns (forward, backward), each [B, T, units], in the video's own time order and zero on
    padding. At row t, forward has read rows 0..t, and backward the rows from the last real one down to t.
    `dropout` is the share dropped from the inputs and the outputs while training. With `changes`, both
    read `content_and_changes` in place of the features.
    """

    def __init__(self, units: int, dropout: float, changes: bool = False) -> None:
        super().__init__()
        self.units = units
        self.dropout, self.changes = dropout, changes
        self.forward = LSTM(units)
        self.backward = LSTM(units)

    def build(self, video_shape: Video) -> None:
        width = tf.TensorShape(video_shape[0])[-1]
        if self.changes:
            width += SIGNALS
        self.forward.build((None, None, width))
        self.backward.build((None, None, width))

    def call(self, video: Video, training: bool | None = False) -> tuple[tf.Tensor, tf.Tensor]:
        def drop(values: tf.Tensor) -> tf.Tensor:
            return randomness.dropout(values, self.dropout, training, video.num_rows)

        def reverse(values: tf.Tensor) -> tf.Tensor:
            return tf.reverse_sequence(values, video.num_rows, seq_axis=1)

        rows = drop(
            tf.concat(content_and_changes(video, training), -1) if self.changes else real_features(video)
        )
        real = tf.cast(video.mask[..., None], tf.float32)
        return drop(self.forward(rows)) * real, drop(reverse(self.backward(reverse(rows)))) * real
