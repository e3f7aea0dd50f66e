"""Models as a user would write them, with Keras's own layers among ours."""

import keras
import tensorflow as tf

from dvc_tf import layers
from dvc_tf.training import Captioner, Events, Proposer, Selector, sample_features


class MyCaptioner(Captioner):
    def __init__(self, vocabulary_size, max_words, units=8, rows: tuple[int, int] = (1, 2)):
        super().__init__(vocabulary_size, max_words)
        self.rows = sum(rows)
        self.embedding = keras.layers.Embedding(vocabulary_size, units)
        self.fusion = layers.VTFD(units, textual=False)
        self.lstm = layers.LSTMCell(units)
        self.to_words = keras.layers.Dense(vocabulary_size)

    def encode(self, video, events, training=False):
        return sample_features(video, events, self.rows)

    def begin(self, memory, carry, training=False):
        return self.lstm.zero_state(tf.shape(memory)[0])

    def embed(self, tokens, training=False):
        return self.embedding(tokens)

    def step(self, word, state, memory):
        state = self.lstm.step(self.fusion(memory, word, state.hidden), state)
        return state.hidden, state

    def readout(self, output, training=False):
        return tf.nn.log_softmax(self.to_words(output))


class Halves(Proposer):
    def propose(self, video):
        segments = video.duration[:, None, None] * [[0.0, 0.5], [0.5, 1.0]]
        return Events(segments, tf.ones_like(segments[..., 0]), 2 * tf.ones_like(video.num_rows))


class First(Selector):
    max_events = 1

    def select(self, video, candidates):
        return candidates._replace(count=tf.ones_like(candidates.count))
