"""What every proposer and selector must do, checked on one graph traced for unknown sizes."""

import functools
import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf

from dvc_tf.errors import DvcError
from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models.proposals.base import Proposer, Selector
from dvc_tf.models.proposals.top_k import TopK
from dvc_tf.runs import catalog
from dvc_tf.runs.config import Recipe
from tests.models.proposals.batches import SAMPLES, WIDTH, batch, listed, overlap, sample
from tests.models.sweeps import sweep

ROLES = {name: role for role in ("proposer", "selector") for name in catalog.CATALOG[role]}
SMALL = {
    "bi_sst": {"units": 16, "anchors": 6, "dropout": 0.1, "max_proposals": 20, "changes": True},
    "dbg": {
        "units": 16,
        "bins": 10,
        "dropout": 0.1,
        "max_proposals": 12,
        "span_features": True,
        "changes": True,
        "longest": 0.8,
    },
    "esgn": {
        "units": 16,
        "dropout": 0.1,
        "stride": 2,
        "max_candidates": 8,
        "max_events": 5,
        "relative": True,
        "nms": 0.9,
    },
    "top_k": {"count": 3},
    "span_map": {"units": 8, "bins": 20, "layers": 2, "max_proposals": 50},
    "best_sequence": {"max_events": 4, "max_candidates": 8},
}
"""A part that is not here runs with its defaults."""


def learns(name):
    return catalog.find(ROLES[name], name).loss_terms not in (Proposer.loss_terms, Selector.loss_terms)


every_part = pytest.mark.parametrize("name", ROLES)
learning_parts = pytest.mark.parametrize("name", list(filter(learns, ROLES)))

COUNTS = tf.TensorSpec([None], tf.int32)
EVENTS = Events(tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None]), COUNTS)
VIDEO = (tf.TensorSpec([None, None, WIDTH]), COUNTS, tf.TensorSpec([None]))


class Subject:
    def __init__(self, name):
        keras.utils.set_random_seed(0)
        self.part = catalog.find(ROLES[name], name)(**SMALL.get(name, {}))
        self.part.adapt([one.timing for one in SAMPLES])
        self.infer, self.learn = self.traced(self.eager_infer), self.traced(self.eager_learn)
        self.infer(*batch(SAMPLES))

    def traced(self, method):
        function = tf.function(
            lambda video, *rest: method(Video(*video), *rest), [VIDEO, EVENTS, EVENTS], autograph=False
        )

        def run(video, *rest):
            return function(tuple(video[:3]), *rest)

        run.function = function
        return run

    def eager_infer(self, video, candidates, truth):
        if isinstance(self.part, Proposer):
            return self.part.propose(video)
        return self.part.select(video, candidates)

    def terms(self, video, candidates, truth, training=False):
        if isinstance(self.part, Proposer):
            return self.part.loss_terms(video, truth, training)
        return self.part.loss_terms(video, candidates, truth, training)

    def eager_learn(self, *inputs):
        """The loss terms, and the gradients of their sums."""
        with tf.GradientTape() as tape:
            terms = self.terms(*inputs)
            total = sum(value for value, _ in terms.values())
        return terms, [tf.convert_to_tensor(g) for g in tape.gradient(total, self.part.trainable_weights)]


subject = functools.cache(Subject)


def assert_same(first, second, tolerance=1e-4):
    for one, other in zip(tf.nest.flatten(first), tf.nest.flatten(second), strict=True):
        assert np.isfinite(one).all()
        np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance)


@every_part
def test_events_are_well_formed(name):
    it = subject(name)
    for one, events in zip(SAMPLES, listed(it.infer(*batch(SAMPLES))), strict=True):
        assert len(events) >= 1
        assert len(np.unique(events[:, :2], axis=0)) == len(events)
        if isinstance(it.part, Proposer):
            starts, ends, scores = events.T
            assert ((starts >= 0) & (starts < ends) & (ends <= one.duration)).all()
            assert ((scores >= 0) & (scores <= 1)).all()
            assert (np.diff(scores) <= 0).all()
        else:
            assert len(events) <= it.part.max_events
            assert {tuple(event[:2]) for event in events} <= {tuple(span) for span in one.candidates}


