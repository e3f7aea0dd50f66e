"""Products by panels against NumPy's, and training with them against training without."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.layers import panels, randomness, recurrence
from dvc_tf.layers.structures import Events, Video
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.runs import catalog
from dvc_tf.runs.backend import input_specs
from dvc_tf.runs.pipeline import Mode, Pipeline
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.system import System
from dvc_tf.training.objectives import CrossEntropy
from dvc_tf.training.scst import SelfCritical
from tests.models import toys
from tests.models.sweeps import sweep


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=7), st.integers(1, 40), st.integers(1, 50), st.booleans())
def test_a_product_by_panels_is_the_product(chosen, depth, width, transposed):
    random = np.random.default_rng(0)
    x, matrix = (
        random.standard_normal(shape, np.float32) for shape in ((len(chosen), depth), (depth, width))
    )
    cut = panels.cut(tf.constant(matrix.T if transposed else matrix), transposed)
    np.testing.assert_allclose(panels.times(tf.constant(x), cut, width), x @ matrix, atol=1e-4)
    some = panels.times(tf.constant(x), cut, width, panels.Rows.where(tf.constant(chosen)))
    np.testing.assert_allclose(some, x @ matrix * np.c_[[True, *chosen[1:]]], atol=1e-4)


def self_critical(model):
    def reward(hypotheses, *_):
        return np.float32([sentence.count("a") for sentence in hypotheses])

    return SelfCritical(model, Vocabulary.build(["a b c d e"]), reward, samples=2)


CASES = [
    *((name, CrossEntropy) for name in catalog.CAPTIONERS),
    ("ta", self_critical),
    ("tsrm_cmg", self_critical),
]


@pytest.mark.parametrize(("name", "objective"), sweep(CASES, ("ta", self_critical)))
def test_a_traced_step_gives_the_same_with_panels(name, objective, monkeypatch):
    model, batch = toys.captioner(name, dropout=0.3), toys.batch_of(toys.examples())

    def step():
        with tf.GradientTape() as tape, randomness.seeded((1, 2)), recurrence.shared_panels():
            loss = sum(total / count for total, count in objective(model).terms(batch, True).values())
        gradients = [g for g in tape.gradient(loss, model.trainable_weights) if g is not None]
        return tf.concat([[loss], *(tf.reshape(g, [-1]) for g in gradients)], 0)

    expected, cuts, cut = step(), [], panels.cut
    monkeypatch.setattr(recurrence, "LARGE_MATRIX", 0)
    monkeypatch.setattr(panels, "cut", lambda *arguments: cuts.append(1) or cut(*arguments))
    np.testing.assert_allclose(tf.function(step, autograph=False)(), expected, atol=1e-5)
    assert np.any(expected[1:])
    assert bool(cuts) != bool(tf.config.get_visible_devices("GPU"))


def test_inference_uses_no_panels_and_names_no_device(monkeypatch):
    """An export is this graph, and any device may serve it."""
    monkeypatch.setattr(recurrence, "LARGE_MATRIX", 0)
    monkeypatch.setattr(panels, "cut", lambda *_: pytest.fail("a weight was cut into panels"))
    with tf.device("CPU"):
        pipeline = Pipeline([System(load_recipe("demo", {"units": 4}), Vocabulary.build(["a b"]), 3)], 4)
    find = tf.function(lambda *x: pipeline(Video(*x[:3]), Events(*x[3:]), Mode.FIND), autograph=False)
    graph = find.get_concrete_function(*input_specs(3)).graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    assert not any(node.device for node in nodes)
