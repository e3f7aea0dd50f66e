"""The segment captioner of DaS's division module."""

import numpy as np
import tensorflow as tf

from dvc_tf.layers import Linear, LSTMCell, LSTMState, randomness
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.captioners.base import WordDecoder, gather_rows
from dvc_tf.models.options import Count, Rate


class ShowAndTell(WordDecoder):
    """Show and Tell (Vinyals et al., 2015): an LSTM reads one feature row, then writes a sentence.

    It captions an event from its middle row. In training the row is drawn from anywhere in the event, so each
    row learns the sentences of the events that cover it.

    Args:
        units: The width of the embedding and the LSTM.
        dropout: The share dropped from the projected row and from the LSTM's output.
    """

    reads_one_row = True

    def __init__(
        self, vocabulary_size: int, max_words: int, *, units: Count = 512, dropout: Rate = 0.5
    ) -> None:
        super().__init__(vocabulary_size, max_words, units, dropout)
        self.from_row = Linear(units)
        self.input_gates = Linear(4 * units)
        self.lstm = LSTMCell(units)

    def adapt(self, counts: np.ndarray) -> None:
        """The forget gates start open, since the row reaches a late word through the cell alone."""
        super().adapt(counts)
        self.input_gates.bias.assign(np.repeat([0.0, 2.0, 0.0, 0.0], self.units))

    def encode(self, video: Video, events: Events, training: bool = False) -> tf.Tensor:
        start, end = tf.unstack(events.segments, axis=2)
        place = randomness.uniform(tf.shape(start), events.count) if training else 0.5
        rows = events.pack(temporal.rows_at(start + place * (end - start), video))
        return self.drop(self.from_row(gather_rows(video.features, events, rows)), training)

    def begin(self, memory: tf.Tensor, carry: tuple[()], training: bool = False) -> LSTMState:
        return self.lstm.step(None, self.lstm.zero_state(tf.shape(memory)[0]), self.input_gates(memory))

    def embed(self, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.input_gates(self.embedding(tokens))

    def step(self, word: tf.Tensor, state: LSTMState, memory: tf.Tensor) -> tuple[tf.Tensor, LSTMState]:
        state = self.lstm.step(None, state, word)
        return state.hidden, state
