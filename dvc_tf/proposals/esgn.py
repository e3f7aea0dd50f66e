"""ESGN: the event sequence generation network (Mun et al., CVPR 2019), in the form that TSRM+CMG uses.

P is the number of candidates. Choice 0 is END, and choice p + 1 is candidate p.
"""

from typing import NamedTuple

import tensorflow as tf

from dvc_tf.ops import randomness, temporal
from dvc_tf.ops.structures import Events, Losses, Video
from dvc_tf.proposals.base import Selector
from dvc_tf.proposals.blocks import GRU, LSTM, Affine
from dvc_tf.proposals.inputs import best_first, real_features, real_segments
from dvc_tf.recipes.options import Count, Rate


class Choices(NamedTuple):
    """What the pointer chooses from."""

    events: Events
    """[B, P + 1]: END, which is the video's last 99th, then the candidates in time order."""
    vectors: tf.Tensor
    """[B, P + 1, 2 units + 100]: the states at each one's first and last row, and its position."""
    keys: tf.Tensor
    """[B, P + 1, units]."""
    summary: tf.Tensor
    """[B, units]: the decoder's first state."""


def _best(values: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
    return tf.argmax(tf.where(allowed, values, float("-inf")), -1, tf.int32)


class ESGN(Selector):
    """A pointer network that picks one candidate after another, until it points at END.

    It picks no candidate twice, and cannot end before it has picked one.

    Args:
        units: The width of every recurrent layer and of the pointer.
        dropout: The share dropped after each GRU.
        stride: It reads every `stride`-th row.
        max_candidates: It looks at this many of the best candidates.
        max_events: The longest sequence.
        rerank: Whether the candidates' own scores have a say in each pick.
    """

    def __init__(
        self,
        units: Count = 512,
        dropout: Rate = 0.5,
        stride: Count = 1,
        max_candidates: Count = 100,
        max_events: Count = 30,
        rerank: bool = False,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.stride = stride
        self.max_candidates = max_candidates
        self.max_steps = max_events
        self.rerank = rerank
        self.row_encoder = [GRU(units), GRU(units)]
        self.candidate_encoder = GRU(units, bias=False)
        self.decoder = LSTM(units, bias=False)
        self.key = Affine(units)
        self.query = Affine(units, bias=False)
        self.pointer = Affine(1)

    @property
    def max_events(self) -> int:
        return self.max_steps

    def encode(self, video: Video, candidates: Events, training: bool) -> Choices:
        states = real_features(video)[:, :: self.stride]
        for layer in self.row_encoder:
            states = randomness.dropout(layer(states), self.dropout, training)

        real = temporal.sort_by_time(best_first(candidates, self.max_candidates))
        # END starts on the edge of a position cell; the small step keeps rounding from moving it across.
        end = video.duration[:, None, None] * [98 / 99 + 1e-6, 1.0]
        events = Events(
            tf.concat([end, real.segments], 1), tf.pad(real.scores, [[0, 0], [1, 0]]), real.count + 1
        )
        edges = tf.gather(states, temporal.rows_at(events.segments, video) // self.stride, batch_dims=1)
        content = tf.concat(tf.unstack(edges, 2, axis=2), -1)
        vectors = tf.concat([content, temporal.position_vector(events.segments, video.duration)], -1)

        read = self.candidate_encoder(content[:, 1:])
        summary = tf.gather(read, tf.maximum(real.count - 1, 0), batch_dims=1)
        if not self.decoder.built:  # Weights cannot be made inside the loop of `select`.
            self.decoder.build(vectors.shape)
            self.query.build(read.shape)
            self.pointer.build(read.shape)
        return Choices(
            events, vectors, self.key(vectors), randomness.dropout(summary, self.dropout, training)
        )

    def point(self, choices: Choices, hidden: tf.Tensor) -> tf.Tensor:
        """[B, steps, P + 1]: each choice's logit, from the decoder's states [B, steps, units]."""
        return self.pointer(tf.tanh(choices.keys[:, None] + self.query(hidden)[:, :, None]))[..., 0]

    def loss_terms(self, video: Video, candidates: Events, truth: Events, training: bool) -> Losses:
        choices = self.encode(video, candidates, training)
        options = choices.events
        # One spare place gives a step for END, and something to sort in a batch without events.
        spare = tf.pad(real_segments(truth), [[0, 0], [0, 1], [0, 0]])
        wanted = temporal.sort_by_time(Events(spare, spare[..., 0], truth.count))
        targets = temporal.tiou(
            tf.where(wanted.mask[..., None], wanted.segments, options.segments[:, :1]), options.segments
        )
        taught = 1 + _best(targets[..., 1:], options.mask[:, None, 1:])
        hidden = self.decoder(tf.gather(choices.vectors, taught, batch_dims=1), choices.summary)
        logits = self.point(choices, tf.concat([choices.summary[:, None], hidden[:, :-1]], 1))

        steps = tf.sequence_mask(truth.count + 1, tf.shape(spare)[1])
        real = tf.cast(steps[..., None] & options.mask[:, None], tf.float32)
        losses = tf.nn.softplus(logits) - targets * logits
        return {"pointer": (tf.reduce_sum(losses * real), tf.reduce_sum(real))}

    def select(self, video: Video, candidates: Events) -> Events:
        choices = self.encode(video, candidates, training=False)
        options = choices.events
        places = tf.range(tf.shape(options.scores)[1])

        def pick(
            step: tf.Tensor,
            free: tf.Tensor,
            state: tuple[tf.Tensor, ...],
            chosen: tf.Tensor,
            count: tf.Tensor,
        ) -> tuple[object, ...]:
            logits = self.point(choices, state[0][:, None])[:, 0]
            emitted = fed = _best(logits, free)
            ended = (step > 0) & (logits[:, 0] >= tf.gather(logits, emitted, batch_dims=1))
            going = tf.reduce_any(free, 1) & ~ended
            if self.rerank:
                prior = tf.math.log(tf.maximum(options.scores, 1e-10))
                fed = _best(tf.math.log_sigmoid(logits) + 0.3 * prior, free)
                emitted = _best(tf.sigmoid(logits) + 0.8 * options.scores, free)
            return (
                step + 1,
                free & going[:, None] & (places != emitted[:, None]),
                self.decoder.step(tf.gather(choices.vectors, fed, batch_dims=1), state),
                tf.where(tf.range(self.max_steps) == step, emitted[:, None], chosen),
                count + tf.cast(going, tf.int32),
            )

        start = (
            tf.constant(0),
            options.mask & (places > 0),
            (choices.summary, choices.summary),
            tf.zeros([tf.shape(options.count)[0], self.max_steps], tf.int32),
            tf.zeros_like(options.count),
        )
        state_shape = tf.TensorShape([None, self.decoder.units])
        shapes = [tf.TensorShape(shape) for shape in ([], [None, None], [None, self.max_steps], [None])]
        *_, chosen, count = tf.while_loop(
            lambda step, free, *_: (step < self.max_steps) & tf.reduce_any(free),
            pick,
            start,
            (*shapes[:2], (state_shape, state_shape), *shapes[2:]),
        )
        return options.take(chosen, count)
