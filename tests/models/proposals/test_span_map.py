import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.models.proposals import span_map
from dvc_tf.models.proposals.span_map import SpanMap
from tests.models.proposals.batches import SAMPLES, batch, events_of, listed, overlap, sample

WHOLE = tf.constant([[0.0, 1.0]])


@given(st.integers(2, 200), st.data())
def test_the_grid_has_a_span_near_every_event(bins, data):
    grid = span_map.SpanGrid(bins)
    spans = list(zip(grid.starts, grid.ends, strict=True))
    start = data.draw(st.integers(0, bins - 1))
    event = (start, data.draw(st.integers(start + 1, bins)))
    assert (0, bins) in spans
    assert max(overlap(event, span) for span in spans) > 0.87


@pytest.mark.parametrize(
    ("window", "mass", "peak"), [([0, 1], 2, (2, 6)), ([0.2, 0.7], 1.5, (0, 4)), ([0.8, 1], 0, None)]
)
def test_each_event_spreads_the_share_of_it_that_is_in_the_window(window, mass, peak):
    grid = span_map.SpanGrid(20)
    truth = events_of([[[1, 3], [4, 6.6]]], fill=9.0, extra=1)
    targets = grid.targets(truth, tf.constant([10.0]), tf.constant([window], tf.float32))[0].numpy()
    assert targets.sum() == pytest.approx(mass, abs=1e-5)
    if peak:
        assert (grid.starts[targets.argmax()], grid.ends[targets.argmax()]) == peak


@pytest.mark.parametrize(("rows", "window"), [(4, (0, 1)), (8, (0, 1)), (80, (0, 1)), (80, (0.25, 0.75))])
def test_resampling_keeps_time_in_place(rows, window):
    clock = np.repeat((np.arange(rows)[:, None] + 0.5) / rows, 5, 1)
    video = batch([sample(0, rows, 0, 1)._replace(features=clock)], fill=9.0, extra=2)[0]
    found = span_map.resample(video, tf.constant([window], tf.float32), 8)[0, :, 0]
    np.testing.assert_allclose(found[1:-1], np.linspace(*window, 17)[3:-2:2], atol=1e-6)


def test_resampling_skips_no_row():
    video = batch([sample(0, 50, 0, 1)._replace(features=np.eye(50))])[0]
    assert (span_map.resample(video, WHOLE, 4).numpy().max(1) > 0).all()


def test_change_signals_mark_a_cut_whatever_the_scenes_show():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(2, 6)), 5, 0)
    turned = rows @ np.linalg.qr(rng.normal(size=(6, 6)))[0] + 3
    first, second = span_map.change_signals(tf.constant([rows, turned], tf.float32)).numpy()
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert np.flatnonzero(first[:, span_map.NEIGHBOURS.index(1)] < 0).tolist() == [4]
    assert (first[:, -1].argmax(), first[:, -2].argmax()) == (4, 5)


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    model = SpanMap(units=8, bins=20)
    model.adapt([one.timing for one in SAMPLES])
    return model


def test_the_loss_is_the_cross_entropy_of_the_scores_for_each_event(model):
    video, _, truth = batch(SAMPLES[:1])
    spans = model.grid.shares * SAMPLES[0].duration
    near = np.exp([[20 * overlap(true, span) for span in spans] for true in SAMPLES[0].truth])
    near *= np.where(model.grid.lengths < 16, 1, 4)
    targets = (near / near.sum(1, keepdims=True)).sum(0)
    scores = np.array([score for *_, score in sorted(listed(model.propose(video))[0].tolist())])
    wanted = -(targets * np.log(scores) + (1 - targets) * np.log1p(-scores)).sum()
    total, count = model.loss_terms(video, truth, False)["spans"]
    assert (float(total), float(count)) == pytest.approx((wanted, 3), rel=1e-4)


def test_durations_beyond_the_training_range_count_as_its_end(model):
    longest = max(one.duration for one in SAMPLES)
    videos = [SAMPLES[0]._replace(duration=longest * factor) for factor in (0.5, 1, 1000)]
    shorter, at_end, beyond = model.propose(batch(videos)[0]).scores.numpy()
    np.testing.assert_allclose(beyond, at_end, rtol=1e-4)
    assert not np.allclose(shorter, at_end, rtol=1e-3)
