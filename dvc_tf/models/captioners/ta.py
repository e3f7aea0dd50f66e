"""The temporal-attention baseline of DaS."""

import tensorflow as tf

from dvc_tf.layers import VTFD, LSTMCell, LSTMState
from dvc_tf.layers.attention import Attendable
from dvc_tf.layers.fusion import Visual
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models.captioners.base import WordDecoder, sample_features
from dvc_tf.models.options import Count, Rate


class TemporalAttention(WordDecoder):
    """TA (Yao et al., 2015) as DaS implements it: its decoder alone, with no segment sentences.

    Args:
        units: The width of every layer.
        segments: N_m, the number of rows sampled from an event.
        dropout: The share dropped from the LSTM's output.
    """

    def __init__(
        self,
        vocabulary_size: int,
        max_words: int,
        *,
        units: Count = 512,
        segments: Count = 20,
        dropout: Rate = 0.2,
    ) -> None:
        super().__init__(vocabulary_size, max_words, units, dropout)
        self.segments = segments
        self.fusion = VTFD(units, textual=False)
        self.lstm = LSTMCell(units)

    def encode(self, video: Video, events: Events, training: bool = False) -> Visual:
        return self.fusion.prepare(sample_features(video, events, self.segments))

    def begin(self, memory: Attendable, carry: tuple[()], training: bool = False) -> LSTMState:
        return self.lstm.zero_state(tf.shape(memory.bias)[0])

    def embed(self, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.fusion.from_word(self.embedding(tokens))

    def step(self, word: tf.Tensor, state: LSTMState, memory: Attendable) -> tuple[tf.Tensor, LSTMState]:
        state = self.lstm.step(self.fusion.step(memory, word, state.hidden), state)
        return state.hidden, state
