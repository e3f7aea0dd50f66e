"""Learning where events begin and end, on made-up rows."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.adapting import pacing
from dvc_tf.adapting.cache import Lesson, Study
from dvc_tf.adapting.labels import Label, Video, _with_held_out
from dvc_tf.captioning.pretrained import pace, scenes
from dvc_tf.captioning.pretrained.pace import Pace, Piece

pytestmark = pytest.mark.usefixtures("quick_graphs")


def studied(number, rows, edges, whole=True):
    piece = scenes.piece_of(rows, 1.0, scenes.PRICES["normal"])
    labels = tuple(Label(start, end, ("x",)) for start, end in itertools.pairwise(edges))
    video = Video(str(number), "", str(number), len(rows), labels, whole, held_out=number % 5 == 0)
    found = [(start, end, False) for start, end in itertools.pairwise(piece.cuts)]
    return video, Study([Lesson(None, "edited", "", False)] * len(labels), found, [("edited", piece)])


def shots(number, per_event):
    """Shots of 5 to 9 s. The user's events hold several."""
    random = np.random.default_rng(number)
    lengths = random.integers(5, 10, 12)
    rows = random.normal(size=(12, 32)).repeat(lengths, 0)
    return studied(number, rows, np.cumsum([0, *lengths])[::per_event].tolist())


def flashes(number):
    """An event begins with one odd frame, which the scatter of a part hardly shows."""
    random = np.random.default_rng(number)
    edges = np.cumsum([0, *random.integers(8, 30, 5)])
    rows = 0.05 * random.normal(size=(edges[-1], 32))
    rows[edges[1:-1]] += random.normal(size=(4, 32))
    return studied(number, rows, edges.tolist())


def test_a_few_videos_set_the_level_of_detail():
    paced = pacing.fit([shots(number, 3) for number in range(6)])
    assert not paced.proposer and paced.videos == 6 and 18 < paced.pace.seconds < 24
    assert paced.after > paced.before + 0.2


def test_labels_that_the_cuts_already_fit_show_no_gain():
    paced = pacing.fit([shots(number, 1) for number in range(6)])
    assert paced.after <= paced.before == 1


def test_many_videos_train_a_proposer_that_the_constants_cannot_replace(monkeypatch):
    videos = [flashes(number) for number in range(30)]
    paced = pacing.fit(videos)
    assert paced.proposer and paced.videos == 6 and paced.after > 0.9
    monkeypatch.setattr(pacing, "LEAST_VIDEOS_FOR_A_PROPOSER", 100)
    assert pacing.fit(videos).after < paced.after - 0.1


def test_a_small_gain_is_taken_for_luck():
    assert [pacing.Paced(Pace(9), ["running"], [], 7, 0.45, f1).has_gained for f1 in (0.48, 0.52)] == [
        False,
        True,
    ]


def test_videos_with_unchecked_drafts_teach_no_times():
    pairs = [shots(number, 3) for number in range(4)]
    assert pacing.fit([(video._replace(whole=False), study) for video, study in pairs]) is None


@given(st.integers(1, 60), st.floats(0.1, 300), st.sampled_from([0.5, 1.0]), st.integers(0, 9))
def test_cuts_cover_any_piece(count, seconds, step, seed):
    random = np.random.default_rng(seed)
    piece = Piece(random.normal(size=(count, 3)), 0.0, step, 1.0, [0, count])
    weights = [random.normal(size=shape) for shape in [(5, 2 * len(pace.WINDOWS), 4), (4,), (4, 1), (1,)]]
    cuts = Pace(seconds, 0.5, 1.5, 1.0).cuts(piece, pace.boundary_odds(weights, piece))
    assert cuts == sorted(set(cuts)) and (cuts[0], cuts[-1]) == (0, count)


@given(st.lists(st.integers(1, 300), min_size=3, max_size=40))
def test_enough_events_are_held_out_and_some_are_left(sizes):
    videos = [Video(str(n), "", str(n), 9, (Label(0, 1, ("x",)),) * size) for n, size in enumerate(sizes)]
    held = [len(video.labels) for video in _with_held_out(videos) if video.held_out]
    assert min(0.1 * sum(sizes), 50, sorted(sizes)[-2]) <= sum(held) and len(held) < len(sizes)
