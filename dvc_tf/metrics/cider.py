"""CIDEr-D (Vedantam et al., 2015), which pycocoevalcap reports as CIDEr."""

import math

import numpy as np

from dvc_tf.metrics.cache import compiled
from dvc_tf.metrics.ngrams import Ngrams


def rarities(ngrams: Ngrams, documents: np.ndarray) -> np.ndarray:
    """Each n-gram's log inverse document frequency, given each sentence's document: 0, 1 and so on."""
    size = documents.max() + 1
    uses = np.unique(ngrams.numbers * size + np.repeat(documents, np.diff(ngrams.offsets)))
    return np.log(size / np.bincount(uses // size, minlength=len(ngrams.keys)).clip(1))


@compiled
def cider_of_pairs(ngrams: Ngrams, pairs: np.ndarray, rarity: np.ndarray, tally: np.ndarray) -> np.ndarray:
    """The score of each pair. `rarity` is as `rarities` gives it.

    `tally` is working space: int64 zeros [n-grams, 2], which are zeros again afterwards.
    """
    numbers, offsets, _ = ngrams
    scores = np.empty(len(pairs))
    for pair in range(len(pairs)):
        total = 0.0
        for order in range(4):
            for side in range(2):
                for i in range(offsets[pairs[pair, side]], offsets[pairs[pair, side] + 1] - order):
                    tally[numbers[order, i], side] += 1
            product = hyp_norm = ref_norm = 0.0
            for side in range(2):
                for i in range(offsets[pairs[pair, side]], offsets[pairs[pair, side] + 1] - order):
                    gram = numbers[order, i]
                    hyp, ref = tally[gram, 0] * rarity[gram], tally[gram, 1] * rarity[gram]
                    product += min(hyp, ref) * ref
                    hyp_norm += hyp * hyp
                    ref_norm += ref * ref
                    tally[gram, 0] = tally[gram, 1] = 0
            if product > 0:
                total += product / math.sqrt(hyp_norm * ref_norm)
        hyp_words = offsets[pairs[pair, 0] + 1] - offsets[pairs[pair, 0]]
        ref_words = offsets[pairs[pair, 1] + 1] - offsets[pairs[pair, 1]]
        scores[pair] = 2.5 * total * math.exp(-((hyp_words - ref_words) ** 2) / 72)
    return scores


@compiled
def cider_of_items(
    ngrams: Ngrams, pairs: np.ndarray, item_offsets: np.ndarray, corpus_offsets: np.ndarray
) -> np.ndarray:
    """The score of each item, with the document frequencies of its own corpus's references."""
    numbers, offsets, keys = ngrams
    scores, rarity = np.zeros(len(item_offsets) - 1), np.zeros(len(keys))
    tally, documents = np.zeros((len(keys), 2), np.int64), np.zeros(len(keys), np.int64)
    last_item = np.zeros(len(keys), np.int64)  # Counting from 1: the last whose references had the n-gram.
    logs = np.zeros(len(item_offsets))
    for count in range(1, len(logs)):
        logs[count] = math.log(count)
    for corpus in range(len(corpus_offsets) - 1):
        first, end = corpus_offsets[corpus], corpus_offsets[corpus + 1]
        for item in range(first, end):
            for pair in range(item_offsets[item], item_offsets[item + 1]):
                for order in range(4):
                    for i in range(offsets[pairs[pair, 1]], offsets[pairs[pair, 1] + 1] - order):
                        gram = numbers[order, i]
                        if last_item[gram] <= item:
                            documents[gram] = documents[gram] + 1 if last_item[gram] > first else 1
                            last_item[gram] = item + 1
        own = pairs[item_offsets[first] : item_offsets[end]]
        for pair in range(len(own)):
            for side in range(2):
                for order in range(4):
                    for i in range(offsets[own[pair, side]], offsets[own[pair, side] + 1] - order):
                        gram = numbers[order, i]
                        holders = documents[gram] if last_item[gram] > first else 0
                        rarity[gram] = logs[end - first] - logs[holders]
        pair_scores = cider_of_pairs(ngrams, own, rarity, tally)
        for item in range(first, end):
            share = 1 / (item_offsets[item + 1] - item_offsets[item])
            for pair in range(item_offsets[item], item_offsets[item + 1]):
                scores[item] += share * pair_scores[pair - item_offsets[first]]
    return scores
