"""The selectors that are not trained."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.models.proposals.best_sequence import BestSequence
from dvc_tf.models.proposals.fitted_top_k import FittedTopK
from dvc_tf.models.proposals.top_k import TopK
from dvc_tf.timeline import Timing
from tests.models.proposals.batches import SAMPLES, batch, events_of, listed, overlap

spans = st.tuples(st.integers(0, 12), st.integers(0, 4)).map(lambda pair: (pair[0], sum(pair)))
candidates = st.lists(st.tuples(spans, st.integers(0, 10).map(lambda n: n / 10)), min_size=1, max_size=7)


def select(selector, segments, scores):
    return listed(selector.select(batch(SAMPLES[:1] * len(segments))[0], events_of(segments, scores)))


@pytest.mark.parametrize(
    ("options", "starts"),
    [({}, [1, 20, 40]), ({"nms": 1}, [1, 0, 20, 40]), ({"count": 2}, [1, 20]), ({"min_score": 0.5}, [1, 20])],
)
def test_top_k_keeps_the_best_that_do_not_overlap(options, starts):
    (found,) = select(TopK(**options), [[[0, 10], [1, 10], [20, 30], [40, 50]]], [[0.8, 0.9, 0.5, 0.1]])
    assert found[:, 0].tolist() == starts


def test_top_k_keeps_the_best_even_below_the_minimum():
    (found,) = select(TopK(min_score=0.9), [[[0, 1], [2, 3]]], [[0.1, 0.2]])
    assert found[:, 0].tolist() == [2]


@pytest.mark.parametrize(
    ("length", "options", "threshold"),
    [(10, {}, 0.1), (20, {}, 1 / 3), (10, {"min_nms": 0.25}, 0.25), (20, {"min_nms": 0.25}, 1 / 3)],
)
def test_fitted_top_k_takes_its_count_and_threshold_from_the_training_events(length, options, threshold):
    selector = FittedTopK(max_events=6, **options)
    selector.adapt([Timing(10.0 * n, n, np.arange(n)[:, None] * 10.0 + [0, length]) for n in (2, 5, 9)])
    assert float(selector.threshold) == pytest.approx(threshold)
    video = batch(SAMPLES)[0]._replace(duration=np.float32([1, 30, 41, 900]))
    found = selector.select(video, events_of([np.arange(9)[:, None] / 9 + [0, 0.1]] * 4))
    assert found.count.numpy().tolist() == [1, 3, 4, 6]


@given(st.lists(candidates, min_size=1, max_size=3), st.sampled_from([0, 0.5, 1.5, 9]), st.integers(1, 5))
def test_best_sequence_equals_exhaustive_search(videos, density, longest):
    segments, scores = zip(*(zip(*video, strict=True) for video in videos), strict=True)
    for video, found in zip(videos, select(BestSequence(density, longest), segments, scores), strict=True):

        def value(sequence, video=video):
            gains = sum(chance * overlap(span, other) ** 3 for span in sequence for other, chance in video)
            return gains / (len(sequence) + density * sum(chance for _, chance in video))

        def apart(sequence):
            return all(one[1] <= other[0] for one, other in itertools.pairwise(sequence))

        ordered = sorted(span for span, _ in video)
        every = (s for size in range(1, longest + 1) for s in itertools.combinations(ordered, size))
        assert apart(found)
        assert 1 <= len(np.unique(found, axis=0)) == len(found) <= longest
        assert value(found) == pytest.approx(max(map(value, filter(apart, every))), abs=1e-5)


def test_candidates_outside_the_pool_still_lend_their_support():
    segments, scores = [[[0, 10], [5, 15], [5, 14], [6, 15]]], [[0.3, 0.25, 0.2, 0.2]]
    (found,) = select(BestSequence(max_candidates=2), segments, scores)
    np.testing.assert_allclose(found, [[5, 15, 0.3 / 27 + 0.25 + 0.4 * 0.9**3]], rtol=1e-5)
