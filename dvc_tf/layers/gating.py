"""The cross-modal gate (CMG) of Wang, Zheng and Yu (2020)."""

from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.linear import Composite, Shape


@keras.saving.register_keras_serializable("dvc_tf")
class CrossModalGate(Composite):
    """Weighs an event's visual vector against the previous sentence, for the sentence RNN's input.

    With w = tanh(FC(visual)), u = tanh(FC(linguistic)) and g = sigmoid(FC([hidden; u; w])), it returns
    [g * w; (1 - g) * u], of shape [N, 2 units]. `hidden` is the sentence RNN's last state.

    Args:
        units: The width of u, w and g.
        dropout: The share of the gate's input dropped in training.

    Example:
        >>> CrossModalGate(8)(tf.ones([2, 3]), tf.ones([2, 6]), tf.ones([2, 4])).shape
        TensorShape([2, 16])
    """

    def __init__(self, units: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout
        self.from_visual, self.from_linguistic, self.gate = (self.linear(units) for _ in range(3))

    def build(self, visual_shape: Shape, linguistic_shape: Shape, hidden_shape: Shape) -> None:
        self.from_visual.build(visual_shape)
        self.from_linguistic.build(linguistic_shape)
        self.gate.build((None, hidden_shape[-1] + 2 * self.gate.units))

    def call(
        self, visual: tf.Tensor, linguistic: tf.Tensor, hidden: tf.Tensor, training: bool | None = None
    ) -> tf.Tensor:
        w, u = tf.tanh(self.from_visual(visual)), tf.tanh(self.from_linguistic(linguistic))
        g = tf.sigmoid(self.gate(randomness.dropout(tf.concat([hidden, u, w], 1), self.dropout, training)))
        return tf.concat([g * w, (1 - g) * u], 1)
