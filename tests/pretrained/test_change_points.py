import itertools
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.pretrained import proposal_scores
from dvc_tf.errors import DvcError
from dvc_tf.layers.structures import Video
from dvc_tf.models.proposals.change_points import ChangePoints, _best_cuts
from dvc_tf.runs import catalog
from dvc_tf.runs.config import Recipe

SPECS = [tf.TensorSpec([None, None, None]), tf.TensorSpec([None], tf.int32), tf.TensorSpec([None])]
PROPOSER = ChangePoints()
propose = tf.function(lambda *video: PROPOSER.propose(Video(*video)), SPECS, autograph=False)


def steps(lengths, width=32, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    levels = np.repeat(random.normal(size=(len(lengths), width)), lengths, 0)
    return (levels + noise * random.normal(size=levels.shape)).astype(np.float32)


def edges(rows, duration):
    events = propose(rows[None], [len(rows)], [duration])
    return np.unique(events.segments[0, : events.count[0]]).tolist()


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e4, 1e5)])
@pytest.mark.parametrize(("width", "stretch"), [(8, 1), (512, 1), (32, 30)])
def test_planted_changes_are_found_at_any_scale_width_and_length(width, stretch, scale, shift):
    rows = steps(np.array([20, 7, 40, 13]) * stretch, width, noise=0.3) * scale + shift
    assert edges(rows, 160.0) == pytest.approx([0, 40, 54, 134, 160], abs=0.2)


@pytest.mark.parametrize(("count", "noise"), [(1, 1), (2, 1), (40, 0), (40, 1), (400, 1)])
def test_a_video_without_change_stays_whole(count, noise):
    assert edges(steps([count], noise=noise), 50.0) == [0, 50]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.floats(0.01, 5000))
def test_events_partition_the_video_whatever_its_neighbours(lengths, duration):
    rows = steps(lengths)
    batch = np.stack([np.pad(rows, [(0, 90 - len(rows)), (0, 0)], constant_values=1e30), steps([45, 45])])
    events = propose(batch, [len(rows), 90], [duration, 9.0])
    segments, scores = (x.numpy()[0, : events.count[0]] for x in (events.segments, events.scores))
    assert scores[0] == 1 and (np.diff(scores) <= 0).all() and scores[-1] >= 0
    assert sorted(segments.tolist()) == [list(pair) for pair in itertools.pairwise(edges(rows, duration))]
    assert (segments.min(), segments.max()) == (0, np.float32(duration))
    assert np.diff(segments).min() >= 0.99 * min(duration, 1)


@given(st.integers(1, 7), st.integers(1, 3), st.integers(0, 99))
def test_the_search_equals_trying_every_partition(size, shortest, seed):
    shortest, profits = min(shortest, size), np.random.default_rng(seed).normal(size=(size + 1, size + 1))
    inner = (cuts for n in range(size) for cuts in itertools.combinations(range(1, size), n))
    allowed = [[0, *cuts, size] for cuts in inner if np.diff([0, *cuts, size]).min() >= shortest]
    best = max(allowed, key=lambda cuts: profits[cuts[1:], cuts[:-1]].sum())
    assert _best_cuts(tf.constant(profits), tf.constant(shortest), size).numpy().tolist() == best


def test_values_that_are_not_finite_spoil_no_neighbour():
    events = propose(np.stack([steps([30, 30]) * np.nan, steps([30, 30])]), [60, 60], [6.0, 6.0])
    assert sorted(events.segments[1, : events.count[1]].numpy().tolist()) == [[0, 3], [3, 6]]


def test_options_are_checked():
    proposer = {"name": "change_points", "max_events": 0}
    recipe = Recipe.model_validate({"captioner": {"name": "ta"}, "proposer": proposer})
    with pytest.raises(DvcError, match="max_events"):
        catalog.create(recipe, "proposer")


def test_it_beats_equal_parts_on_real_cooking_videos(real_data, tmp_path):
    shutil.copy(real_data / "captaincook4d/val.json", tmp_path)
    (tmp_path / "features").mkdir()
    with np.load(real_data / "captaincook4d/features_val.npz") as packed:
        for video in (name for name in packed if "." not in name):
            rows = packed[video] * packed[f"{video}.scale"] + packed[f"{video}.lo"]
            np.save(tmp_path / "features" / video, rows.astype(np.float32))
    scores = proposal_scores(tmp_path, "val")
    assert scores["no training"]["F1"] > scores["10 equal parts"]["F1"]
    assert scores["10 equal parts"]["F1"] == pytest.approx(0.276, abs=5e-4)
    assert scores["change points"]["F1"] > scores["10 equal parts"]["F1"]
