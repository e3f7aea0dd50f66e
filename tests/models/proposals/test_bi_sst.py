import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.models.proposals.bi_sst import BiSST, cluster_lengths
from dvc_tf.timeline import Timing
from tests.models.proposals.batches import SAMPLES, affine, batch, listed, overlap, shake, sigmoid
from tests.models.proposals.plain_cells import lstm


@pytest.fixture(scope="module")
def model():
    model = BiSST(units=4, anchors=4)
    model.adapt([one.timing for one in SAMPLES])
    model.propose(batch(SAMPLES)[0])
    shake(model)
    return model


def plain_context(model, one):
    return lstm(model.context.forward, one.features), lstm(model.context.backward, one.features[::-1])[::-1]


def plain_chances(model, one):
    forward, backward = plain_context(model, one)
    return sigmoid(affine(model.forward_head, forward)), sigmoid(affine(model.backward_head, backward))


def plain_labels(model, one):
    step = one.duration / len(one.features)
    labels = np.zeros((2, len(one.features), model.anchors.count))
    for row in range(len(one.features)):
        for anchor, length in enumerate(model.anchors.lengths.numpy()):
            spans = [((row + 1) * step - length, (row + 1) * step), (row * step, row * step + length)]
            labels[:, row, anchor] = [any(overlap(span, true) > 0.5 for true in one.truth) for span in spans]
    return labels


def test_context_is_in_time_order_and_zero_on_padding(model):
    found = np.stack(model.context(batch(SAMPLES, fill=5.0, extra=1)[0]), 1)
    for one, states in zip(SAMPLES, found, strict=True):
        np.testing.assert_allclose(states[:, : len(one.features)], plain_context(model, one), atol=1e-5)
        assert not states[:, len(one.features) :].any()


@pytest.mark.parametrize("balance", [1, 0.5])
def test_loss_equals_a_loop_with_weights_from_the_label_counts(model, balance, monkeypatch):
    monkeypatch.setattr(model, "balance", balance)
    labels = np.concatenate([plain_labels(model, one) for one in SAMPLES], 1)
    chances = np.concatenate([plain_chances(model, one) for one in SAMPLES], 1)
    assert labels.any((1, 2)).all()
    weights = ((1 - labels[0]).sum(0) + 1) / (labels[0].sum(0) + 1)
    wanted = -(weights**balance * labels * np.log(chances) + (1 - labels) * np.log(1 - chances)).mean()

    video, _, truth = batch(SAMPLES)
    total, count = model.loss_terms(video, truth, False)["anchors"]
    assert float(total / count) == pytest.approx(wanted, rel=1e-5)


def test_fusion_multiplies_the_scores_at_both_ends_and_skips_repeats(model):
    for one, found in zip(SAMPLES, listed(model.propose(batch(SAMPLES)[0])), strict=True):
        forward, backward = plain_chances(model, one)
        step, wanted = one.duration / len(forward), {}
        for row in range(len(forward)):
            for anchor, length in enumerate(model.anchors.lengths.numpy()):
                start = max((row + 1) * step - length, 0)
                start_row = min(math.floor(start / step + 0.5), len(forward) - 1)
                wanted.setdefault(
                    (start, (row + 1) * step), forward[row, anchor] * backward[start_row, anchor]
                )
        ranked = sorted(((*span, score) for span, score in wanted.items()), key=lambda event: -event[2])
        np.testing.assert_allclose(found, ranked, atol=1e-4)


def test_anchors_find_clear_clusters():
    np.testing.assert_allclose(cluster_lengths(np.array([1, 2, 3, 20, 22, 24, 90, 110.0]), 3), [2, 22, 100])


@given(st.lists(st.integers(1, 50), min_size=1, max_size=30), st.integers(1, 12))
def test_anchors_are_sorted_and_within_the_lengths(lengths, count):
    centres = cluster_lengths(np.array(lengths, float), count)
    assert len(centres) == count
    assert (np.diff(np.r_[min(lengths), centres, max(lengths)]) >= -1e-9).all()


@pytest.mark.parametrize("segments", [[], [[3, 3]], [[0, 5], [5, 10]]])
def test_too_few_distinct_lengths_still_give_distinct_proposals(segments):
    model = BiSST(units=2, anchors=5)
    model.adapt([Timing(10.0, 4, np.reshape(segments, (-1, 2)))])
    (found,) = listed(model.propose(batch(SAMPLES[:1])[0]))
    assert (found[:, 0] < found[:, 1]).all()
    assert len(np.unique(found[:, :2], axis=0)) == len(found) > 0
