"""From pairs of tokenized sentences to METEOR's counts."""

from collections.abc import Sequence

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.meteor.candidates import IS_FUNCTION, Sentences, find_candidates, find_phrases
from dvc_tf.metrics.meteor.formula import NUM_COUNTS
from dvc_tf.metrics.meteor.index import load_index
from dvc_tf.metrics.meteor.normalize import normalize
from dvc_tf.metrics.meteor.search import LARGEST_PAIR, align
from dvc_tf.metrics.meteor.words import pack_word


def _pack(texts: Sequence[str]) -> Sentences:
    index, packs, lengths = load_index(), [], [0]
    for text in texts:
        words = normalize(text)
        lengths.append(len(words))
        packs.append(b"".join(map(pack_word, words)))
    packed, offsets = np.frombuffer(b"".join(packs), np.int32), np.cumsum(lengths, dtype=np.int64)
    places, phrases, phrase_offsets = find_phrases(packed, offsets, index.last_word, index.child_offsets)
    return Sentences(packed, places, offsets, phrases, phrase_offsets)


def meteor_counts(texts: Sequence[str], pairs: np.ndarray) -> np.ndarray:
    """The jar's counts [N, 23] for `pairs` [N, 2], which name a hypothesis and a reference in `texts`."""
    index, sentences = load_index(), _pack(texts)
    pairs = np.ascontiguousarray(pairs, np.int64).reshape(-1, 2)
    lengths = np.diff(sentences.word_offsets)[pairs]
    for pair in np.flatnonzero(lengths[:, 0] * lengths[:, 1] > LARGEST_PAIR):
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
            align(
                found,
                offsets,
                pairs[start : start + done],
                sentences.word_offsets,
                is_function,
                counts[start:],
            )
        else:
            found = np.empty((4 * len(found), 5), np.int32)
        start += done
    return counts
