"""The event captioner of Wang, Zheng and Yu's report on the ActivityNet Challenge 2020."""

from typing import Any, NamedTuple

import tensorflow as tf

from dvc_tf.layers import TSRM, AdditiveAttention, CrossModalGate, Linear, LSTMCell, LSTMState, randomness
from dvc_tf.layers.attention import Attendable
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.captioners.base import WordDecoder, event_rows, gather_rows
from dvc_tf.models.options import Count, Rate


class Memory(NamedTuple):
    rows: Attendable
    event: tf.Tensor
    """z_i; without a sentence RNN, its share of the word LSTM's gates."""


class Carry(NamedTuple):
    last_sentence: tf.Tensor
    """s_{i-1}: the word LSTM's hidden state after the previous sentence's last word."""
    sentence: LSTMState


class State(NamedTuple):
    word: LSTMState
    sentence: LSTMState | tuple[()]


class TSRMCMG(WordDecoder):
    """A relational encoder and a gated hierarchical RNN. The three switches give the report's Table 1.

    Args:
        units: The width of every layer.
        heads: TSRM's attention heads, which must divide `units`.
        tsrm: False leaves out the relations between events.
        sentence_rnn: False writes each sentence without regard to the earlier ones.
        gate: False feeds the sentence RNN without the cross-modal gate.
        exact_switches: `tsrm` and `gate` remove their own layer alone. Otherwise, as in the authors' code,
            `tsrm` also removes the event's encoding, and `gate` changes the word LSTM's first state.
        max_rows: The word RNN attends to at most this many rows of an event, evenly spread.
        project_above: Rows wider than this first pass through a ReLU layer of `units`.
        dropout: The share dropped in the encoder, at the gate and before the output layer.
        swap_context: The share of training sentences that follow another video's context in place of their
            own. On a small set the sentence RNN otherwise recites the training videos' order.
    """

    def __init__(
        self,
        vocabulary_size: int,
        max_words: int,
        *,
        units: Count = 512,
        heads: Count = 16,
        tsrm: bool = True,
        sentence_rnn: bool = True,
        gate: bool = True,
        exact_switches: bool = True,
        max_rows: Count = 256,
        project_above: int = 1024,
        dropout: Rate = 0.5,
        swap_context: Rate = 0.0,
    ) -> None:
        super().__init__(vocabulary_size, max_words, units, dropout)
        self.has_carry, self.sees_all_events = sentence_rnn, sentence_rnn or tsrm
        self.max_rows, self.project_above = max_rows, project_above
        self.encodes_events, self.projects_start = tsrm or exact_switches, gate or exact_switches
        self.swap_context = swap_context
        self.from_row = Linear(units)
        self.from_mean = Linear(units)
        self.relation = TSRM(units, heads) if tsrm else None
        self.gate = CrossModalGate(units, dropout) if sentence_rnn and gate else None
        self.sentence_lstm = LSTMCell(units)
        self.to_word_state = Linear(units)
        self.event_gates = Linear(4 * units, use_bias=False)
        self.word_gates = Linear(4 * units, use_bias=False)
        self.attention = AdditiveAttention(units)
        self.word_lstm = LSTMCell(units)

    def _describe_events(self, rows: tf.Tensor, video: Video, events: Events, training: bool) -> tf.Tensor:
        mean = temporal.mean_rows(rows, events.segments, video)
        if not self.encodes_events:
            return events.pack(mean)
        own = self.drop(tf.nn.relu(self.from_mean(mean)), training, events.count)
        related = [tf.nn.relu(self.relation(own, events.segments, events.mask))] if self.relation else []
        position = temporal.position_vector(events.segments, video.duration)
        described = self.drop(tf.concat([*related, own], 2), training, events.count)
        return events.pack(tf.concat([described, position], 2))

    def encode(self, video: Video, events: Events, training: bool = False) -> Memory:
        return self._encode_projected(self._projected(video), events, training)

    def encode_sequences(self, video: Video, events: Events) -> Memory:
        return self._encode_projected(self._projected(video).for_each(events), events, training=False)

    def _projected(self, video: Video) -> Video:
        if video.features.shape[-1] <= self.project_above:
            return video
        return video._replace(features=tf.nn.relu(self.from_row(video.features)))

    def _encode_projected(self, video: Video, events: Events, training: bool) -> Memory:
        rows = video.features
        indices, real = event_rows(video, events, self.max_rows)
        keys = gather_rows(self.attention.key(rows), events, indices)
        event = self._describe_events(rows, video, events, training)
        if not self.has_carry:
            event = self.event_gates(event) if self.encodes_events else event[:, :1]
        return Memory(self.attention.prepare(gather_rows(rows, events, indices), real, keys), event)

    def initial_carry(self, batch: tf.Tensor) -> Carry | tuple[()]:
        if not self.has_carry:
            return ()
        return Carry(tf.zeros([batch, self.units]), self.sentence_lstm.zero_state(batch))

    def begin(self, memory: Memory, carry: Any, training: bool = False) -> State:
        if not self.has_carry:
            return State(self.word_lstm.zero_state(tf.shape(memory.event)[0]), ())
        if training and self.swap_context:
            swapped = randomness.uniform([tf.shape(memory.event)[0], 1]) < self.swap_context
            carry = tf.nest.map_structure(lambda own: tf.where(swapped, tf.roll(own, 1, 0), own), carry)
        if self.gate is None:
            fused = tf.concat([carry.last_sentence, memory.event], 1)
        else:
            fused = self.gate(memory.event, carry.last_sentence, carry.sentence.hidden, training=training)
        sentence = self.sentence_lstm.step(fused, carry.sentence)
        if not self.projects_start:
            return State(sentence, sentence)
        start = self.to_word_state(sentence.cell)
        return State(LSTMState(start, start), sentence)

    def embed(self, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.word_gates(self.embedding(tokens))

    def step(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        if self.encodes_events and not self.has_carry:
            word += memory.event
        attended, _ = self.attention.attend(memory.rows, state.word.hidden)
        lstm = self.word_lstm.step(attended, state.word, word)
        return lstm.hidden, state._replace(word=lstm)

    def end(self, state: State) -> Carry | tuple[()]:
        return Carry(state.word.hidden, state.sentence) if state.sentence else ()
