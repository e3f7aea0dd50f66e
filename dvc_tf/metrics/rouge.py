"""ROUGE-L (Lin, 2004), as pycocoevalcap computes it."""

import numpy as np

from dvc_tf.metrics.cache import compiled
from dvc_tf.metrics.corpora import Corpora
from dvc_tf.metrics.ngrams import ngram_keys


@compiled
def _common_lengths(words: np.ndarray, offsets: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The length of each pair's longest common subsequence."""
    lengths, row = np.empty(len(pairs), np.int64), np.empty(len(words), np.int64)
    for pair in range(len(pairs)):
        start, end = offsets[pairs[pair, 1]], offsets[pairs[pair, 1] + 1]
        for j in range(start, end):
            row[j] = 0
        left = 0
        for i in range(offsets[pairs[pair, 0]], offsets[pairs[pair, 0] + 1]):
            diagonal = left = 0
            for j in range(start, end):
                left = max(left, row[j], diagonal + (words[i] == words[j]))
                diagonal, row[j] = row[j], left
        lengths[pair] = left
    return lengths


def rouge_scores(corpora: Corpora) -> np.ndarray:
    """The score of each item. Only U+0020 parts words here, so an empty sentence has one empty word."""
    words, offsets = ngram_keys((text.split(" ") for text in corpora.texts), orders=1)
    shares = _common_lengths(words[0], offsets, corpora.pairs)[:, None] / np.diff(offsets)[corpora.pairs]
    precision, recall = np.maximum.reduceat(shares, corpora.item_offsets[:-1]).T
    return 2.44 * precision * recall / np.where(recall > 0, recall + 1.44 * precision, 1)
