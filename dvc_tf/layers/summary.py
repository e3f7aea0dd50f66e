"""The encoder-attention sub-net of DaS: equations 8 to 10.

Both layers read the encoder's `states` [N, S, C], where the words of M sentences follow each other without
gaps, and the sentences' `lengths` [N, M].
"""

from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers import randomness, shapes
from dvc_tf.layers.attention import AdditiveAttention, Attendable
from dvc_tf.layers.cells import AttentionLSTMCell, LSTMState
from dvc_tf.layers.linear import Composite, Shape
from dvc_tf.layers.recurrence import scan


def sentence_of_word(lengths: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """[N, size]: the sentence that each joined word belongs to; M on padding."""
    ends = tf.cumsum(lengths, 1)
    return tf.reduce_sum(tf.cast(ends[:, None, :] <= tf.range(size)[:, None], tf.int32), 2)


class _Summary(Composite):
    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention = AdditiveAttention(units, dtype=self.dtype_policy)

    def build(self, states_shape: Shape, lengths_shape: Shape, hidden_shape: Shape) -> None:
        self.attention.build(states_shape, hidden_shape)

    def prepare(
        self,
        states: tf.Tensor,
        lengths: tf.Tensor,
        training: bool | None = None,
        most: tf.Tensor | None = None,
    ) -> Attendable:
        """What the decoder attends to, with `self.attention.attend`. For XLA, `most` bounds the `lengths`."""
        raise NotImplementedError

    def by_sentence(self, weights: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """The decoder's attention weights, summed for each sentence: [N, M]."""
        return weights

    def call(
        self, states: tf.Tensor, lengths: tf.Tensor, hidden: tf.Tensor, training: bool | None = None
    ) -> tf.Tensor:
        return self.attention.attend(self.prepare(states, lengths, training), hidden)[0]


@keras.saving.register_keras_serializable("dvc_tf")
class SimpleAttention(_Summary):
    """F_t = f_att(H^f, h^d_{t-1}), equation 8 of DaS: the decoder attends to every word.

    Call it with `states` [N, S, C], `lengths` [N, M] and the decoder's `hidden` [N, H]; it returns [N, C].

    Args:
        units: The width of the attention.

    Example:
        >>> SimpleAttention(8)(tf.ones([1, 5, 3]), tf.constant([[2, 3]]), tf.ones([1, 4])).shape
        TensorShape([1, 3])
    """

    def prepare(
        self,
        states: tf.Tensor,
        lengths: tf.Tensor,
        training: bool | None = None,
        most: tf.Tensor | None = None,
    ) -> Attendable:
        return self.attention.prepare(
            states, tf.sequence_mask(tf.reduce_sum(lengths, 1), tf.shape(states)[1])
        )

    def by_sentence(self, weights: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        owner = tf.one_hot(sentence_of_word(lengths, tf.shape(weights)[1]), tf.shape(lengths)[1])
        return tf.matmul(weights[:, None], tf.cast(owner, weights.dtype))[:, 0]


@keras.saving.register_keras_serializable("dvc_tf")
class HierarchicalAttention(_Summary):
    """Equations 9 and 10 of DaS: an attention LSTM reads one sentence a step, and the decoder attends to it.

    Call it with `states` [N, S, C], `lengths` [N, M], each at least 1, and the decoder's `hidden` [N, H]; it
    returns [N, units].

    Args:
        units: The width of the LSTM and of both attentions.
        dropout: The share of the LSTM's outputs dropped in training.

    Example:
        >>> HierarchicalAttention(8)(tf.ones([1, 5, 3]), tf.constant([[2, 3]]), tf.ones([1, 4])).shape
        TensorShape([1, 8])
    """

    def __init__(self, units: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.dropout = dropout
        self.cell = AttentionLSTMCell(units, dtype=self.dtype_policy)

    def build(self, states_shape: Shape, lengths_shape: Shape, hidden_shape: Shape) -> None:
        self.cell.build(states_shape)
        self.attention.build((None, self.cell.output_size), hidden_shape)

    def prepare(
        self,
        states: tf.Tensor,
        lengths: tf.Tensor,
        training: bool | None = None,
        most: tf.Tensor | None = None,
    ) -> Attendable:
        place = tf.range(shapes.longest(lengths, tf.shape(states)[1] if most is None else most))
        indices = tf.minimum(
            tf.cumsum(lengths, 1, exclusive=True)[..., None] + place, tf.shape(states)[1] - 1
        )
        groups = self.cell.attention.prepare(
            tf.gather(states, indices, batch_dims=1),
            place < lengths[..., None],
            keys=tf.gather(self.cell.attention.key(states), indices, batch_dims=1),
        )

        def step(group: Attendable, state: LSTMState) -> tuple[tf.Tensor, LSTMState]:
            state = self.cell.step(group, state)
            return state.hidden, state

        sentences, _ = scan(step, groups, self.cell.lstm.zero_state(tf.shape(states)[0]))
        return self.attention.prepare(randomness.dropout(sentences, self.dropout, training))
