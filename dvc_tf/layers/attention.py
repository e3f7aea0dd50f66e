"""Additive attention: equation 5 of DaS."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from dvc_tf.layers.linear import Composite, Shape
from dvc_tf.layers.recurrence import recomputed

MASKED = -1e9


class Attendable(NamedTuple):
    """What attention reads, projected once, ahead of the loop over words."""

    keys: tf.Tensor
    """[N, X, units]"""
    values: tf.Tensor
    """[N, X, C]"""
    bias: tf.Tensor
    """[N, X] float32: zero, or very negative on padding."""


def _scores(keys: tf.Tensor, query: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    """[1, N X]: w . tanh(key + query)."""
    hidden = tf.tanh(keys + tf.expand_dims(query, 1))
    return tf.matmul(vector, tf.reshape(hidden, [-1, vector.shape[1]]), transpose_b=True)


@keras.saving.register_keras_serializable("dvc_tf")
class AdditiveAttention(Composite):
    """f_att(X, h) = sum_i softmax_i(w . tanh(W x_i + b + U h)) x_i, equation 5 of DaS.

    Call it with `values` [N, X, C], `query` [N, H] and, optionally, `valid` [N, X], false on padding.
    It returns the context [N, C] and the weights [N, X]. In a loop, `prepare` once and `attend` at each step.

    Args:
        units: The width of the scoring MLP.

    Example:
        >>> context, weights = AdditiveAttention(8)(tf.ones([2, 5, 3]), tf.ones([2, 4]))
        >>> context.shape, weights.shape
        (TensorShape([2, 3]), TensorShape([2, 5]))
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.key = self.linear(units)
        self.query = self.linear(units, use_bias=False)
        self.score = self.add_weight(name="score", shape=(1, units), initializer="glorot_uniform")

    def build(self, values_shape: Shape, query_shape: Shape) -> None:
        self.key.build(values_shape)
        self.query.build(query_shape)

    def prepare(
        self, values: tf.Tensor, valid: tf.Tensor | None = None, keys: tf.Tensor | None = None
    ) -> Attendable:
        """`keys` stands in for `self.key(values)`, where that is cheaper to compute before a gather."""
        bias = tf.zeros(tf.shape(values)[:-1]) if valid is None else tf.where(valid, 0.0, MASKED)
        return Attendable(
            self.key(values) if keys is None else keys, tf.cast(values, self.compute_dtype), bias
        )

    def attend(self, memory: Attendable, query: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        dtype = memory.keys.dtype
        scores = recomputed(_scores, memory.keys, self.query(query), tf.cast(self.score, dtype))
        scores = tf.reshape(tf.cast(scores, tf.float32), tf.shape(memory.bias))
        weights = tf.cast(tf.nn.softmax(tf.add_n([scores, memory.bias])), dtype)
        return tf.squeeze(tf.matmul(tf.expand_dims(weights, 1), memory.values), 1), weights

    def call(
        self, values: tf.Tensor, query: tf.Tensor, valid: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        return self.attend(self.prepare(values, valid), query)
