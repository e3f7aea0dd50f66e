"""Embedding many tokens, of which few are distinct."""

from collections.abc import Callable

import tensorflow as tf

from dvc_tf.layers.linear import distinct, take
from dvc_tf.layers.recurrence import Nest
from dvc_tf.models.decoding.captioner import Captioner


def embedder(
    captioner: Captioner, tokens: tf.Tensor, training: bool = False
) -> tuple[Callable[[tf.Tensor], Nest], tf.Tensor]:
    """A function, and a key for each of `tokens`. Given some of the keys, it embeds their tokens."""
    if not captioner.row_wise:
        return lambda keys: captioner.embed(keys, training), tokens
    words, places = distinct(tokens)
    embedded = captioner.embed(words, training)
    return lambda keys: tf.nest.map_structure(lambda x: take(x, keys), embedded), places
