from collections import Counter

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.models.decoding.consensus import agreement

SENTENCES = st.lists(st.lists(st.integers(4, 6), min_size=1, max_size=6), min_size=3, max_size=3)


def grams(words):
    return Counter(tuple(words[i : i + n]) for n in range(1, 5) for i in range(len(words) - n + 1))


@given(st.lists(SENTENCES, min_size=1, max_size=3))
def test_agreement_equals_a_loop_over_pairs(events):
    size = 1 + max(len(words) for event in events for words in event)
    tokens = [[[*words, 2] + [0] * (size - 1 - len(words)) for words in event] for event in events]
    expected = [
        [
            np.mean([(grams(words) & grams(other)).total() for other in event[:i] + event[i + 1 :]])
            / (0.85 * np.mean([len(other) for other in event]) + 0.15 * len(words))
            for i, words in enumerate(event)
        ]
        for event in events
    ]
    np.testing.assert_allclose(agreement(tf.constant(tokens), 7), expected, atol=1e-5)
