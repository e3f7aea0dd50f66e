import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.layers import randomness
from dvc_tf.models.proposals import dbg_sampling
from dvc_tf.models.proposals.dbg import DBG, _relu_and_dropout, balanced_loss
from dvc_tf.models.proposals.dbg_sampling import TiledMatrix
from dvc_tf.timeline import Timing
from tests.models.proposals.batches import SAMPLES, affine, batch, listed, overlap, shake, sigmoid

BINS = 11
CELLS = list(itertools.combinations_with_replacement(range(BINS), 2))
SPANS = [(first / BINS, (last + 1) / BINS) for first, last in CELLS]


@pytest.fixture(scope="module")
def model():
    model = DBG(units=4, bins=BINS, max_proposals=30)
    model.propose(batch(SAMPLES)[0])
    shake(model)
    return model


def at(values, place):
    """Linear interpolation between the rows of `values`, held at both ends."""
    return np.array([np.interp(place, np.arange(len(values)), channel) for channel in values.T])


def plain_samples(values):
    samples = []
    for first, last in CELLS:
        reach = (last - first + 1) / 5
        places = [
            *np.linspace(first - reach, first + reach, 8),
            *np.linspace(first, last, 16),
            *np.linspace(last - reach, last + reach, 8),
        ]
        samples.append(at(values, places).T.ravel())
    return np.array(samples)


def plain_maps(model, features):
    """Actionness [3, N], completeness [C] and boundaries [C, 2], all as probabilities."""
    edges = np.clip(np.linspace(0, len(features), BINS + 1) - 0.5, 0, len(features) - 1)
    rows = np.array([at(features, np.linspace(*pair, 3)).mean(1) for pair in itertools.pairwise(edges)])

    def convolve(layers, values):
        for layer in layers:
            padded = np.pad(values, [(1, 1), (0, 0)])
            values = np.array([affine(layer.affine, padded[t : t + 3].ravel()) for t in range(BINS)]).clip(0)
        return values

    def head(layers, values):
        return sigmoid(affine(layers[2], affine(layers[1], affine(layers[0], values).clip(0)).clip(0)))

    streams = [convolve(model.spatial, rows[:, :3]), convolve(model.motion, rows[:, 2:])]
    streams.append(sum(streams))
    action = np.array([sigmoid(affine(*pair)) for pair in zip(model.actionness, streams, strict=True)])
    cells = (plain_samples(streams[2]) @ model.cells.kernel.numpy() + model.cells.bias.numpy()).clip(0)
    completeness = head(model.completeness, plain_samples(action.mean(0)))
    return action[..., 0], completeness[:, 0], head(model.boundaries, cells)


def plain_soft_nms(scores, limit):
    left, taken = dict(zip(SPANS, scores, strict=True)), []
    while len(taken) < limit:
        best = max(left, key=left.get)
        taken.append((*best, left.pop(best)))
        for span in left:
            if overlap(span, best) > 0.65 + 0.25 * (best[1] - best[0]):
                left[span] *= np.exp(-(overlap(span, best) ** 2) / 0.75)
    return np.array(taken)


def test_the_cheap_sampling_equals_a_literal_loop():
    rng = np.random.default_rng(0)
    values, kernel = rng.normal(size=(2, BINS, 3)), rng.normal(size=(32, 3, 4))
    found = dbg_sampling.sample_and_project(tf.constant(values, tf.float32), tf.constant(kernel, tf.float32))
    np.testing.assert_allclose(
        found, [plain_samples(one) @ kernel.reshape(-1, 4) for one in values], atol=1e-4
    )


@settings(max_examples=20)
@given(st.integers(0, 2**31), st.integers(1, 12), st.integers(1, 9), st.integers(1, 4))
def test_a_tiled_matrix_and_its_gradient_equal_the_dense_matrix(seed, rows, size, tiles):
    rng = np.random.default_rng(seed)
    columns, values = rng.integers(size, size=(rows, 3)), rng.normal(size=(rows, 3)).astype(np.float32)
    dense = np.einsum("re,rec->rc", values, np.eye(size)[columns])
    matrices, pull = tf.constant(rng.normal(size=(2, size, 5)), tf.float32), rng.normal(size=(2, rows, 5))
    with tf.GradientTape() as tape:
        tape.watch(matrices)
        found = TiledMatrix(columns, values, 7 * rng.integers(tiles, size=rows)).times(matrices, True)
    np.testing.assert_allclose(found, dense @ matrices.numpy(), atol=1e-5)
    gradient = tape.gradient(found, matrices, tf.constant(pull, tf.float32))
    np.testing.assert_allclose(gradient, dense.T @ pull, atol=1e-5)


def test_the_heads_dropout_drops_its_share_and_keeps_the_mean():
    with randomness.seeded((1, 2)):
        first, second = (_relu_and_dropout(tf.ones([301, 333]), 0.3, True).numpy() for _ in range(2))
    assert ((first == 0).mean(), first.mean()) == pytest.approx((0.3, 1), abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.09, abs=0.01)


