"""The discriminative loss of Review Networks (Yang et al., 2016), L_d in equation 14 of DaS."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers import shapes
from dvc_tf.layers.linear import Shape


def _each(function: Callable[[tf.Tensor], Any], size: tf.Tensor, signature: Any) -> Any:
    return tf.map_fn(function, tf.range(size), fn_output_signature=signature, parallel_iterations=1)


def best_scores(states: tf.Tensor, lengths: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    """[N, V]: max over s < length of states[n, s] . table[v].

    One example at a time, so that the [N, S, V] scores never exist. Only a word's best state gets a gradient,
    so the backward pass is a gather and a scatter in place of two large products. XLA gets the
    plain form, which suits a GPU.
    """
    if shapes.fixed():
        real = tf.sequence_mask(lengths, tf.shape(states)[1])[..., None]
        return tf.reduce_max(tf.where(real, tf.einsum("nsc,vc->nsv", states, table), float("-inf")), 1)
    vocabulary = table.shape[0]

    @tf.custom_gradient
    def maximum(states: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        batch, size = tf.shape(states)[0], tf.shape(states)[1]

        def forward(n: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scores = tf.matmul(table, states[n, : lengths[n]], transpose_b=True)
            best = tf.argmax(scores, 1, tf.int32)
            return tf.gather(tf.reshape(scores, [-1]), tf.range(vocabulary) * lengths[n] + best), best

        specs = tf.TensorSpec([vocabulary]), tf.TensorSpec([vocabulary], tf.int32)
        values, best = _each(forward, batch, specs)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = tf.reshape(tf.transpose(best) + tf.range(batch) * size, [-1])
            chosen = tf.raw_ops.SparseTensorToCSRSparseMatrix(  # [V, N S], with its entries in order.
                indices=tf.cast(tf.stack([tf.range(vocabulary * batch) // batch, rows], 1), tf.int64),
                values=tf.reshape(tf.transpose(upstream), [-1]),
                dense_shape=tf.cast([vocabulary, batch * size], tf.int64),
            )
            by_state = tf.raw_ops.SparseMatrixTranspose(input=chosen, type=tf.float32)
            of_states = tf.raw_ops.SparseMatrixMatMul(a=by_state, b=table)
            of_table = tf.raw_ops.SparseMatrixMatMul(a=chosen, b=tf.reshape(states, [-1, states.shape[-1]]))
            return tf.reshape(of_states, tf.shape(states)), tf.ensure_shape(of_table, table.shape)

        return values, gradient

    return maximum(states, table)


@keras.saving.register_keras_serializable("dvc_tf")
class DiscriminativeLoss(keras.layers.Layer):
    """(1 / V) sum over j in W, i not in W of max(0, 1 - (s_j - s_i)), where W is the caption's set of words.

    s is each word's best score over the encoder's states. Call it with `states` [N, S, C], their `lengths`
    [N] and the caption's `tokens` [N, L]; it returns the loss [N], in float32 under any dtype policy.

    Args:
        vocabulary_size: V.
        markers: Ids below this are not words, and never count as present.

    Example:
        >>> DiscriminativeLoss(9)(tf.ones([1, 5, 3]), tf.constant([5]), tf.constant([[4, 7, 2]])).shape
        TensorShape([1])
    """

    def __init__(self, vocabulary_size: int, markers: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.markers = vocabulary_size, markers

    def build(self, states_shape: Shape) -> None:
        weight = functools.partial(self.add_weight, dtype="float32", autocast=False)
        self.table = weight(name="table", shape=(self.vocabulary_size, states_shape[-1]))
        self.bias = weight(name="bias", shape=(self.vocabulary_size,), initializer="zeros")

    def call(self, states: tf.Tensor, lengths: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        scores = (
            best_scores(tf.cast(states, tf.float32), lengths, tf.convert_to_tensor(self.table)) + self.bias
        )
        place = tf.range(tf.shape(tokens)[1])
        repeated = tf.reduce_any((tokens[:, :, None] == tokens[:, None, :]) & (place[:, None] > place), 2)
        present = tf.cast((tokens >= self.markers) & ~repeated, tf.float32)
        slots = tokens + tf.range(tf.shape(tokens)[0])[:, None] * self.vocabulary_size
        absent = 1 - tf.reshape(
            tf.math.unsorted_segment_sum(present, slots, tf.size(scores)), tf.shape(scores)
        )
        margins = tf.nn.relu(scores[:, None] + (1 - tf.gather(scores, tokens, batch_dims=1))[..., None])
        per_word = tf.matmul(present[:, None], margins)[:, 0]
        return tf.reduce_sum(per_word * tf.stop_gradient(absent), 1) / self.vocabulary_size
