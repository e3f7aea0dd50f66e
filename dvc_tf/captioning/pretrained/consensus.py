"""How far sentences agree, by CIDEr with the word weights of a user's labels. S is sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import wording
from dvc_tf.metrics.ngrams import number_ngrams

KEPT_ORDERS = 2
"""Longer runs of words all count as rare, so that no sentence can be pieced together from the table."""


class Rarities(NamedTuple):
    """The sorted hashes `keys` of the words and pairs of words that several events share, and their weights.

    Everything else weighs 1.
    """

    keys: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, events: Sequence[Sequence[str]]) -> "Rarities":
        """From each event's sentences."""
        held = [number_ngrams(map(wording.words, sentences), KEPT_ORDERS).keys for sentences in events]
        keys, counts = np.unique(np.concatenate(held), return_counts=True)
        weights = 1 - np.log(counts) / np.log(len(events) + 1)
        return cls(keys[counts > 1], weights[counts > 1].astype(np.float32))

    def agreement(self, sentences: Sequence[str]) -> np.ndarray:
        """[S, S], up to 1: each sentence's score with each other one as its reference."""
        from dvc_tf.metrics.cider import cider_of_pairs

        ngrams, count = number_ngrams(map(wording.words, sentences)), len(sentences)
        rarity = np.ones(len(ngrams.keys))
        _, theirs, ours = np.intersect1d(ngrams.keys, self.keys, assume_unique=True, return_indices=True)
        rarity[theirs] = self.weights[ours]
        pairs, tally = np.argwhere(np.ones((count, count))).copy(), np.zeros((len(rarity), 2), np.int64)
        return cider_of_pairs(ngrams, pairs, rarity, tally).reshape(count, count) / 10

    def typical(self, sentences: Sequence[str], count: int) -> tuple[str, ...]:
        """At most `count` of an event's sentences: those that agree best with the others, the best first."""
        scores = self.agreement(sentences)
        order = np.argsort(scores.diagonal() - scores.sum(1), kind="stable")
        return tuple(sentences[place] for place in order[:count])
