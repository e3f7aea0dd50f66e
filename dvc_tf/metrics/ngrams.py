"""Sentences as arrays of numbered n-grams, for BLEU, ROUGE-L and CIDEr."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dvc_tf.metrics.corpora import offsets_of
from dvc_tf.metrics.memo import Memo

ORDERS = 4
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Ngrams(NamedTuple):
    numbers: np.ndarray  # [orders, words]: the n-gram that starts at each word; 0 if the sentence ends first.
    offsets: np.ndarray  # Of each sentence, into the words.
    keys: np.ndarray  # For each number, a 64-bit hash that is the same in every process. Sorted.


_WORD_KEYS = Memo(lambda word: hashlib.blake2b(word.encode(), digest_size=8).digest())


def ngram_keys(sentences: Iterable[list[str]], orders: int = ORDERS) -> tuple[np.ndarray, np.ndarray]:
    """The hashes [orders, words], 0 where the sentence ends first, and the offsets of the sentences."""
    packs = [b"".join(map(_WORD_KEYS.__getitem__, words)) for words in sentences]
    offsets = offsets_of(map(len, packs)) // 8
    words = np.frombuffer(b"".join(packs), np.uint64)
    words_left = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(len(words))
    keys = np.zeros((orders, len(words)), np.uint64)
    keys[0] = words
    for order in range(1, orders):
        keys[order, :-1] = (keys[order - 1, 1:] * _MULTIPLIER + words[:-1]) * (words_left[:-1] > order)
    return keys, offsets


def number_ngrams(sentences: Iterable[list[str]], orders: int = ORDERS) -> Ngrams:
    keys, offsets = ngram_keys(sentences, orders)
    distinct, numbers = np.unique(np.append(keys, np.uint64(0)), return_inverse=True)
    return Ngrams(numbers[:-1].reshape(keys.shape), offsets, distinct)
