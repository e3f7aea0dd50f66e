"""The tuned models against the plain equations."""

import numpy as np
import pytest
import tensorflow as tf

from dvc_tf.layers import randomness, recurrence
from dvc_tf.runs import catalog
from dvc_tf.runs.weights import named_variables
from dvc_tf.training.objectives import CrossEntropy
from tests.models import toys
from tests.models.sweeps import sweep


def loss_and_gradients(model, batch):
    with tf.GradientTape() as tape:
        loss = sum(total / count for total, count in CrossEntropy(model).terms(batch, True).values())
    return loss, [tf.convert_to_tensor(g) for g in tape.gradient(loss, model.trainable_weights)]


def assert_same(model, actual, expected, tolerance=1e-5):
    assert float(actual[0]) == pytest.approx(float(expected[0]), abs=tolerance)
    for weight, own, other in zip(model.trainable_weights, actual[1], expected[1], strict=True):
        np.testing.assert_allclose(own, other, atol=tolerance, err_msg=weight.path)


KNOWN = [variant for variant, (name, _) in toys.VARIANTS.items() if name in toys.WITH_EQUATIONS]


@pytest.mark.parametrize("variant", sweep(KNOWN, *toys.WITH_EQUATIONS, "das-sa", "tsrm-no-gate", "tsrm-only"))
def test_log_probabilities_equal_numpy(variant):
    model, videos = toys.captioner(variant), toys.examples()
    batch = toys.batch_of(videos, padding=7.0)
    actual = toys.scored(model, batch).numpy()[batch.truth.pack(batch.tokens).numpy() > 0]
    np.testing.assert_allclose(actual, toys.by_equations(model, videos)[0], atol=1e-5)


@pytest.mark.parametrize("variant", sweep([*toys.WITH_EQUATIONS, "das-sa", "tsrm-only"], "das", "tsrm_cmg"))
def test_gradients_with_dropout_and_padding_equal_the_plain_equations(variant, monkeypatch):
    monkeypatch.setattr(randomness, "dropout", toys.channel_dropout)
    monkeypatch.setattr(randomness, "uniform", lambda shape, *_: tf.fill(shape, 0.5))
    model, videos = toys.captioner(variant, dropout=0.25), toys.examples(events=(2, 1))
    actual = loss_and_gradients(model, toys.batch_of(videos, padding=7.0))
    assert_same(model, actual, toys.gradients_by_equations(model, videos))


@pytest.mark.parametrize("variant", sweep(catalog.CAPTIONERS, "bi_afcg"))
def test_fast_recurrence_equals_the_plain_loop_under_random_dropout(variant):
    model, batch = toys.captioner(variant, dropout=0.4), toys.batch_of(toys.examples())
    with randomness.seeded((1, 2)):
        fast = loss_and_gradients(model, batch)
    with randomness.seeded((1, 2)), recurrence.plain():
        assert_same(model, fast, loss_and_gradients(model, batch))
    with randomness.seeded((1, 3)):
        assert float(loss_and_gradients(model, batch)[0]) != float(fast[0])


@pytest.mark.parametrize(("switch", "layer"), [("tsrm", "relation"), ("gate", "gate")])
def test_an_exact_switch_removes_its_own_layer_alone(switch, layer, monkeypatch):
    monkeypatch.setitem(toys.VARIANTS, "off", ("tsrm_cmg", {switch: False}))
    whole, off = (named_variables({"m": toys.captioner(name)}).keys() for name in ("tsrm_cmg", "off"))
    assert off == {path for path in whole if not path.startswith(f"m/{layer}/")} != whole


def test_bfloat16_products_stay_near_float32():
    model, batch = toys.captioner("das"), toys.batch_of(toys.examples())
    with recurrence.precision("bfloat16"):
        mixed = loss_and_gradients(model, batch)
    exact = loss_and_gradients(model, batch)
    assert float(mixed[0]) != float(exact[0])
    assert_same(model, mixed, exact, tolerance=0.05)


def test_label_smoothing_mixes_in_the_uniform_target():
    model, batch = toys.captioner("ta"), toys.batch_of(toys.examples(events=[1]))
    tokens = batch.truth.pack(batch.tokens).numpy()
    every = []  # Each word's log-probability at each place, after the true words before it.
    for place in range(tokens.shape[1]):
        for word in range(1, 9):
            changed = tokens.copy()
            changed[0, place] = word
            every.append(toys.scored(model, batch, tf.constant(changed)).numpy()[0, place])
    every = np.reshape(every, [-1, 8])
    uniform = (every.sum() + np.log(1 - np.exp(every).sum(1)).sum()) / 9
    expected = -(0.8 * toys.scored(model, batch).numpy().sum() + 0.2 * uniform)
    assert float(CrossEntropy(model, 0.2).terms(batch, False)["cross_entropy"][0]) == pytest.approx(
        expected, 1e-4
    )
