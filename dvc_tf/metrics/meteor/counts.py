"""From pairs of tokenized sentences to METEOR's counts."""

from collections.abc import Sequence

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.corpora import offsets_of
from dvc_tf.metrics.meteor.candidates import IS_FUNCTION, Sentences, find_candidates, find_phrases
from dvc_tf.metrics.meteor.formula import NUM_COUNTS
from dvc_tf.metrics.meteor.index import load_index
from dvc_tf.metrics.meteor.search import LARGEST_PAIR, align
from dvc_tf.metrics.meteor.words import pack_sentence


def meteor_counts(texts: Sequence[str], pairs: np.ndarray) -> np.ndarray:
    """The jar's counts [N, 23] for `pairs` [N, 2], which name a hypothesis and a reference in `texts`."""
    index, packs = load_index(), list(map(pack_sentence, texts))
    packed, ends = np.frombuffer(b"".join(packs), np.int32), offsets_of(map(len, packs))[1:] // 4
    sentences = Sentences(packed, *find_phrases(packed, ends, index.last_word, index.child_offsets))
    pairs = np.ascontiguousarray(pairs, np.int64).reshape(-1, 2)
    lengths = np.diff(sentences.word_offsets)[pairs]
    if (too_large := lengths[:, 0] * lengths[:, 1] > LARGEST_PAIR).any():
        pair = too_large.argmax()
        raise DvcError(
            f"METEOR cannot align texts of {lengths[pair, 0]} and {lengths[pair, 1]} words; "
            f"the first begins {texts[pairs[pair, 0]][:60]!r}"
        )
    is_function = sentences.packed[sentences.places + IS_FUNCTION]
    counts, offsets = np.zeros((len(pairs), NUM_COUNTS), np.int64), np.empty(len(pairs) + 1, np.int64)
    found, start = np.empty((1 << 14, 5), np.int32), 0
    while start < len(pairs):
        done = find_candidates(sentences, pairs[start:], index.targets, index.target_offsets, found, offsets)
        if done:
            fitted = pairs[start : start + done]
            align(found, offsets, fitted, sentences.word_offsets, is_function, counts[start:])
        else:
            found = np.empty((4 * len(found), 5), np.int32)
        start += done
    return counts
