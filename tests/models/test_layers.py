"""Each public layer alone: its equation, and saving it in a Keras model."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf import layers
from dvc_tf.layers.normalisation import pool_rows
from dvc_tf.ops.structures import Video
from dvc_tf.system.weights import named_variables
from tests.models.equations import Equations

RANDOM = np.random.default_rng(0)
X, WORD, H, C = (RANDOM.normal(size=(2, *shape)).astype(np.float32) for shape in [(5, 6), (3,), (8,), (8,)])
LENGTHS = np.array([[2, 3], [1, 2]], np.int32)
VALID = np.arange(5) < np.array([[5], [3]])
SPANS = np.sort(RANDOM.uniform(0, 9, (2, 5, 2)), 2).astype(np.float32)
TOKENS = np.array([[4, 6, 4, 2], [5, 3, 2, 0]], np.int32)

# The layer, its inputs, and the equation for example i.
CASES = {
    "AdditiveAttention": (
        lambda: layers.AdditiveAttention(4),
        [X, H, VALID],
        lambda e, i: e.att("m", X[i, VALID[i]], H[i]),
    ),
    "LSTMCell": (
        lambda: layers.LSTMCell(8),
        [WORD, [H, C]],
        lambda e, i: e.lstm("m", [WORD[i]], (H[i], C[i]))[0],
    ),
    "AttentionLSTMCell": (
        lambda: layers.AttentionLSTMCell(8),
        [X, [H, C], VALID],
        lambda e, i: e.attention_lstm("m", X[i, VALID[i]], (H[i], C[i]))[0],
    ),
    "VTFE": (lambda: layers.VTFE(4), [X, WORD, H], lambda e, i: e.vtf("m", X[i], WORD[i], H[i])),
    "VTFD": (lambda: layers.VTFD(4), [X, WORD, H, C], lambda e, i: e.vtf("m", X[i], WORD[i], H[i], C[i])),
    "FusionEncoder": (lambda: layers.FusionEncoder(4), [X, SPANS], lambda e, i: e.fuse("m", X[i], SPANS[i])),
    "SimpleAttention": (
        lambda: layers.SimpleAttention(4),
        [X, LENGTHS, H],
        lambda e, i: e.att("m/attention", X[i, VALID[i]], H[i]),
    ),
    "HierarchicalAttention": (
        lambda: layers.HierarchicalAttention(4),
        [X, LENGTHS, H],
        lambda e, i: e.att("m/attention", e.groups("m", X[i], LENGTHS[i]), H[i]),
    ),
    "DiscriminativeLoss": (
        lambda: layers.DiscriminativeLoss(9),
        [X, LENGTHS.sum(1, dtype=np.int32), TOKENS],
        lambda e, i: e.discriminative("m", X[i, VALID[i]], TOKENS[i]),
    ),
    "TSRM": (
        lambda: layers.TSRM(8, heads=2),
        [X, SPANS],
        lambda e, i: e.tsrm("m", X[i], SPANS[i].astype(float), 2),
    ),
    "CrossModalGate": (
        lambda: layers.CrossModalGate(4),
        [WORD, C, H],
        lambda e, i: e.gate("m", WORD[i], C[i], H[i]),
    ),
    "Linear": (lambda: layers.Linear(4), [X], lambda e, i: [e.fc("m", x) for x in X[i]]),
    "WordEmbedding": (lambda: layers.WordEmbedding(9, 4), [TOKENS], lambda e, i: e.w["m/table"][TOKENS[i]]),
    "FeatureNormalisation": (
        lambda: layers.FeatureNormalisation(6, pca=2),
        [X],
        lambda e, i: (X[i] - e.w["m/mean"]) * e.w["m/scale"] @ e.w["m/components"],
    ),
}


@pytest.mark.parametrize("name", sorted(set(layers.__all__) - {"LSTMState"}))
def test_layer_equals_its_equation_and_survives_saving(name, tmp_path):
    create, arrays, equation = CASES[name]
    layer = create()
    inputs = keras.tree.map_structure(lambda x: keras.Input(x.shape[1:], dtype=x.dtype.name), arrays)
    model = keras.Model(keras.tree.flatten(inputs), keras.tree.flatten(layer(*inputs))[0])
    for weight in layer.weights:
        weight.assign(RANDOM.normal(0, 0.4, weight.shape))
    equations = Equations({path: np.array(x, float) for path, x in named_variables({"m": layer}).items()})
    model.save(tmp_path / "model.keras")
    for candidate in (model, keras.saving.load_model(tmp_path / "model.keras")):
        actual = candidate(keras.tree.flatten(arrays))
        np.testing.assert_allclose(actual, [equation(equations, i) for i in range(2)], atol=1e-5)


def test_lstm_cell_runs_in_keras_rnn():
    layer = keras.layers.RNN(layers.LSTMCell(8))
    actual = layer(X)
    equations = Equations({"m/gates/kernel": layer.cell.gates.kernel.numpy()})
    state = equations.zeros("m")
    for x in X[1]:
        state = equations.lstm("m", [x], state)
    np.testing.assert_allclose(actual[1], state[0], atol=1e-5)


@settings(max_examples=15)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), st.integers(2, 5))
def test_pooling_averages_equal_parts(sizes, stride):
    features = np.random.default_rng(0).normal(size=(len(sizes), max(sizes), 2)).astype(np.float32)
    pooled = pool_rows(Video(tf.constant(features), tf.constant(sizes), tf.ones(len(sizes))), stride)
    for i, size in enumerate(sizes):
        count = -(-size // stride)
        part = (2 * np.arange(size) + 1) * count // (2 * size)
        assert pooled.num_rows[i] == count
        expected = [features[i, :size][part == j].mean(0) for j in range(count)]
        np.testing.assert_allclose(pooled.features[i, :count], expected, atol=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([0.0, 1e3]), st.sampled_from([1e-2, 1.0, 1e2]))
def test_standardisation_and_pca_fit_the_training_rows(seed, offset, scale):
    random = np.random.default_rng(seed)
    rows = (random.normal(size=(200, 6)) @ random.normal(size=(6, 6)) * scale + offset * scale).astype(
        np.float32
    )
    results = {}
    for key, options in {"channel": {}, "scalar": {"standardise": "scalar"}, "pca": {"pca": 3}}.items():
        layer = layers.FeatureNormalisation(6, **options)
        layer.adapt(np.array_split(rows, 7))
        results[key] = layer(rows).numpy()
    rows = rows.astype(float)
    standard = (rows - rows.mean(0)) / rows.std(0)
    np.testing.assert_allclose(results["channel"], standard, atol=1e-3)
    np.testing.assert_allclose(results["scalar"], (rows - rows.mean()) / rows.std(), atol=1e-3)
    leading = np.linalg.svd(standard, compute_uv=False)[:3] ** 2
    np.testing.assert_allclose(
        np.cov(results["pca"].T, bias=True), np.diag(leading / leading.mean()), atol=2e-3
    )


def test_constant_features_stay_finite():
    layer = layers.FeatureNormalisation(3, pca=2)
    layer.adapt([np.ones((4, 3), np.float32)])
    assert np.isfinite(layer(np.full((1, 3), 2, np.float32))).all()
