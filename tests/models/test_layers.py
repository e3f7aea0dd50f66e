"""Each public layer alone: its equation, and what Keras users do with a layer."""

import doctest
import inspect
import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf import layers
from dvc_tf.layers import recurrence
from dvc_tf.layers.normalisation import pool_rows
from dvc_tf.layers.structures import Video
from dvc_tf.runs.weights import named_variables
from tests.models.equations import Equations
from tests.models.sweeps import sweep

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


NAMES = sorted(set(layers.__all__) - {"LSTMState"})
TOLERANCES = {"float32": 1e-5, "mixed_float16": 0.01, "mixed_bfloat16": 0.05}
INSIDE_OTHERS = ("Linear", "AdditiveAttention", "LSTMCell", "AttentionLSTMCell", "VTFE")
every_layer = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def policy(request):
    keras.config.set_dtype_policy(request.param)
    yield keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")


def shake(layer):
    random = np.random.default_rng(1)
    for weight in layer.weights:
        weight.assign(random.normal(0, 0.4, weight.shape))
    return Equations({path: np.array(x, float) for path, x in named_variables({"m": layer}).items()})


def first_output(layer, inputs):
    return keras.tree.flatten(layer(*inputs))[0]


@pytest.mark.parametrize(
    ("name", "policy"),
    sweep(
        itertools.product(NAMES, TOLERANCES),
        *((name, "float32") for name in NAMES if name not in INSIDE_OTHERS),
        ("VTFD", "mixed_float16"),
        ("TSRM", "mixed_bfloat16"),
    ),
    indirect=["policy"],
)
def test_layer_equals_its_equation_fits_and_survives_saving(name, policy, tmp_path):
    create, arrays, equation = CASES[name]
    layer, flat = create(), keras.tree.flatten(arrays)
    inputs = keras.tree.map_structure(lambda x: keras.Input(x.shape[1:], dtype=x.dtype.name), arrays)
    model = keras.Model(keras.tree.flatten(inputs), first_output(layer, inputs))
    equations = shake(layer)
    expected = np.float32([equation(equations, i) for i in range(2)])
    model.save(tmp_path / "model.keras")
    for candidate in (model, keras.saving.load_model(tmp_path / "model.keras")):
        actual = candidate(flat)
        assert actual.dtype == ("float32" if name == "DiscriminativeLoss" else policy.compute_dtype)
        np.testing.assert_allclose(np.float32(actual), expected, atol=TOLERANCES[policy.name])
    if layer.trainable_weights:
        model.compile(
            keras.optimizers.SGD(0.02),
            "mse",
            auto_scale_loss=False,
            run_eagerly=policy.name != "mixed_float16",
        )
        losses = model.fit(flat, expected + 1, epochs=3, verbose=0).history["loss"]
        assert losses[-1] < losses[0]


@every_layer
def test_build_makes_every_weight(name):
    create, arrays, _ = CASES[name]
    built, called = create(), create()
    shapes = keras.tree.map_structure(lambda x: (None, *x.shape[1:]), arrays)
    built.build(*shapes[: len(inspect.signature(built.build).parameters)])
    called(*arrays)
    assert [w.shape for w in built.weights] == [w.shape for w in called.weights] != []


@every_layer
def test_a_layers_own_policy_reaches_its_parts(name):
    create, arrays, _ = CASES[name]
    layer = getattr(layers, name).from_config({**create().get_config(), "dtype": "mixed_bfloat16"})
    assert first_output(layer, arrays).dtype == ("float32" if name == "DiscriminativeLoss" else "bfloat16")


@pytest.mark.parametrize("name", sweep(NAMES, "HierarchicalAttention", "TSRM"))
def test_a_layer_can_be_called_inside_a_step(name):
    create, arrays, _ = CASES[name]
    layer = create()
    layer(*arrays)

    def gradients():
        def step(word, state):
            output = tf.reshape(first_output(layer, arrays), [2, -1])
            return state, tf.tanh(state + word + tf.reduce_sum(output, 1, keepdims=True) / 9)

        with tf.GradientTape() as tape:
            last = recurrence.scan(step, tf.constant(X[:, :3]), tf.zeros([2, 6]))[1]
        return tape.gradient(last, layer.trainable_weights)

    fast = tf.function(gradients, autograph=False)()
    with recurrence.plain():
        for actual, expected in zip(fast, gradients(), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


@every_layer
def test_the_docstrings_example_is_true(name):
    kind = getattr(layers, name)
    names = {name: kind, "keras": keras, "np": np, "tf": tf}
    result = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(kind.__doc__, names, name, None, 0)
    )
    assert result.attempted and not result.failed


@pytest.mark.parametrize(
    ("policy", "tolerance"), [("float32", 1e-5), ("mixed_float16", 0.01)], indirect=["policy"]
)
@pytest.mark.parametrize("name", ["LSTMCell", "AttentionLSTMCell"])
def test_a_cell_runs_in_keras_rnn(name, policy, tolerance, tmp_path):
    steps = X if name == "LSTMCell" else X.reshape(2, 5, 2, 3)
    cell = getattr(layers, name)(8)
    model = keras.Sequential([keras.Input((None, *steps.shape[2:])), keras.layers.RNN(cell)])
    equations, state = shake(cell), (np.zeros(8), np.zeros(8))
    for x in steps[1]:
        state = (
            equations.lstm("m", [x], state) if name == "LSTMCell" else equations.attention_lstm("m", x, state)
        )
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(
        keras.saving.load_model(tmp_path / "model.keras")(steps)[1], state[0], atol=tolerance
    )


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
