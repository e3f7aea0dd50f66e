"""Minimum Bayes risk decoding: of many sampled sentences, the one that the others agree with most."""

from dataclasses import dataclass

import tensorflow as tf

from dvc_tf.layers.recurrence import Nest
from dvc_tf.layers.structures import Captions
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.decoding.search import draw, pick_rows, repeat_rows, word_by_word
from dvc_tf.records.vocabulary import UNKNOWN

ORDERS = 4
RECALL_WEIGHT = 0.85
"""METEOR's."""


def _renumber(keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Small ids for `keys`, and how often each one's key occurs."""
    _, ids, counts = tf.unique_with_counts(tf.reshape(keys, [-1]), tf.int64)
    ids = tf.reshape(ids, tf.shape(keys))
    return ids, tf.gather(counts, ids)


def agreement(tokens: tf.Tensor, vocabulary_size: int) -> tf.Tensor:
    """[N, K]: an F-measure of the n-grams that each sentence [N, K, L] shares with the event's others.

    It is the mean number of clipped matches with another sentence, summed over orders 1 to 4, divided by a
    mix of the sentence's own length and the mean length. Counting each n-gram once makes it linear in K.
    """
    samples, size = tokens.shape[1:]
    words = tf.cast(tokens, tf.int64)
    earlier = tf.range(size)[:, None] > tf.range(size)
    grams = tf.range(tf.shape(words, tf.int64)[0])[:, None, None]
    matches = 0.0
    for order in range(ORDERS):
        last = tf.pad(words[..., order:], [[0, 0], [0, 0], [0, min(order, size)]])
        grams, _ = _renumber(grams * vocabulary_size + last)
        occurrence = tf.math.count_nonzero((grams[..., None] == grams[..., None, :]) & earlier, 3)
        _, holders = _renumber(grams * size + occurrence)
        matches += tf.reduce_sum(tf.where(last > UNKNOWN, tf.cast(holders - 1, tf.float32), 0.0), 2)
    lengths = tf.math.count_nonzero(tokens > UNKNOWN, 2, dtype=tf.float32)
    mixed = RECALL_WEIGHT * tf.reduce_mean(lengths, 1, keepdims=True) + (1 - RECALL_WEIGHT) * lengths
    return matches / (max(samples - 1, 1) * mixed)


@dataclass(frozen=True)
class Consensus:
    """Draws `samples` sentences and keeps the one with the best `agreement`.

    Every event uses the same fixed random numbers, so a caption depends on neither the call nor the batch.
    """

    samples: int = 32
    temperature: float = 1.0
    block_ngrams: int = 0

    def __call__(
        self, captioner: Captioner, memory: Nest, state: Nest, real: tf.Tensor
    ) -> tuple[Captions, Nest]:
        samples, size = self.samples, captioner.max_words + 1
        noise = tf.random.stateless_uniform([size, samples], (0, 0), alg="philox")

        def pick(logits: tf.Tensor, rows: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
            return draw(logits / self.temperature, tf.gather(noise[position], rows % samples))

        memory, state = repeat_rows((memory, state), samples)
        drawn = word_by_word(captioner, memory, state, pick, self.block_ngrams)
        merit = agreement(tf.reshape(drawn[0].tokens, [-1, samples, size]), captioner.vocabulary_size)
        return pick_rows(drawn, tf.range(tf.shape(merit)[0]) * samples + tf.argmax(merit, 1, tf.int32))
