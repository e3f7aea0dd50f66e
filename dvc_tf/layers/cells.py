"""The LSTM cells of DaS: equations 2 to 4."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from dvc_tf.layers import recurrence
from dvc_tf.layers.attention import AdditiveAttention, Attendable
from dvc_tf.layers.linear import Composite, Linear, Shape


class LSTMState(NamedTuple):
    hidden: tf.Tensor
    cell: tf.Tensor


@keras.saving.register_keras_serializable("dvc_tf")
class LSTMCell(Composite):
    """Equations 2 and 3 of DaS: (i, f, o, g) = U [z; h], c = f c + i g, h = o tanh(c).

    Call it with `inputs` [N, C] and `states` (h, c), each [N, units]; it returns h and the new states.
    It works inside `keras.layers.RNN`.

    Args:
        units: The width of the states.
        use_bias: Whether the gates have a bias. The paper's equation has none.

    Example:
        >>> keras.layers.RNN(LSTMCell(8))(tf.ones([2, 5, 3])).shape
        TensorShape([2, 8])
    """

    def __init__(self, units: int, use_bias: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = self.output_size = units
        self.state_size = [units, units]
        self.gates = self.linear(4 * units, use_bias)

    def build(self, inputs_shape: Shape) -> None:
        self.gates.build((None, inputs_shape[-1] + self.units))

    def zero_state(self, batch: tf.Tensor) -> LSTMState:
        return LSTMState(*(tf.zeros([batch, self.units], self.compute_dtype) for _ in range(2)))

    def step(
        self, inputs: tf.Tensor | None, state: LSTMState, projected: tf.Tensor | None = None
    ) -> LSTMState:
        """`projected` [N, 4 units] is a part of the input that was multiplied ahead of the loop."""
        gates = self.gates(state.hidden if inputs is None else tf.concat([inputs, state.hidden], 1))
        return self._update(gates if projected is None else tf.add_n([gates, projected]), state)

    def step_after(self, layer: Linear) -> Callable[[tf.Tensor, LSTMState], LSTMState]:
        """`step(layer(x), state)` with one product in place of two: (x W + b) U = x (W U) + b U."""
        of_input, of_hidden = tf.split(self.gates.kernel, [layer.units, self.units])
        own = recurrence.matmul(tf.concat([layer.kernel, tf.expand_dims(layer.bias, 0)], 0), of_input)
        kernel, bias = tf.concat([own[:-1], of_hidden], 0), own[-1]
        if self.gates.use_bias:
            bias += self.gates.bias

        def step(inputs: tf.Tensor, state: LSTMState) -> LSTMState:
            gates = recurrence.matmul(tf.concat([inputs, state.hidden], 1), kernel)
            return self._update(tf.nn.bias_add(gates, bias), state)

        return step

    def _update(self, gates: tf.Tensor, state: LSTMState) -> LSTMState:
        i, f, o, g = tf.split(gates, 4, 1)
        cell = tf.add_n([tf.sigmoid(f) * state.cell, tf.sigmoid(i) * tf.tanh(g)])
        return LSTMState(tf.sigmoid(o) * tf.tanh(cell), cell)

    def call(self, inputs: tf.Tensor, states: Sequence[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        state = self.step(inputs, LSTMState(*states))
        return state.hidden, list(state)


@keras.saving.register_keras_serializable("dvc_tf")
class AttentionLSTMCell(Composite):
    """h_t = LSTMCell(f_att(X, h_{t-1}), h_{t-1}), equation 4 of DaS.

    Call it with `values` [N, X, C], `states` (h, c) and, optionally, `valid` [N, X]; it returns h and the
    new states. Inside `keras.layers.RNN` it reads [N, T, X, C], and attends to one set of values a step.

    Args:
        units: The width of the states and of the attention.

    Example:
        >>> keras.layers.RNN(AttentionLSTMCell(8))(tf.ones([2, 5, 4, 3])).shape
        TensorShape([2, 8])
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_size, self.state_size = units, [units, units]
        self.attention = AdditiveAttention(units, dtype=self.dtype_policy)
        self.lstm = LSTMCell(units, dtype=self.dtype_policy)

    def build(self, values_shape: Shape) -> None:
        self.attention.build(values_shape, (None, self.output_size))
        self.lstm.build(values_shape)

    def step(self, memory: Attendable, state: LSTMState) -> LSTMState:
        context, _ = self.attention.attend(memory, state.hidden)
        return self.lstm.step(context, state)

    def call(
        self, values: tf.Tensor, states: Sequence[tf.Tensor], valid: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        state = self.step(self.attention.prepare(values, valid), LSTMState(*states))
        return state.hidden, list(state)
