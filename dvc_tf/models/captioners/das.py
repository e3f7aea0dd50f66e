"""Division and Summarization (Zhang, Xu, Ouyang and Tan, "Show, Tell and Summarize")."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers import (
    VTFD,
    DiscriminativeLoss,
    FusionEncoder,
    HierarchicalAttention,
    LSTMCell,
    LSTMState,
    SimpleAttention,
    shapes,
)
from dvc_tf.layers.attention import Attendable
from dvc_tf.layers.fusion import Visual
from dvc_tf.layers.linear import distinct, take
from dvc_tf.layers.structures import Events, Losses, Video
from dvc_tf.layers.summary import sentence_of_word
from dvc_tf.models import temporal
from dvc_tf.models.captioners.base import WordDecoder, gather_rows
from dvc_tf.models.captioners.division import caption_distinct_rows
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.options import Count, Rate, Weight


class Memory(NamedTuple):
    visual: Visual
    summary: Attendable
    sentences: tf.Tensor
    """[N, M, L]: the segments' sentences."""


class State(NamedTuple):
    lstm: LSTMState
    attended: tf.Tensor
    """The attention on `Memory.summary`, summed over the words so far."""


def _lengths(sentences: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.math.count_nonzero(sentences, 2, dtype=tf.int32), 1)


def _join(sentences: tf.Tensor, lengths: tf.Tensor, slots: tf.Tensor | None) -> tf.Tensor:
    """[N, S]: each event's words in a row, without the empty slots between its sentences."""
    most = tf.reduce_prod(tf.shape(sentences)[1:]) if slots is None else tf.shape(slots)[1]
    size = shapes.longest(tf.reduce_sum(lengths, 1), most)
    sentence = tf.minimum(sentence_of_word(lengths, size), tf.shape(sentences)[1] - 1)
    word = tf.range(size) - tf.gather(tf.cumsum(lengths, 1, exclusive=True), sentence, batch_dims=1)
    places = tf.stack([sentence, tf.minimum(word, tf.shape(sentences)[2] - 1)], 2)
    return tf.gather_nd(sentences, places, batch_dims=1)


class DaS(WordDecoder):
    """Summarizes a sentence for each of an event's segments, guided by their features: equations 6 to 14.

    Args:
        units: The width of every layer.
        segments: N_m, the number of rows sampled from an event. A short event repeats its rows.
        attention: "hierarchical" for DaS(HA), "simple" for DaS(SA).
        encoder_visual: False for "w/o VF-E".
        decoder_visual: False for "w/o VF-D".
        discriminative_weight: lambda_d of equation 14.
        dropout: The share dropped from the output of each LSTM.
    """

    needs_division = True

    def __init__(
        self,
        vocabulary_size: int,
        max_words: int,
        *,
        units: Count = 512,
        segments: Count = 20,
        attention: Literal["hierarchical", "simple"] = "hierarchical",
        encoder_visual: bool = True,
        decoder_visual: bool = True,
        discriminative_weight: Weight = 0.1,
        dropout: Rate = 0.2,
    ) -> None:
        super().__init__(vocabulary_size, max_words, units, dropout)
        self.segments, self.discriminative_weight = segments, discriminative_weight
        self.encoder = FusionEncoder(units, encoder_visual)
        self.summary = (
            HierarchicalAttention(units, dropout) if attention == "hierarchical" else SimpleAttention(units)
        )
        self.fusion = VTFD(units, decoder_visual)
        self.lstm = LSTMCell(units)
        if discriminative_weight:
            self.discriminative = DiscriminativeLoss(vocabulary_size)
        self._divide: Callable[[Video, Events, tf.Tensor], tf.Tensor] | None = None

    def connect(self, proposer: keras.layers.Layer | None, segment_captioner: Captioner | None) -> None:
        if segment_captioner is not None:  # Held in a closure: its weights are not ours to train.
            self._divide = functools.partial(caption_distinct_rows, segment_captioner)

    def adapt(self, counts: np.ndarray) -> None:
        super().adapt(counts)
        if self.discriminative_weight:
            self.discriminative.bias.assign(self.to_words.bias)

    def _sentences(self, video: Video, events: Events, rows: tf.Tensor) -> tf.Tensor:
        if video.row_tokens is not None:
            return gather_rows(video.row_tokens, events, rows)
        if self._divide is None:
            raise ValueError("DaS needs a segment captioner (see `connect`) or videos with `row_tokens`")
        tokens = self._divide(video, events, rows)
        return tf.reshape(tokens, [tf.shape(rows)[0], self.segments, tokens.shape[-1]])

    def _encode(self, video: Video, events: Events, training: bool) -> tuple[Memory, tf.Tensor]:
        rows = events.pack(temporal.sample_rows(events.segments, video, self.segments))
        features, sentences = gather_rows(video.features, events, rows), self._sentences(video, events, rows)
        lengths = _lengths(sentences)
        words, places = distinct(_join(sentences, lengths, video.word_slots))
        embedded = self.embedding(words)
        if not self.encoder.built:
            self.encoder.build(features.shape, embedded.shape)
        projected = take(self.encoder.fusion.from_word(embedded), places)
        totals = tf.reduce_sum(lengths, 1)
        states = self.drop(self.encoder.read(features, projected, totals), training, totals)
        visual = self.fusion.prepare(features)
        summary = self.summary.prepare(states, lengths, training, tf.shape(sentences)[2])
        return Memory(visual, summary, sentences), states

    def encode(self, video: Video, events: Events, training: bool = False) -> Memory:
        return self._encode(video, events, training)[0]

    def encode_with_losses(
        self, video: Video, events: Events, targets: tf.Tensor, training: bool
    ) -> tuple[Memory, Losses]:
        memory, states = self._encode(video, events, training)
        if not self.discriminative_weight:
            return memory, {}
        loss = self.discriminative(states, tf.reduce_sum(_lengths(memory.sentences), 1), targets)
        total = self.discriminative_weight * tf.reduce_sum(loss)
        return memory, {"discriminative": (total, tf.cast(tf.reduce_sum(events.count), tf.float32))}

    def begin(self, memory: Memory, carry: tuple[()], training: bool = False) -> State:
        return State(self.lstm.zero_state(tf.shape(memory.sentences)[0]), tf.zeros_like(memory.summary.bias))

    def embed(self, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.fusion.from_word(self.embedding(tokens))

    def step(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        hidden = state.lstm.hidden
        summary, weights = self.summary.attention.attend(memory.summary, hidden)
        lstm = self.lstm.step(self.fusion.step(memory.visual, word, hidden, summary), state.lstm)
        return lstm.hidden, State(lstm, state.attended + tf.stop_gradient(weights))

    def evidence(self, memory: Memory, state: State) -> tuple[tf.Tensor, tf.Tensor]:
        weights = self.summary.by_sentence(state.attended, _lengths(memory.sentences))
        weights = tf.ensure_shape(weights, [None, self.segments])
        return memory.sentences, weights / tf.reduce_sum(weights, 1, keepdims=True)
