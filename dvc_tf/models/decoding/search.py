"""Searches for one sentence, in the graph.

A search takes a captioner, the memory [N, ...], the first state and how many of the N are real. It returns
the captions and the state that gave each end token. Log-probabilities are the model's own, whatever the rules
banned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dvc_tf.layers import randomness, shapes
from dvc_tf.layers.recurrence import Nest, choose, loose_shapes
from dvc_tf.layers.structures import Captions
from dvc_tf.models.decoding.captioner import Captioner, embedder
from dvc_tf.records.vocabulary import END, PAD, START, UNKNOWN

Search = Callable[[Captioner, Nest, Nest, tf.Tensor], tuple[Captions, Nest]]
Pick = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
"""(logits [n, V], the rows [n] that they belong to, position) to tokens [n]."""
BANNED = -1e9


class _Drafts(NamedTuple):
    last: tf.Tensor
    done: tf.Tensor
    captions: Captions
    state: Nest


def token_bias(captioner: Captioner, position: tf.Tensor) -> tf.Tensor:
    """[..., V] to add to the log-probabilities at each `position` [...].

    A sentence has no marker and no unknown token, has at least one word, and ends after `max_words`.
    """
    ids = np.arange(captioner.vocabulary_size)
    first_middle_last = np.stack([ids > UNKNOWN, (ids > UNKNOWN) | (ids == END), ids == END])
    row = tf.cast(position > 0, tf.int32) + tf.cast(position >= captioner.max_words, tf.int32)
    return tf.gather(np.where(first_middle_last, 0, BANNED).astype(np.float32), row)


def repeat_bias(tokens: tf.Tensor, position: tf.Tensor, size: int, vocabulary_size: int) -> tf.Tensor | float:
    """[N, V] that bans each word that would repeat an n-gram of `size` words in `tokens` [N, L]."""
    if not size:
        return 0.0
    padded = tf.pad(tokens, [[0, 0], [size - 1, 0]], constant_values=-1)
    length = tokens.shape[1]
    follows_same = tf.broadcast_to(tf.range(length) < position, tf.shape(tokens)) & (tokens > UNKNOWN)
    for offset in range(size - 1):
        follows_same &= padded[:, offset : offset + length] == padded[:, position + offset, None]
    batch = tf.shape(tokens)[0]
    slots = tokens + tf.range(batch)[:, None] * vocabulary_size
    seen = tf.math.unsorted_segment_sum(tf.cast(follows_same, tf.float32), slots, batch * vocabulary_size)
    # Weaker than the other rules, which must win if nothing else is left.
    return tf.reshape(tf.minimum(seen, 1.0), [batch, vocabulary_size]) * (BANNED / 1e4)


def pick_rows(nest: Nest, rows: tf.Tensor) -> Nest:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), nest)


def repeat_rows(nest: Nest, times: int) -> Nest:
    return pick_rows(nest, tf.range(tf.shape(tf.nest.flatten(nest)[0])[0] * times) // times)


def _start(captioner: Captioner, state: Nest) -> _Drafts:
    batch = tf.shape(tf.nest.flatten(state)[0])[0]
    shape = [batch, captioner.max_words + 1]
    captions = Captions(tf.fill(shape, PAD), tf.zeros(shape))
    return _Drafts(tf.fill([batch], START), tf.zeros([batch], tf.bool), captions, state)


def _advance(
    captioner: Captioner, drafts: _Drafts, memory: Nest, position: tf.Tensor, block: int, rated: bool = True
) -> tuple[_Drafts, tf.Tensor, tf.Tensor]:
    """The drafts after one step, the next word's log-probabilities, and what the rules add to those."""
    embed, keys = embedder(captioner, drafts.last)
    output, state = captioner.step(embed(keys), drafts.state, memory)
    bias = token_bias(captioner, position)
    bias += repeat_bias(drafts.captions.tokens, position, block, captioner.vocabulary_size)
    log_probs = captioner.readout(output) if rated else captioner.unnormalised_readout(output)
    return drafts._replace(state=choose(~drafts.done, state, drafts.state)), log_probs, bias


def _append(drafts: _Drafts, token: tf.Tensor, log_prob: tf.Tensor, position: tf.Tensor) -> _Drafts:
    here = (tf.range(drafts.captions.tokens.shape[1]) == position) & ~drafts.done[:, None]
    captions = Captions(
        tf.where(here, token[:, None], drafts.captions.tokens),
        tf.where(here, log_prob[:, None], drafts.captions.log_probs),
    )
    return _Drafts(token, drafts.done | (token == END), captions, drafts.state)


def _loop(condition: Callable[..., Any], body: Callable[..., Any], *start: Any) -> Any:
    return tf.while_loop(condition, body, start, loose_shapes(start))


