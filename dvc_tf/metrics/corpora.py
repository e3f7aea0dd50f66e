"""Many small corpora, laid out flat so that one call scores them all."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Corpora(NamedTuple):
    """A corpus is a run of items, and an item is a run of pairs that share their hypothesis."""

    texts: Sequence[str]  # Tokenized.
    pairs: np.ndarray  # int64 [pairs, 2]: a hypothesis and a reference, as places in `texts`.
    item_offsets: np.ndarray  # Into `pairs`. No item is empty.
    corpus_offsets: np.ndarray  # Into the items. No corpus is empty.

    def sum_by_corpus(self, item_values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(item_values, self.corpus_offsets[:-1])

    def mean_by_corpus(self, item_values: np.ndarray) -> np.ndarray:
        return self.sum_by_corpus(item_values) / np.diff(self.corpus_offsets)


def offsets_of(lengths: Iterable[int]) -> np.ndarray:
    return np.cumsum([0, *lengths], dtype=np.int64)


def number_texts(texts: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The distinct texts, and the place of each given text among them."""
    places: dict[str, int] = {}
    numbers = np.array([places.setdefault(text, len(places)) for text in texts], np.int64)
    return list(places), numbers
