"""BLEU 1 to 4 (Papineni et al., 2002), with pycocoevalcap's smoothing constants."""

import numpy as np

from dvc_tf.metrics.cache import compiled
from dvc_tf.metrics.ngrams import Ngrams

BLEU_NAMES = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4")


@compiled
def bleu_counts(ngrams: Ngrams, pairs: np.ndarray, item_offsets: np.ndarray) -> np.ndarray:
    """For each item: matched n-grams (4), hypothesis n-grams (4) and the nearest reference length."""
    numbers, offsets, keys = ngrams
    counts = np.zeros((len(item_offsets) - 1, 9), np.int64)
    in_reference, allowed = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int64)
    for item in range(len(counts)):
        first, last = item_offsets[item], item_offsets[item + 1]
        start, end = offsets[pairs[first, 0]], offsets[pairs[first, 0] + 1]
        nearest = 1 << 40
        for pair in range(first, last):
            ref_start, ref_end = offsets[pairs[pair, 1]], offsets[pairs[pair, 1] + 1]
            length = ref_end - ref_start
            gap, least_gap = abs(length - (end - start)), abs(nearest - (end - start))
            if gap < least_gap or (gap == least_gap and length < nearest):
                nearest = length
            for order in range(4):
                for i in range(ref_start, ref_end - order):
                    in_reference[numbers[order, i]] += 1
                for i in range(start, end - order):
                    allowed[numbers[order, i]] = max(
                        allowed[numbers[order, i]], in_reference[numbers[order, i]]
                    )
                for i in range(ref_start, ref_end - order):
                    in_reference[numbers[order, i]] = 0
        counts[item, 8] = nearest
        for order in range(4):
            for i in range(start, end - order):
                counts[item, order] += allowed[numbers[order, i]] > 0
                counts[item, 4 + order] += 1
                allowed[numbers[order, i]] -= 1
            for i in range(start, end - order):
                allowed[numbers[order, i]] = 0
    return counts


def bleu_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The four scores of each row of `bleu_counts`, or of sums of rows."""
    precisions = np.cumprod((counts[:, :4] + 1e-15) / (counts[:, 4:8] + 1e-9), axis=1)
    ratio = (counts[:, 4] + 1e-15) / (counts[:, 8] + 1e-9)
    brevity = np.exp(1 - 1 / np.minimum(ratio, 1))
    return {name: precisions[:, k] ** (1 / (k + 1)) * brevity for k, name in enumerate(BLEU_NAMES)}
