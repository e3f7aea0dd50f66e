"""Which token may come next."""

import numpy as np
import tensorflow as tf

from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.records.vocabulary import END, UNKNOWN

BANNED = -1e9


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
