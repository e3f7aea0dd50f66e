"""The small layers that proposers and selectors are built from.

They hold no random state and use no device-specific op, so an export runs on any server.
"""

from collections.abc import Callable

import keras
import tensorflow as tf

from dvc_tf.layers import Linear, recurrence

State = tuple[tf.Tensor, ...]


class Affine(Linear):
    """A `Linear` with an optional ReLU. It stays float32 whatever the recipe's precision.

    Keras's Dense is slower: on inputs of rank 3 and more, its gradient first builds a kernel for each video.
    """

    def __init__(self, units: int, relu: bool = False, bias: bool = True) -> None:
        super().__init__(units, bias)
        self.relu = relu

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        with recurrence.precision("float32"):
            outputs = super().call(inputs)
        return tf.nn.relu(outputs) if self.relu else outputs


class TimeConvolution(keras.layers.Layer):
    """[B, T, C] to [B, T, units]: a convolution of width 3 over time, with zero padding and a ReLU."""

    def __init__(self, units: int, dilation: int = 1) -> None:
        super().__init__()
        self.dilation = dilation
        self.affine = Affine(units, relu=True)

    def build(self, shape: tuple[int | None, ...]) -> None:
        self.affine.build((None, None, 3 * tf.TensorShape(shape)[-1]))

    def call(self, values: tf.Tensor) -> tf.Tensor:
        reach = self.dilation
        padded = tf.pad(values, [[0, 0], [reach, reach], [0, 0]])
        return self.affine(tf.concat([padded[:, : -2 * reach], values, padded[:, 2 * reach :]], -1))


class Recurrence(keras.layers.Layer):
    """[B, T, C] to the hidden states [B, T, units]. All inputs are projected at once, before the loop."""

    gates: int
    state_parts: int
    advance: Callable[[tf.Tensor, tf.Tensor, State], State]

    def __init__(self, units: int, bias: bool = True) -> None:
        super().__init__()
        self.units = units
        self.project = Affine(self.gates * units, bias=bias)

    def build(self, shape: tuple[int | None, ...]) -> None:
        self.project.build((None, None, shape[-1]))
        self.kernel = self.add_weight(
            shape=(self.units, self.gates * self.units), initializer="orthogonal", name="kernel"
        )

    def step(self, values: tf.Tensor, state: State) -> State:
        """The state after one more input [B, C]. Its first part is the hidden state."""
        return self.advance(self.project(values), tf.matmul(state[0], self.kernel), state)

    def call(self, values: tf.Tensor, start: tf.Tensor | None = None) -> tf.Tensor:
        """Every part of the state begins as `start` [B, units], or as zeros."""
        if start is None:
            start = tf.zeros([tf.shape(values)[0], self.units])
        kernel = tf.convert_to_tensor(self.kernel)

        def step(given: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
            state = self.advance(given, tf.matmul(state[0], kernel), state)
            return state[0], state

        first = (tf.ensure_shape(start, [None, self.units]),) * self.state_parts
        return recurrence.scan(step, self.project(values), first)[0]


class LSTM(Recurrence):
    """The state is (hidden, cell). The forget gate starts open, by a constant bias of 1."""

    gates, state_parts = 4, 2

    @staticmethod
    def advance(given: tf.Tensor, recurrent: tf.Tensor, state: State) -> State:
        write, forget, content, read = tf.split(given + recurrent, 4, 1)
        cell = tf.sigmoid(forget + 1.0) * state[1] + tf.sigmoid(write) * tf.tanh(content)
        return tf.sigmoid(read) * tf.tanh(cell), cell


class GRU(Recurrence):
    """The state is (hidden,). The reset gate acts after the recurrent product."""

    gates, state_parts = 3, 1

    @staticmethod
    def advance(given: tf.Tensor, recurrent: tf.Tensor, state: State) -> State:
        update, reset, content = tf.split(given, 3, 1)
        old_update, old_reset, old_content = tf.split(recurrent, 3, 1)
        content = tf.tanh(content + tf.sigmoid(reset + old_reset) * old_content)
        return (content + tf.sigmoid(update + old_update) * (state[0] - content),)
