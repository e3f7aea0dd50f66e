"""ESGN: the event sequence generation network (Mun et al., CVPR 2019), in the form that TSRM+CMG uses.

P is the number of candidates. Choice 0 is END, and choice p + 1 is candidate p.
"""

from typing import NamedTuple

import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Events, Losses, Video
from dvc_tf.models import temporal
from dvc_tf.models.options import Count, Rate, Share
from dvc_tf.models.proposals.base import Selector, best_first, real_features, real_segments
from dvc_tf.models.proposals.blocks import GRU, LSTM, Affine

SAMPLING_RISE = 0.05
"""Of the share of scheduled sampling, in each epoch."""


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
    start: tf.Tensor
    """[B, 1, 2 units + 100]: the vector of START, which is the video's first 99th."""


def _best(values: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
    return tf.argmax(tf.where(allowed, values, float("-inf")), -1, tf.int32)


def _relations(options: Events, previous: tf.Tensor) -> tf.Tensor:
    """[B, steps, P + 1, 6]: each choice's score, and its place beside the `previous` pick [B, steps, 2]."""
    duration = options.segments[:, :1, 1:]
    gap = 10 * (options.segments[:, None, :, 0] - previous[..., 1:]) / duration
    length = (options.segments[..., 1] - options.segments[..., 0])[:, None] / duration
    share = tf.math.divide_no_nan(options.scores, tf.reduce_max(tf.abs(options.scores), 1, keepdims=True))
    is_end = tf.one_hot(0, tf.shape(gap)[2])
    parts = gap, tf.abs(gap), temporal.tiou(previous, options.segments), length, share[:, None], is_end
    return 3 * tf.tanh(tf.stack([tf.broadcast_to(part, tf.shape(gap)) for part in parts], -1))


class ESGN(Selector):
    """A pointer network that picks one candidate after another, until it points at END.

    It picks no candidate twice, and cannot end before it has picked one. Each step is trained by sigmoid
    cross-entropy against the tIoU with the next true event.

    Args:
        units: The width of every recurrent layer and of the pointer.
        dropout: The share dropped after each GRU.
        stride: It reads every `stride`-th row.
        max_candidates: It looks at this many of the best candidates.
        max_events: The longest sequence.
        rerank: Whether the candidates' own scores have a say in each pick. The best pointer probability
            + 0.8 x score is then emitted, and the best probability x score^0.3 is fed back. With
            `relative` the emitted pick is fed back, so that pointer and decoder follow one sequence.
        start: The decoder reads START before its first pick.
        scheduled_sampling: The share of training steps that follow the model's own pick, once it has risen.
        relative: The pointer also sees each candidate's score, and its place beside the last pick.
        nms: A candidate cannot be picked if its tIoU with an earlier pick exceeds this.
    """

    compiles = True

    def __init__(
        self,
        units: Count = 512,
        dropout: Rate = 0.5,
        stride: Count = 1,
        max_candidates: Count = 100,
        max_events: Count = 30,
        rerank: bool = False,
        start: bool = True,
        scheduled_sampling: Rate = 0.25,
        relative: bool = False,
        nms: Share = 1.0,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.stride = stride
        self.max_candidates = max_candidates
        self.max_events = max_events
        self.rerank, self.start, self.nms = rerank, start, nms
        self.scheduled_sampling = scheduled_sampling
        self._sampled_share = tf.Variable(0.0, trainable=False)  # Not stored: it follows from the epoch.
        self.relation = Affine(units, bias=False) if relative else None
        self.row_encoder = [GRU(units), GRU(units)]
        self.candidate_encoder = GRU(units, bias=False)
        self.decoder = LSTM(units, bias=False)
        self.key = Affine(units)
        self.query = Affine(units, bias=False)
        self.pointer = Affine(1)

    def begin_epoch(self, epoch: int) -> None:
        self._sampled_share.assign(min(SAMPLING_RISE * epoch, self.scheduled_sampling))

    def encode(self, video: Video, candidates: Events, training: bool) -> Choices:
        states = real_features(video)[:, :: self.stride]
        rows = (video.num_rows - 1) // self.stride + 1
        for layer in self.row_encoder:
            states = randomness.dropout(layer(states), self.dropout, training, rows)

        real = temporal.sort_by_time(best_first(candidates, self.max_candidates))
        # END starts on the edge of a position cell; the small step keeps rounding from moving it across.
        end = video.duration[:, None, None] * [98 / 99 + 1e-6, 1.0]
        events = Events(
            tf.concat([end, real.segments], 1), tf.pad(real.scores, [[0, 0], [1, 0]]), real.count + 1
        )
        spans = tf.concat([video.duration[:, None, None] * [0.0, 1 / 99 + 1e-6], events.segments], 1)
        edges = tf.gather(states, temporal.rows_at(spans, video) // self.stride, batch_dims=1)
        content = tf.concat(tf.unstack(edges, 2, axis=2), -1)
        vectors = tf.concat([content, temporal.position_vector(spans, video.duration)], -1)
        start, vectors = vectors[:, :1], vectors[:, 1:]

        read = self.candidate_encoder(content[:, 2:])
        summary = tf.gather(read, tf.maximum(real.count - 1, 0), batch_dims=1)
        if not self.decoder.built:  # Weights cannot be made inside the loop of `select`.
            self.decoder.build(vectors.shape)
            self.query.build(read.shape)
            self.pointer.build(read.shape)
            if self.relation:
                self.relation.build((None, 6))
        keys = self.key(vectors)
        return Choices(events, vectors, keys, randomness.dropout(summary, self.dropout, training), start)

    def point(self, choices: Choices, hidden: tf.Tensor, previous: tf.Tensor) -> tf.Tensor:
        """[B, steps, P + 1]: each choice's logit, from the decoder's states and the last picks' segments."""
        mixed = choices.keys[:, None] + self.query(hidden)[:, :, None]
        if self.relation:
            mixed += self.relation(_relations(choices.events, previous))
        return self.pointer(tf.tanh(mixed))[..., 0]

    def _follow(self, choices: Choices, picks: tf.Tensor) -> tf.Tensor:
        """The logits at each step, if the steps before it made these `picks` [B, steps]."""
        fed = tf.gather(choices.vectors, picks, batch_dims=1)
        if self.start:
            hidden = self.decoder(tf.concat([choices.start, fed], 1), choices.summary)
        else:
            hidden = tf.concat([choices.summary[:, None], self.decoder(fed, choices.summary)], 1)
        previous = tf.pad(tf.gather(choices.events.segments, picks, batch_dims=1), [[0, 0], [1, 0], [0, 0]])
        return self.point(choices, hidden[:, :-1], previous[:, :-1])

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
        if training and self.scheduled_sampling:  # A first pass gives all of the model's own picks at once.
            own = 1 + _best(self._follow(choices, taught)[..., 1:], options.mask[:, None, 1:])
            chance = randomness.uniform(tf.shape(own), truth.count + 1)
            taught = tf.where(chance < self._sampled_share, own, taught)
        logits = self._follow(choices, taught)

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
            last = tf.gather(options.segments, chosen[:, tf.maximum(step - 1, 0), None], batch_dims=1)
            logits = self.point(choices, state[0][:, None], last * tf.cast(step > 0, tf.float32))[:, 0]
            emitted = fed = _best(logits, free)
            ended = (step > 0) & (logits[:, 0] >= tf.gather(logits, emitted, batch_dims=1))
            going = tf.reduce_any(free, 1) & ~ended
            if self.rerank:
                emitted = fed = _best(tf.sigmoid(logits) + 0.8 * options.scores, free)
            if self.rerank and not self.relation:
                prior = tf.math.log(tf.maximum(options.scores, 1e-10))
                fed = _best(tf.math.log_sigmoid(logits) + 0.3 * prior, free)
            picked = tf.gather(options.segments, emitted[:, None], batch_dims=1)
            apart = tf.minimum(temporal.tiou(picked, options.segments)[:, 0], 1.0) <= self.nms
            return (
                step + 1,
                free & apart & going[:, None] & (places != emitted[:, None]),
                self.decoder.step(tf.gather(choices.vectors, fed, batch_dims=1), state),
                tf.where(tf.range(self.max_events) == step, emitted[:, None], chosen),
                count + tf.cast(going, tf.int32),
            )

        state = choices.summary, choices.summary
        start = (
            tf.constant(0),
            options.mask & (places > 0),
            self.decoder.step(choices.start[:, 0], state) if self.start else state,
            tf.zeros([tf.shape(options.count)[0], self.max_events], tf.int32),
            tf.zeros_like(options.count),
        )
        state_shape = tf.TensorShape([None, self.decoder.units])
        shapes = [tf.TensorShape(shape) for shape in ([], [None, None], [None, self.max_events], [None])]
        *_, chosen, count = tf.while_loop(
            lambda step, free, *_: (step < self.max_events) & tf.reduce_any(free),
            pick,
            start,
            (*shapes[:2], (state_shape, state_shape), *shapes[2:]),
        )
        return options.take(chosen, count)
