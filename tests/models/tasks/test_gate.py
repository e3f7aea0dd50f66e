"""A task for the cross-modal gate: the previous sentence tells which of an event's four entries counts.

No sum of a visual and a linguistic term solves it, so the layer needs its gate. The captioner does not: its
sentence LSTM multiplies too, and stands in. The previous sentence is given here as a one-hot state.
"""

import numpy as np
import pytest
import tensorflow as tf

from dvc_tf.layers import CrossModalGate, Linear
from dvc_tf.models.captioners.tsrm_cmg import TSRMCMG, Memory
from dvc_tf.training.objectives import Objective
from tests.models.tasks.learning import learnt, silence, videos

pytestmark = pytest.mark.slow
KINDS, UNITS = 4, 32


def look_up(random, size):
    entries, said = random.integers(KINDS, size=(size, KINDS)), random.integers(KINDS, size=(size, 1))
    content = np.hstack([np.eye(UNITS)[said[:, 0]], np.eye(KINDS)[entries].reshape(size, -1)])
    return videos(random, 2 * content[:, None], np.take_along_axis(entries, said, 1)[:, None])


class Answer(Objective):
    """A linear layer reads the answer from what `fuse` makes of the two modalities."""

    def __init__(self, part):
        super().__init__()
        self.part, self.read = part, Linear(KINDS)

    def fuse(self, visual, linguistic):
        if isinstance(self.part, CrossModalGate):
            return self.part(visual, linguistic, tf.zeros_like(linguistic))
        carry = self.part.initial_carry(tf.shape(visual)[0])._replace(last_sentence=linguistic)
        return self.part.begin(Memory(None, visual), carry).word.hidden

    def logits(self, batch):
        row = batch.video.features[:, 0]
        return self.read(self.fuse(row[:, UNITS:], row[:, :UNITS]))

    def terms(self, batch, training):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.tokens[:, 0, 0], self.logits(batch))
        return {"answer": (tf.reduce_sum(losses), tf.cast(tf.size(losses), tf.float32))}


def accuracies(create_part):
    return [
        np.mean(np.argmax(answer.logits(batch), 1) == batch.tokens[:, 0, 0])
        for answer, batch in learnt(lambda: Answer(create_part()), look_up, steps=400, learning_rate=0.02)
    ]


def test_the_layer_solves_it_only_while_its_gate_can_move():
    def held_at_one_half():
        layer = CrossModalGate(UNITS)
        silence(layer.gate, 3 * UNITS)
        return layer

    assert min(accuracies(lambda: CrossModalGate(UNITS))) > 0.9
    assert max(accuracies(held_at_one_half)) < 0.7  # The commonest entry is right 53% of the time.


@pytest.mark.parametrize("gate", [True, False])
def test_the_captioners_first_state_holds_the_answer_with_or_without_the_gate(gate):
    assert min(accuracies(lambda: TSRMCMG(8, 1, units=UNITS, tsrm=False, gate=gate, dropout=0.0))) > 0.9