@every_part
@pytest.mark.parametrize("fill", [3.0, -3e38, 3e38])
def test_padding_and_neighbours_change_no_event(name, fill):
    infer = subject(name).infer
    alone = [listed(infer(*batch([one])))[0] for one in SAMPLES]
    assert_same(listed(infer(*batch(SAMPLES, fill, extra=3))), alone)


@learning_parts
@pytest.mark.parametrize("fill", [3.0, -3e38, 3e38])
def test_losses_and_gradients_add_up_over_videos_whatever_the_padding(name, fill):
    learn = subject(name).learn
    added = tf.nest.map_structure(lambda *parts: sum(parts), *[learn(*batch([one])) for one in SAMPLES])
    assert_same(learn(*batch(SAMPLES, fill, extra=3)), added)


@every_part
def test_a_batch_of_no_videos_gives_nothing(name):
    it = subject(name)
    empty = tf.nest.map_structure(lambda values: values if values is None else values[:0], batch(SAMPLES))
    assert listed(it.infer(*empty)) == []
    if it.part.trainable_weights:
        assert not any(np.any(values) for values in tf.nest.flatten(it.learn(*empty)))


@every_part
def test_graph_equals_eager(name):
    it, inputs = subject(name), batch(SAMPLES)
    assert_same(listed(it.infer(*inputs)), listed(it.eager_infer(*inputs)))
    if it.part.trainable_weights:
        assert_same(it.learn(*inputs), it.eager_learn(*inputs))


@every_part
def test_inference_uses_only_plain_deterministic_ops(name):
    graph = subject(name).infer.function.get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    banned = ("Random", "Cudnn", "Xla", "PyFunc", "Assign", "IdentityN")
    assert not {node.op for node in nodes if any(word in node.op for word in banned)}


@learning_parts
def test_every_weight_gets_a_gradient(name):
    it = subject(name)
    _, gradients = it.learn(*batch(SAMPLES))
    assert gradients
    assert not [w.path for w, g in zip(it.part.trainable_weights, gradients, strict=True) if not np.any(g)]


@learning_parts
def test_training_noise_follows_the_seed(name):
    def loss(seed):
        with randomness.seeded((seed, 0)):
            return sum(float(value) for value, _ in subject(name).terms(*batch(SAMPLES[:2]), True).values())

    assert loss(1) == loss(1) != loss(2)


@pytest.mark.parametrize("name", sweep(filter(learns, ROLES), "span_map"))
def test_a_tiny_set_can_be_overfitted(name):
    it = subject(name)
    samples = []
    for seed, spans in enumerate([[[0, 6], [6, 20]], [[2, 10], [12, 18]]]):
        one, truth = sample(seed, 10, 0, 5)._replace(duration=20.0), np.array(spans, np.float32)
        candidates = np.concatenate([truth, [[0, 20], [4, 8], [9, 14]]]).astype(np.float32)
        samples.append(one._replace(truth=truth, candidates=candidates))
    inputs, before = batch(samples), it.part.get_weights()
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build(it.part.trainable_weights)
    update = tf.function(lambda gradients: optimizer.apply(gradients), autograph=False)
    try:
        it.part.adapt([one.timing for one in samples])
        for _ in range(150):
            update(it.learn(*inputs)[1])
        found = it.infer(*inputs)
    finally:
        it.part.set_weights(before)
    if isinstance(it.part, Proposer):
        found = TopK(count=2, nms=0.2).select(inputs[0], found)
    for one, events in zip(samples, listed(found), strict=True):
        assert len(events) == 2
        assert all(max(overlap(true, event) for event in events) > 0.5 for true in one.truth)


@every_part
def test_options_out_of_range_are_refused_by_name(name):
    role = ROLES[name]
    options = inspect.signature(catalog.find(role, name).__init__).parameters.values()
    numbers = [x.name for x in options if type(x.default) in (int, float) and x.name != "min_score"]
    assert numbers
    for option in numbers:
        for value in (-1, float("nan"), float("inf")):
            recipe = Recipe.model_validate({"captioner": {"name": "ta"}, role: {"name": name, option: value}})
            with pytest.raises(DvcError, match=f"{role}.{option}"):
                catalog.create(recipe, role)
