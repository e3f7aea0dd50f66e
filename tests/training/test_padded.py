"""Batches in a few shapes."""

import functools
import itertools
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.layers.structures import Video
from dvc_tf.models import temporal
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoLabels
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.system import System
from dvc_tf.training import padded, shape_choice
from dvc_tf.training.batches import Batches, Source
from dvc_tf.training.stage import stage_batches

WORK = [["rows"], ["events", "words"]]
ROWS_A_SECOND = {"paper/das/das": 30 / 8, "paper/tsrm/scst": 2}


@pytest.mark.parametrize("per_event", [False, True])
def test_they_are_the_plain_batches_with_blanks_added(records, per_event, monkeypatch):
    monkeypatch.setattr(padded, "MOST_SHAPES", 3)
    monkeypatch.setattr(shape_choice, "ENOUGH", 0)
    monkeypatch.setattr(padded, "PLANNED_BATCHES", 10)
    options, shapes = {"batch_size": 2, "per_event": per_event, "max_words": 5}, set()
    plain, wide = (
        Batches(Records(records), **options),
        padded.PaddedBatches(Records(records), work=WORK, **options),
    )
    for own, other in itertools.islice(zip(plain.arrays(3), wide.arrays(3), strict=True), 40):
        shapes.add(tuple(x.shape for x in other.values()))
        for name, x in own.items():
            inside = tuple(map(slice, x.shape))
            np.testing.assert_array_equal(other[name][inside], x)
            assert np.count_nonzero(other[name]) == np.count_nonzero(x)
    assert len(shapes) == 3


@given(st.integers(0, 99), st.integers(1, 12))
def test_the_last_shape_holds_any_batch(seed, most):
    needs = np.random.default_rng(seed).geometric(0.2, (30, len(shape_choice.SIZES)))
    largest, work = needs.max(0) + 1, [["rows"], ["events"]]
    shapes = shape_choice.choose_shapes(needs, largest, work, most)
    assert min(most, 2) <= len(shapes) <= most and (shapes[-1] == largest).all()


@given(st.integers(1, 60), st.integers(1, 20), st.integers(0, 99), st.booleans())
def test_no_event_has_more_words_than_its_slots(rows, segments, seed, moved):
    """Whole seconds put many samples on a row's edge, where rounding decides."""
    random = np.random.default_rng(seed)
    duration, words = 0.7 * rows, random.integers(0, 9, rows)
    spans, others = np.sort(0.7 * random.integers(0, rows + 1, (2, 30, 2)), 2).astype(np.float32)
    labels = SimpleNamespace(duration=duration, segments=spans)
    slots = padded.most_words(labels, np.arange(9) < words[:, None], segments, moved)
    video = Video(None, tf.constant([rows]), tf.constant([duration], tf.float32))
    read = temporal.sample_rows(tf.constant([others if moved else spans]), video, segments)[0]
    assert (np.maximum(words, 1)[read].sum(1) <= slots).all()


def activitynet(folder, rows_a_second, stride):
    """The training videos' labels. Each row's sentence is that of the event whose middle is nearest."""
    videos, division = [], {}
    for name, video in json.loads((folder / "activitynet/train.json").read_text()).items():
        spans = np.sort(np.float32(video["timestamps"])).clip(0, video["duration"])
        tokens = tuple(np.full(len(sentence.split()), 4) for sentence in video["sentences"])
        rows = math.ceil(video["duration"] * rows_a_second)
        videos.append(VideoLabels(name, video["duration"], rows, spans, (), tokens, spans[:0], spans[:0, 0]))
        times = np.linspace(0, video["duration"], math.ceil(rows / stride))
        words = np.array([*map(len, tokens)])[np.abs(times[:, None] - spans.mean(1)).argmin(1)]
        division[name] = np.arange(25) < words[:, None]
    return Source(SimpleNamespace(labels=videos.__getitem__), range(len(videos)), division)


@pytest.fixture(scope="module")
def survey(real_data):
    vocabulary = Vocabulary.build(["a"])
    records = SimpleNamespace(vocabulary=vocabulary, manifest=SimpleNamespace(feature_width=4))

    @functools.cache
    def read(name):
        recipe = load_recipe(name, {"units": 16, "jit_compile": True})
        return System(recipe, vocabulary, 4), activitynet(
            real_data, ROWS_A_SECOND[name], recipe.features.stride
        )

    def of_stage(name, stage):
        system, source = read(name)
        return stage_batches(system, system.recipe.stages[stage], records, [source], 0).survey(epoch=9)

    return of_stage


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stage"),
    [(name, stage) for name in ROWS_A_SECOND for stage in load_recipe(name).stages if stage != "division"],
)
def test_an_epoch_of_activitynet_has_few_shapes_and_little_padding(survey, name, stage):
    shapes, padding = survey(name, stage)
    print(name, stage, shapes, np.round(padding, 3))
    assert shapes <= 12 and max(padding) <= 0.25
