"""Bidirectional attentive fusion with context gating (Wang, Jiang, Ma, Liu and Xu, 2018)."""

from typing import NamedTuple

import keras
import tensorflow as tf

from dvc_tf.layers import AdditiveAttention, Linear, LSTMCell, LSTMState
from dvc_tf.layers.attention import Attendable
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.captioners.base import WordDecoder, event_rows, gather_rows
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.options import Count, Rate
from dvc_tf.models.proposals.context import BidirectionalContext


class Memory(NamedTuple):
    rows: Attendable
    context: tf.Tensor
    """c: the forward state at the event's end and the backward state at its start."""
    context_gate: tf.Tensor
    """c's share of the gate."""


State = tuple[LSTMState, LSTMState]


class BiAFCG(WordDecoder):
    """A two-layer LSTM that gates between an event's context c and its attended rows v.

    With H the two hidden states: attention scores a row from [row; H; c]; v = tanh(FC(tanh(attended row)));
    g = sigmoid(FC([word; H; c; v])); and the LSTM reads [FC([g * c; (1 - g) * v]); word].

    Args:
        units: The width of the embedding, the attention and each LSTM.
        max_rows: It attends to at most this many rows of an event, evenly spread.
        share_context: Use the proposer's context LSTMs if it has any, as Bi-SST does. They are not shared
            if `features.proposer_stride` is above 1.
        dropout: The share dropped in its own context LSTMs and before the output layer.
    """

    def __init__(
        self,
        vocabulary_size: int,
        max_words: int,
        *,
        units: Count = 512,
        max_rows: Count = 110,
        share_context: bool = True,
        dropout: Rate = 0.3,
    ) -> None:
        super().__init__(vocabulary_size, max_words, units, dropout)
        self.max_rows, self.share_context = max_rows, share_context
        self.context = BidirectionalContext(units, dropout)
        self.attention = AdditiveAttention(units)
        self.context_key = Linear(units, use_bias=False)
        self.from_attended = Linear(2 * units)
        self.gate = Linear(2 * units)
        self.context_gate = Linear(2 * units, use_bias=False)
        self.word_gate = Linear(2 * units, use_bias=False)
        self.fuse = Linear(units)
        self.word_gates = Linear(4 * units, use_bias=False)
        self.lower, self.upper = LSTMCell(units, use_bias=True), LSTMCell(units, use_bias=True)

    def connect(self, proposer: keras.layers.Layer | None, segment_captioner: Captioner | None) -> None:
        shared = getattr(proposer, "context", None)
        if self.share_context and isinstance(shared, BidirectionalContext):
            if shared.units != self.units:
                raise ValueError(
                    f"share_context needs the proposer's units ({shared.units}) to equal {self.units}"
                )
            self.context = shared

    def encode(self, video: Video, events: Events, training: bool = False) -> Memory:
        forward, backward = self.context(video, training=training)
        span = events.pack(temporal.rows_at(events.segments, video))
        context = tf.concat(
            [gather_rows(forward, events, span[:, 1]), gather_rows(backward, events, span[:, 0])], 1
        )
        rows, real = event_rows(video, events, self.max_rows)
        keys = (
            gather_rows(self.attention.key(video.features), events, rows) + self.context_key(context)[:, None]
        )
        attendable = self.attention.prepare(gather_rows(video.features, events, rows), real, keys)
        return Memory(attendable, context, self.context_gate(context))

    def begin(self, memory: Memory, carry: tuple[()], training: bool = False) -> State:
        batch = tf.shape(memory.context)[0]
        return self.lower.zero_state(batch), self.upper.zero_state(batch)

    def embed(self, tokens: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        word = self.embedding(tokens)
        return self.word_gate(word), self.word_gates(word)

    def step(
        self, word: tuple[tf.Tensor, tf.Tensor], state: State, memory: Memory
    ) -> tuple[tf.Tensor, State]:
        hidden = tf.concat([state[0].hidden, state[1].hidden], 1)
        visual = tf.tanh(self.from_attended(tf.tanh(self.attention.attend(memory.rows, hidden)[0])))
        gate = tf.sigmoid(word[0] + memory.context_gate + self.gate(tf.concat([hidden, visual], 1)))
        fused = self.fuse(tf.concat([gate * memory.context, (1 - gate) * visual], 1))
        lower = self.lower.step(fused, state[0], word[1])
        upper = self.upper.step(lower.hidden, state[1])
        return upper.hidden, (lower, upper)
