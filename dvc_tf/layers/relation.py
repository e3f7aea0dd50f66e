"""The temporal-semantic relation module (TSRM) of Wang, Zheng and Yu (2020)."""

from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers.attention import MASKED
from dvc_tf.layers.linear import Composite, Shape
from dvc_tf.layers.shapes import Packing

SHORTEST_EVENT = 0.1


@keras.saving.register_keras_serializable("dvc_tf")
class TSRM(Composite):
    """Attention among a video's events, scored by their meaning plus their relative place and length.

    Call it with the events' `features` [B, E, C], their `segments` [B, E, 2] in seconds and, optionally,
    `valid` [B, E], which is false on padding. It returns the relational features [B, E, units].

    Args:
        units: The output width, a multiple of 4 and of `heads`.
        heads: The number of attention heads.

    Example:
        >>> TSRM(8, heads=2)(tf.ones([1, 2, 3]), tf.constant([[[0.0, 4.0], [3.0, 9.5]]])).shape
        TensorShape([1, 2, 8])
    """

    def __init__(self, units: int, heads: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if units % heads or units % 4:
            raise ValueError(f"units ({units}) must be a multiple of 4 and of heads ({heads})")
        self.units, self.heads = units, heads
        self.autocast = False  # Seconds need more than 16 bits.
        # A bias on the keys or on the temporal score would cancel in the softmax.
        self.query, self.key, self.value = self.linear(units), self.linear(units, False), self.linear(units)
        self.temporal_hidden, self.temporal_score = self.linear(units), self.linear(heads, False)

    def build(self, features_shape: Shape, segments_shape: Shape = (), valid_shape: Shape = ()) -> None:
        for layer in (self.query, self.key, self.value):
            layer.build(features_shape)
        for layer in (self.temporal_hidden, self.temporal_score):
            layer.build((None, self.units))

    def _split_heads(self, values: tf.Tensor) -> tf.Tensor:
        shape = [tf.shape(values)[0], tf.shape(values)[1], self.heads, self.units // self.heads]
        return tf.transpose(tf.reshape(values, shape), [0, 2, 1, 3])

    def _temporal(self, segments: tf.Tensor, pairs: tf.Tensor) -> tf.Tensor:
        """[B, heads, E, E], computed for the real `pairs` [B, E, E] alone."""
        centre = tf.reduce_mean(segments, -1)
        length = tf.maximum(segments[..., 1] - segments[..., 0], SHORTEST_EVENT)
        distance = (centre[:, :, None] - centre[:, None, :]) / length[:, :, None]
        ratio = tf.math.log(length[:, None, :] / length[:, :, None])
        real, count = Packing(pairs), self.units // 4
        rates = 100 / 10000 ** (tf.range(count, dtype=tf.float32) / count)
        a, b = (real.pack(scalar)[:, None] * rates for scalar in (distance, ratio))
        encoding = tf.concat([tf.sin(a), tf.cos(a), tf.sin(b), tf.cos(b)], 1)
        scores = self.temporal_score(tf.tanh(self.temporal_hidden(encoding)))
        return tf.transpose(real.unpack(scores), [0, 3, 1, 2])

    def call(self, features: tf.Tensor, segments: tf.Tensor, valid: tf.Tensor | None = None) -> tf.Tensor:
        if valid is None:
            valid = tf.ones(tf.shape(features)[:2], tf.bool)
        query, key, value = (
            self._split_heads(layer(features)) for layer in (self.query, self.key, self.value)
        )
        semantic = tf.matmul(query, key, transpose_b=True) / (self.units // self.heads) ** 0.5
        scores = semantic + self._temporal(
            tf.cast(segments, tf.float32), valid[:, :, None] & valid[:, None, :]
        )
        weights = tf.nn.softmax(tf.cast(scores, tf.float32) + tf.where(valid, 0.0, MASKED)[:, None, None, :])
        related = tf.transpose(tf.matmul(tf.cast(weights, value.dtype), value), [0, 2, 1, 3])
        return tf.reshape(related, [tf.shape(features)[0], tf.shape(features)[1], self.units])