@pytest.mark.parametrize("training", [False, True])
def test_the_heads_gradient_passes_where_a_value_did(training):
    values = tf.constant(np.random.default_rng(0).normal(size=(7, 9)), tf.float32)
    with tf.GradientTape() as tape, randomness.seeded((1, 2)):
        tape.watch(values)
        result = _relu_and_dropout(values, 0.5, training)
    assert not np.any(result[values < 0])
    assert set(np.ravel(result / values)) == {0, 1 + training}
    np.testing.assert_allclose(tape.gradient(result, values), result / values)


def test_soft_nms_equals_a_literal_loop_to_the_last_span():
    scores = np.random.default_rng(0).uniform(size=(2, len(SPANS))).astype(np.float32)
    found = dbg_sampling.soft_nms(tf.constant(SPANS), tf.constant(scores), tf.ones(2), len(SPANS))
    np.testing.assert_allclose(listed(found), [plain_soft_nms(one, len(SPANS)) for one in scores], atol=1e-6)


def test_scores_join_completeness_with_the_mean_boundaries(model):
    firsts, lasts = np.array(CELLS).T
    for one, found in zip(SAMPLES, listed(model.propose(batch(SAMPLES)[0])), strict=True):
        _, completeness, boundaries = plain_maps(model, one.features)
        scores = [
            whole * boundaries[firsts == first, 0].mean() * boundaries[lasts == last, 1].mean()
            for whole, (first, last) in zip(completeness, CELLS, strict=True)
        ]
        np.testing.assert_allclose(found[:, 2], plain_soft_nms(scores, 30)[:, 2], rtol=1e-3)


@pytest.mark.parametrize(("longest", "bins"), [(0.001, 1), (0.3, 4)])
def test_longest_leaves_the_shorter_spans_as_they_were(model, longest, bins):
    video, short = batch(SAMPLES)[0], DBG(units=4, bins=BINS, longest=longest)
    kept = [last - first < bins for first, last in CELLS]
    assert short.propose(video).count.numpy().tolist() == [sum(kept)] * len(SAMPLES)
    short.set_weights(model.get_weights())
    for found, whole in zip(short.maps(video, False)[1:], model.maps(video, False)[1:], strict=True):
        np.testing.assert_allclose(found, whole.numpy()[..., kept], atol=1e-5)


def test_losses_equal_literal_loops(model):
    one = SAMPLES[0]
    truth = one.truth / one.duration
    action, completeness, boundaries = plain_maps(model, one.features)

    def positive(index, spans):
        return any(
            min((index + 1) / BINS, end) - max(index / BINS, start) > 0.5 / BINS for start, end in spans
        )

    def balanced(chances, labels):
        labels = np.array(labels)
        return -(np.log(chances[labels]).mean() + np.log(1 - chances[~labels]).mean()) / 2

    targets = np.array([max(overlap(span, true) for true in truth) for span in SPANS])
    high, low = targets > 0.6, targets <= 0.2
    kinds = [high, ~high & ~low, low]
    kept = [min(kind.sum(), share * high.sum()) for kind, share in zip(kinds, (1, 1, 2), strict=True)]
    errors = [((completeness - targets)[kind] ** 2 / 2).mean() for kind in kinds]
    windows = [[(time - 1 / BINS, time + 1 / BINS) for time in side] for side in truth.T]
    wanted = {
        "actionness": 2
        * np.mean([balanced(row, [positive(i, truth) for i in range(BINS)]) for row in action]),
        "completeness": 10 * np.average(errors, weights=kept),
        "boundaries": sum(
            balanced(boundaries[:, side], [positive(cell[side], windows[side]) for cell in CELLS])
            for side in (0, 1)
        ),
    }
    video, _, events = batch([one], extra=1)
    found = {name: float(total / n) for name, (total, n) in model.loss_terms(video, events, False).items()}
    assert found == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("label", [0.0, 1.0])
def test_the_balanced_loss_survives_a_single_class(label):
    assert float(balanced_loss(tf.zeros(4), tf.fill([4], label))) == pytest.approx(np.log(2) / 2)


def test_the_penalty_weighs_each_kernel_by_its_place(model):
    def squares(*layers):
        return sum(np.square(w).sum() for layer in layers for w in layer.get_weights() if w.ndim == 2)

    wanted = 1e-3 * squares(*model.spatial, *model.motion, *model.actionness) + 1e-4 * squares(model.cells)
    wanted += 1e-5 * squares(*model.completeness, *model.boundaries)
    assert float(model.penalty()) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize(("segments", "times"), [([], 1), ([[0, 1]], 2), ([[0, 5]], 1), ([[0, 10]], 1)])
def test_videos_of_short_events_are_seen_twice(model, segments, times):
    assert model.repeats(Timing(10.0, 5, np.reshape(segments, (-1, 2)))) == times
