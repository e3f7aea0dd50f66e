"""The affine layer and the word embedding that the other layers are made of."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers import recurrence, shapes

Shape = Sequence[Any]


def take(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """`tf.gather` on axis 0, with a dense gradient: loops and all-reduce handle sparse ones badly."""
    return tf.gather(tf.convert_to_tensor(values)[None], indices, axis=1)[0]


def distinct(tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct ones among `tokens` [...], and each token's place [...] among them. XLA keeps them all."""
    flat = tf.reshape(tokens, [-1])
    values, places = (flat, tf.range(tf.size(flat))) if shapes.fixed() else tf.unique(flat)
    return values, tf.ensure_shape(tf.reshape(places, tf.shape(tokens)), tokens.shape)


class Composite(keras.layers.Layer):
    """A layer made of others. If it is used by its methods alone, each part builds at its first use."""

    def linear(self, units: int, use_bias: bool = True) -> "Linear":
        return Linear(units, use_bias, dtype=self.dtype_policy)

    def build_from_config(self, config: dict[str, Any]) -> None:
        if any(config.values()):  # Older files hold no shapes.
            super().build_from_config(config)


@keras.saving.register_keras_serializable("dvc_tf")
class Linear(keras.layers.Layer):
    """[..., C] to [..., units]. Unlike `Dense`, it takes part in the fast recurrence.

    Args:
        units: The output width.
        use_bias: Whether to add a bias, which starts at zero.
        spread: If given, weights start uniform in +-spread; otherwise Glorot uniform.

    Example:
        >>> Linear(8)(tf.ones([2, 5, 3])).shape
        TensorShape([2, 5, 8])
    """

    def __init__(self, units: int, use_bias: bool = True, spread: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.use_bias, self.spread = units, use_bias, spread

    def build(self, input_shape: Shape) -> None:
        if self.built:
            return
        start = (
            keras.initializers.RandomUniform(-self.spread, self.spread) if self.spread else "glorot_uniform"
        )
        self.kernel = self.add_weight(name="kernel", shape=(input_shape[-1], self.units), initializer=start)
        if self.use_bias:
            self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        flat = inputs if inputs.shape.rank == 2 else tf.reshape(inputs, [-1, self.kernel.shape[0]])
        outputs = recurrence.matmul(flat, self.kernel)
        if self.use_bias:
            outputs = tf.nn.bias_add(outputs, self.bias)
        if inputs.shape.rank == 2:
            return outputs
        outputs = tf.reshape(outputs, tf.concat([tf.shape(inputs)[:-1], [self.units]], 0))
        return tf.ensure_shape(outputs, [*inputs.shape[:-1], self.units])


@keras.saving.register_keras_serializable("dvc_tf")
class WordEmbedding(keras.layers.Layer):
    """Token ids [...] to vectors [..., units], which start uniform in +-1.

    Example:
        >>> WordEmbedding(100, 8)(tf.constant([[4, 7, 2]])).shape
        TensorShape([1, 3, 8])
    """

    def __init__(self, vocabulary_size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.units = vocabulary_size, units

    def build(self, input_shape: Shape) -> None:
        start = keras.initializers.RandomUniform(-1.0, 1.0)
        self.table = self.add_weight(
            name="table", shape=(self.vocabulary_size, self.units), initializer=start
        )

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return take(self.table, tokens)