def word_by_word(
    captioner: Captioner, memory: Nest, state: Nest, pick: Pick, block_ngrams: int = 0, rated: bool = True
) -> tuple[Captions, Nest]:
    """Write each sentence with one `pick` a word. Whenever half have ended, those leave the batch.

    Under XLA all stay, to the greatest length. If not `rated`, logits stand in for the log-probabilities.
    """

    def writer(part: Nest, rows: tf.Tensor) -> Callable[[tf.Tensor, _Drafts], tuple[tf.Tensor, _Drafts]]:
        def write_word(position: tf.Tensor, drafts: _Drafts) -> tuple[tf.Tensor, _Drafts]:
            drafts, log_probs, bias = _advance(captioner, drafts, part, position, block_ngrams, rated)
            token = tf.minimum(pick(log_probs + bias, rows, position), captioner.vocabulary_size - 1)
            return position + 1, _append(drafts, token, tf.gather(log_probs, token, batch_dims=1), position)

        return write_word

    def count_open(position: tf.Tensor, drafts: _Drafts) -> tf.Tensor:
        return tf.reduce_sum(tf.cast(~drafts.done & (position <= captioner.max_words), tf.int32))

    def run_until_half_end(position: tf.Tensor, everything: _Drafts) -> tuple[tf.Tensor, _Drafts]:
        rows = tf.cast(tf.where(~everything.done)[:, 0], tf.int32)
        position, drafts = _loop(
            lambda *now: 2 * count_open(*now) > tf.size(rows),
            writer(pick_rows(memory, rows), rows),
            position,
            pick_rows(everything, rows),
        )
        return position, tf.nest.map_structure(
            lambda whole, new: tf.tensor_scatter_nd_update(whole, rows[:, None], new), everything, drafts
        )

    start = tf.constant(0), _start(captioner, state)
    if shapes.fixed():
        write_word = writer(memory, tf.range(tf.size(start[1].done)))
        _, drafts = shapes.repeat(captioner.max_words + 1, write_word, start, loose_shapes(start))
    else:
        _, drafts = _loop(lambda *now: count_open(*now) > 0, run_until_half_end, *start)
    return drafts.captions, drafts.state


def likeliest(logits: tf.Tensor, rows: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    return tf.argmax(logits, 1, tf.int32)


@dataclass(frozen=True)
class Greedy:
    """The likeliest word at each step. `block_ngrams` forbids repeating that many words in a row."""

    block_ngrams: int = 0

    def __call__(
        self, captioner: Captioner, memory: Nest, state: Nest, real: tf.Tensor
    ) -> tuple[Captions, Nest]:
        return word_by_word(captioner, memory, state, likeliest, self.block_ngrams)


def draw(logits: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """Sample [n] tokens by the inverse distribution function. A word of probability zero is never drawn."""
    cumulative = tf.cumsum(tf.nn.softmax(logits), 1)
    target = tf.maximum(uniform, 1e-9)[:, None] * cumulative[:, -1:]
    return tf.searchsorted(cumulative, target, out_type=tf.int32)[:, 0]


@dataclass(frozen=True)
class Sampling:
    """A random sentence, drawn with `dvc_tf.layers.randomness`."""

    temperature: float = 1.0
    block_ngrams: int = 0

    def __call__(
        self, captioner: Captioner, memory: Nest, state: Nest, real: tf.Tensor
    ) -> tuple[Captions, Nest]:
        noise = randomness.uniform([captioner.max_words + 1, tf.shape(tf.nest.flatten(state)[0])[0]], real)

        def pick(logits: tf.Tensor, rows: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
            return draw(logits / self.temperature, tf.gather(noise[position], rows))

        return word_by_word(captioner, memory, state, pick, self.block_ngrams)


@dataclass(frozen=True)
class Beam:
    """Beam search. The winner has the best log-probability divided by length ** `length_penalty`."""

    beams: int = 3
    length_penalty: float = 0.0
    block_ngrams: int = 0

    def __call__(
        self, captioner: Captioner, memory: Nest, state: Nest, real: tf.Tensor
    ) -> tuple[Captions, Nest]:
        beams, size = self.beams, captioner.vocabulary_size
        batch = tf.shape(tf.nest.flatten(state)[0])[0]
        first = tf.range(batch)[:, None] * beams
        memory = repeat_rows(memory, beams)
        stay = tf.one_hot(END, size, 0.0, BANNED)

        def extend(position: tf.Tensor, drafts: _Drafts, totals: tf.Tensor) -> tuple[Any, ...]:
            drafts, log_probs, bias = _advance(captioner, drafts, memory, position, self.block_ngrams)
            options = totals[:, None] + tf.where(drafts.done[:, None], stay, log_probs + bias)
            totals, best = tf.math.top_k(tf.reshape(options, [batch, beams * size]), beams)
            parent, token = tf.reshape(first + best // size, [-1]), tf.reshape(best % size, [-1])
            log_prob = tf.gather_nd(log_probs, tf.stack([parent, token], 1))
            drafts = _append(pick_rows(drafts, parent), token, log_prob, position)
            return position + 1, drafts, tf.reshape(totals, [-1])

        _, drafts, totals = _loop(
            lambda position, drafts, _: (position <= captioner.max_words) & ~tf.reduce_all(drafts.done),
            extend,
            tf.constant(0),
            _start(captioner, repeat_rows(state, beams)),
            tf.tile(tf.one_hot(0, beams, 0.0, BANNED), [batch]),
        )
        lengths = tf.maximum(tf.cast(drafts.captions.lengths, tf.float32), 1.0)
        merit = tf.reshape(totals / lengths**self.length_penalty, [batch, beams])
        winner = pick_rows(drafts, first[:, 0] + tf.argmax(merit, 1, tf.int32))
        return winner.captions, winner.state
