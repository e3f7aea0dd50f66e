import numpy as np
import pytest

from dvc_tf.proposals.esgn import ESGN
from tests.proposals.batches import SAMPLES, affine, batch, listed, overlap, shake, sigmoid
from tests.proposals.plain_cells import gru, lstm_step


def make(seed, **options):
    model = ESGN(units=4, stride=2, max_candidates=8, max_events=6, **options)
    model.select(*batch(SAMPLES)[:2])
    shake(model, seed)
    return model


class Plain:
    """The decoder for one video. Choice 0 is END."""

    def __init__(self, model, one):
        self.model = model
        best = np.argsort(-one.scores)[:8]
        self.choices = [(one.duration * 98 / 99, one.duration, 0.0)]
        self.choices += sorted((*one.candidates[index], one.scores[index]) for index in best)
        states = gru(model.row_encoder[1], gru(model.row_encoder[0], one.features[::2]))
        self.vectors = []
        for choice in self.choices:
            shares = np.array(choice[:2], float) / one.duration
            rows = np.minimum(shares * len(one.features), len(one.features) - 1).astype(int) // 2
            first, last = np.floor(99 * shares + 1e-9)
            self.vectors.append(np.r_[states[rows].ravel(), [first <= cell <= last for cell in range(100)]])
        self.state = (gru(model.candidate_encoder, [vector[:-100] for vector in self.vectors[1:]])[-1],) * 2

    def chances(self):
        mixed = affine(self.model.key, np.array(self.vectors)) + affine(self.model.query, self.state[0])
        return sigmoid(affine(self.model.pointer, np.tanh(mixed)))[:, 0]

    def feed(self, choice):
        self.state = lstm_step(self.model.decoder, self.vectors[choice], *self.state)


def plain_select(model, one):
    plain, chosen = Plain(model, one), []
    free, scores = list(range(1, len(plain.choices))), np.array(plain.choices)[:, 2]
    while free and len(chosen) < model.max_events:
        chances = plain.chances()
        if chosen and chances[0] >= chances[free].max():
            break
        fed = chances * scores**0.3 if model.rerank else chances
        emitted = chances + 0.8 * scores if model.rerank else chances
        plain.feed(max(free, key=fed.__getitem__))
        chosen.append(max(free, key=emitted.__getitem__))
        free.remove(chosen[-1])
    return [plain.choices[index] for index in chosen]


@pytest.mark.parametrize("rerank", [False, True])
def test_selection_equals_a_loop(rerank):
    counts = set()
    for seed in range(3):
        model = make(seed, rerank=rerank)
        for one, found in zip(SAMPLES, listed(model.select(*batch(SAMPLES)[:2])), strict=True):
            np.testing.assert_allclose(found, plain_select(model, one))
            counts.add(len(found))
    assert len(counts) > 2


def test_loss_equals_a_teacher_forced_loop():
    model, losses = make(0), []
    for one in SAMPLES:
        plain = Plain(model, one)
        for wanted in [*sorted(one.truth.tolist()), plain.choices[0]]:
            targets, chances = np.array([overlap(wanted, c) for c in plain.choices]), plain.chances()
            losses += list(-targets * np.log(chances) - (1 - targets) * np.log(1 - chances))
            plain.feed(1 + targets[1:].argmax())
    total, count = model.loss_terms(*batch(SAMPLES), False)["pointer"]
    assert (float(total), float(count)) == pytest.approx((sum(losses), len(losses)), rel=1e-4)


@pytest.mark.parametrize(("liking", "counts"), [(1, [1, 1, 1, 1]), (-1, [6, 1, 4, 6])])
def test_a_pointer_that_always_or_never_ends_gives_one_event_or_no_repeat(liking, counts):
    model = make(0)
    # END alone covers the last position cell.
    model.key.kernel.assign(np.eye(108, 4, -107, np.float32))
    model.pointer.kernel.assign(np.full((4, 1), liking, np.float32))
    found = listed(model.select(*batch(SAMPLES)[:2]))
    assert [len(events) for events in found] == [len(np.unique(events, axis=0)) for events in found] == counts
