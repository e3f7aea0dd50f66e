import numpy as np
import tensorflow as tf

from dvc_tf.layers import randomness
from tests.models import toys


def test_training_alone_swaps_that_share_of_contexts_each_as_a_whole():
    model, batch = toys.captioner("tsrm_cmg"), toys.batch_of(toys.examples(events=[1]))
    memory = tf.nest.map_structure(lambda x: tf.repeat(x, 400, 0), model.encode(batch.video, batch.truth))
    carry = tf.nest.map_structure(lambda x: tf.random.normal(x.shape, seed=0), model.initial_carry(400))
    rolled = tf.nest.map_structure(lambda x: tf.roll(x, 1, 0), carry)
    own, other = (model.begin(memory, one, True).word.hidden.numpy() for one in (carry, rolled))

    model.swap_context = 0.75
    np.testing.assert_array_equal(model.begin(memory, carry).word.hidden, own)
    with randomness.seeded((0, 0)):
        found = model.begin(memory, carry, True).word.hidden.numpy()
    kept, swapped = (np.isclose(found, one, atol=1e-6).all(1) for one in (own, other))
    assert (kept != swapped).all()
    assert 0.68 < swapped.mean() < 0.82
