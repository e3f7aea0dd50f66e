"""The graph's kernel temporal segmentation, which exports need, against the one in NumPy."""

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.captioning.pretrained.partition import partition
from dvc_tf.layers.structures import Video
from dvc_tf.models.proposals.change_points import ChangePoints
from tests.models.proposals.batches import listed

SPECS = [tf.TensorSpec([None, None, None]), tf.TensorSpec([None], tf.int32), tf.TensorSpec([None])]
PROPOSER = ChangePoints(penalty=0.02, noise_penalty=1.0, min_seconds=2.0)
propose = tf.function(lambda *video: PROPOSER.propose(Video(*video)), SPECS, autograph=False)


@given(st.lists(st.integers(2, 7), min_size=1, max_size=6), st.sampled_from([0.1, 0.5, 1.5]))
def test_both_cut_the_same_rows_at_the_same_price_in_the_same_places(lengths, noise):
    random, count, width = np.random.default_rng(0), sum(lengths), 32
    levels = np.repeat(random.normal(size=(len(lengths), width)), lengths, 0)
    features = np.float32(levels + noise * random.normal(size=levels.shape))
    [events] = listed(propose(features[None], tf.constant([count]), tf.constant([float(count)])))

    rows = features - features.mean(0, dtype=float)
    squares = np.square(rows).sum(1, keepdims=True)
    rows /= np.sqrt(np.maximum(squares, squares.mean()))
    rows -= rows.mean(0)
    usual_step = np.sort([0, *np.square(np.diff(rows, axis=0)).sum(1) / 2])[count // 2]
    price = max(0.02 * np.square(rows).sum(), (1 + 4 * np.log(count) / width) * usual_step)
    assert np.unique(events[:, :2].round()).tolist() == partition(rows, lambda _: price, 2)
