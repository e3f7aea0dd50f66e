import numpy as np
import pytest

from dvc_tf.models.proposals.changes import DISTANCES, content_and_changes
from tests.models.proposals.batches import SAMPLES, batch, sample


def plain_signals(features):
    centred = features - features.mean(0)
    unit = centred / np.sqrt(np.square(centred).sum(1, keepdims=True) + 0.01 * features.shape[1])
    rows = range(len(features))
    steps = [sign * distance for distance in DISTANCES for sign in (1, -1)]
    return [[2 * unit[row] @ unit[row + step] if row + step in rows else 0 for step in steps] for row in rows]


@pytest.mark.parametrize("samples", [SAMPLES, [sample(0, 1, 1, 1)], [sample(1, 20, 1, 1)]])
def test_signals_equal_a_loop_whatever_the_padding(samples):
    content, signals = content_and_changes(batch(samples, fill=3e38, extra=1)[0], training=False)
    for one, rows, found in zip(samples, content.numpy(), signals.numpy(), strict=True):
        size = len(one.features)
        np.testing.assert_allclose(found[:size], plain_signals(one.features), atol=1e-5)
        np.testing.assert_allclose(rows[:size], one.features / 4)
        assert not found[size:].any()
