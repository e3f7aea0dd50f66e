"""A memory of the training events: it offers their sentences, and predicts any sentence's CIDEr.

CIDEr is a sum over a sentence's n-grams of their weights in the references. So a regression from an event's
mean row to those weights gives the CIDEr to expect of any sentence. `training.remember` fits it.
"""

import functools

import keras
import tensorflow as tf

from dvc_tf.layers.structures import Captions
from dvc_tf.records.vocabulary import PAD, UNKNOWN

ORDERS = 4
NO_NGRAM = 2**42 - 11
"""A prime, above every n-gram's key."""
LEAST_CIDER = 0.01
"""Added to each expectation, so that the decoder's confidence decides where the memory expects nothing."""


def ngram_keys(tokens: tf.Tensor) -> tf.Tensor:
    """int64 [..., ORDERS, L]: a hash of the n-gram that starts at each of `tokens` [..., L], or NO_NGRAM."""
    words, orders = tf.cast(tokens, tf.int64), []
    padded = tf.pad(words, [[0, 0]] * (words.shape.rank - 1) + [[0, ORDERS]])
    keys, whole = tf.zeros_like(words), words >= UNKNOWN
    for order in range(ORDERS):
        last = padded[..., order : order - ORDERS]
        keys, whole = (keys * 1_000_003 + last) % NO_NGRAM, whole & (last >= UNKNOWN)
        orders.append(tf.where(whole, keys, tf.constant(NO_NGRAM, tf.int64)))
    return tf.stack(orders, -2)


class EventMemory(keras.layers.Layer):
    """Its weights have fixed sizes, whatever the number of videos.

    Args:
        width: D.
        max_words: The most words in a sentence, without its end token.
        events: M, the training events that a new one is compared with.
        sentences: S, the training sentences that it can offer.
        ngrams: G, the n-grams whose weights it predicts.
    """

    def __init__(self, width: int, max_words: int, events: int, sentences: int, ngrams: int) -> None:
        super().__init__()
        fitted = functools.partial(self.add_weight, initializer="zeros", trainable=False)
        self.centre = fitted(name="centre", shape=(width,))
        self.events = fitted(name="events", shape=(events, width))
        self.sentences = fitted(name="sentences", shape=(sentences, max_words + 1), dtype="int64")
        # The keys are sorted. The last place stands for every other n-gram.
        self.ngrams = fitted(name="ngrams", shape=(ngrams + 1,), dtype="int64")
        self.rarity = fitted(name="rarity", shape=(ngrams + 1,))
        self.to_ngrams = fitted(name="to_ngrams", shape=(events, ngrams + 1))
        self.to_lengths = fitted(name="to_lengths", shape=(events, max_words + 1))
        self.to_sentences = fitted(name="to_sentences", shape=(events, sentences))

    def likeness(self, means: tf.Tensor) -> tf.Tensor:
        """[N, M]: how alike each event's mean row [N, D] is to each remembered one."""
        directions = tf.math.l2_normalize(means - self.centre, 1)
        return tf.exp(tf.matmul(directions, self.events, transpose_b=True) - 1)

    def terms(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each n-gram's place in `ngrams` and its weight in its sentence, both [..., ORDERS, L]."""
        keys, known = ngram_keys(tokens), tf.convert_to_tensor(self.ngrams)
        last = known.shape[0] - 1
        places = tf.reshape(tf.searchsorted(known[:last], tf.reshape(keys, [-1])), tf.shape(keys))
        places = tf.where(tf.gather(known, places) == keys, places, last)
        weights = tf.where(keys == NO_NGRAM, 0.0, tf.gather(self.rarity, places))
        counts = tf.math.count_nonzero(keys[..., None] == keys[..., None, :], -1, dtype=tf.float32)
        norms = tf.sqrt(tf.reduce_sum(counts * weights**2, -1, keepdims=True))
        return places, tf.math.divide_no_nan(weights / counts, norms)  # Saying it twice earns no more.

    def _length_factor(self, likeness: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """[N, K]: CIDEr's penalty for the lengths of `tokens` [N or 1, K, L]."""
        factors = tf.clip_by_value(tf.matmul(likeness, self.to_lengths), 0.0, 1.0)
        words = tf.minimum(tf.math.count_nonzero(tokens >= UNKNOWN, 2), factors.shape[1] - 1)
        words += tf.zeros([tf.shape(likeness)[0], 1], tf.int64)
        return tf.where(words > 0, tf.gather(factors, words, batch_dims=1), 0.0)

    def recall(self, likeness: tf.Tensor) -> tf.Tensor:
        """[N, L]: the remembered sentence that promises most, or a free place's padding."""
        sentences = tf.cast(self.sentences, tf.int32)
        merit = tf.matmul(likeness, self.to_sentences) * self._length_factor(likeness, sentences[None])
        return tf.gather(sentences, tf.argmax(merit, 1))

    def expected_cider(self, likeness: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """[N, K], from 0 to about 10, for each event's sentences `tokens` [N, K, L]."""
        places, weights = self.terms(tokens)
        predicted = tf.gather(tf.matmul(likeness, self.to_ngrams), places, batch_dims=1)
        shared = tf.maximum(tf.reduce_sum(predicted * weights, [2, 3]), 0.0)
        return 10 / ORDERS * shared * self._length_factor(likeness, tokens)

    def revise(self, means: tf.Tensor, written: Captions, trust: float) -> Captions:
        """For each event, the decoder's caption or else the recalled one, whichever promises more.

        An unsure decoder strings common words together, which CIDEr rewards and readers do not. So its
        promise is multiplied by the odds of its mean word probability, over the odds of `trust`. In the
        result, each token's probability is c / (1 + c), for the CIDEr c that is expected of its sentence.
        """
        likeness = self.likeness(means)
        recalled = self.recall(likeness)
        recalled = tf.pad(recalled, [[0, 0], [0, written.tokens.shape[1] - recalled.shape[1]]])
        expected = self.expected_cider(likeness, tf.stack([written.tokens, recalled], 1)) + LEAST_CIDER
        own, other, sure = expected[:, 0], expected[:, 1], tf.exp(written.confidence)
        keep = (own * sure * (1 - trust) >= other * (1 - sure) * trust) | (recalled[:, 0] == PAD)
        tokens, cider = tf.where(keep[:, None], written.tokens, recalled), tf.where(keep, own, other)[:, None]
        return Captions(tokens, tf.where(tokens == PAD, 0.0, tf.math.log(cider / (1 + cider))))
