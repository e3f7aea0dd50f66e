import numpy as np
import pytest

from dvc_tf.layers import randomness
from dvc_tf.models.proposals.esgn import ESGN
from dvc_tf.models.temporal import position_vector
from tests.models.proposals.batches import SAMPLES, affine, batch, listed, overlap, shake, sigmoid
from tests.models.proposals.plain_cells import gru, lstm_step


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
        for choice in [*self.choices, (0, one.duration / 99)]:
            shares = np.array(choice[:2], float) / one.duration
            rows = np.minimum(shares * len(one.features), len(one.features) - 1).astype(int) // 2
            first, last = np.floor(99 * shares + 1e-9)
            self.vectors.append(np.r_[states[rows].ravel(), [first <= cell <= last for cell in range(100)]])
        start, self.last = self.vectors.pop(), (0, 0)
        self.state = (gru(model.candidate_encoder, [vector[:-100] for vector in self.vectors[1:]])[-1],) * 2
        if model.start:
            self.state = lstm_step(model.decoder, start, *self.state)

    def chances(self):
        mixed = affine(self.model.key, np.array(self.vectors)) + affine(self.model.query, self.state[0])
        if self.model.relation:
            duration, top = self.choices[0][1], max(choice[2] for choice in self.choices)
            for i, (start, end, score) in enumerate(self.choices):
                gap = 10 * (start - self.last[1]) / duration
                parts = (
                    gap,
                    abs(gap),
                    overlap(self.last, (start, end)),
                    (end - start) / duration,
                    score / top,
                    i == 0,
                )
                mixed[i] += affine(self.model.relation, 3 * np.tanh(parts))
        return sigmoid(affine(self.model.pointer, np.tanh(mixed)))[:, 0]

    def feed(self, choice):
        self.last = self.choices[choice][:2]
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
        free = [i for i in free if overlap(plain.choices[i], plain.choices[chosen[-1]]) <= model.nms]
    return [plain.choices[index] for index in chosen]


@pytest.mark.parametrize(
    "options", [{"start": False}, {"rerank": True}, {"relative": True, "nms": 0.6}], ids=str
)
def test_selection_equals_a_loop(options):
    counts = set()
    for seed in range(3):
        model = make(seed, **options)
        for one, found in zip(SAMPLES, listed(model.select(*batch(SAMPLES)[:2])), strict=True):
            np.testing.assert_allclose(found, plain_select(model, one))
            counts.add(len(found))
    assert len(counts) > 2


@pytest.mark.parametrize("relative", [False, True])
def test_reranking_feeds_back_the_emitted_pick_only_to_a_relative_pointer(relative, monkeypatch):
    model, (video, candidates, _) = make(0, rerank=True, relative=relative, start=False), batch(SAMPLES)
    # Probabilities near zero leave the emitted pick to the scores, and their logarithms still differ.
    model.pointer.kernel.assign(10 * model.pointer.kernel)
    model.pointer.bias.assign([-30.0])
    fed, step = [], model.decoder.step
    monkeypatch.setattr(model.decoder, "step", lambda x, state: fed.append(x[:, -100:]) or step(x, state))
    emitted = position_vector(model.select(video, candidates).segments, video.duration)
    assert np.array_equal(fed[0], emitted[:, 0]) == relative


@pytest.mark.parametrize("options", [{"start": False}, {"relative": True}], ids=str)
def test_loss_equals_a_teacher_forced_loop(options):
    model, losses = make(0, **options), []
    for one in SAMPLES:
        plain = Plain(model, one)
        for wanted in [*sorted(one.truth.tolist()), plain.choices[0]]:
            targets, chances = np.array([overlap(wanted, c) for c in plain.choices]), plain.chances()
            losses += list(-targets * np.log(chances) - (1 - targets) * np.log(1 - chances))
            plain.feed(1 + targets[1:].argmax())
    total, count = model.loss_terms(*batch(SAMPLES), False)["pointer"]
    assert (float(total), float(count)) == pytest.approx((sum(losses), len(losses)), rel=1e-4)


def test_scheduled_sampling_rises_with_the_epochs_to_its_limit(monkeypatch):
    model = make(0, dropout=0, scheduled_sampling=0.2)

    def follows_itself(epoch, draw, training=True):
        monkeypatch.setattr(randomness, "uniform", lambda shape, *_: np.full(shape, draw, np.float32))
        model.begin_epoch(epoch)
        return float(model.loss_terms(*batch(SAMPLES), training)["pointer"][0]) != taught

    taught = float(model.loss_terms(*batch(SAMPLES), False)["pointer"][0])
    assert [follows_itself(epoch, 0.12) for epoch in (0, 2, 3)] == [False, False, True]
    assert not follows_itself(99, 0.21) and not follows_itself(99, 0.0, training=False)


@pytest.mark.parametrize(("liking", "counts"), [(1, [1, 1, 1, 1]), (-1, [6, 1, 4, 6])])
def test_a_pointer_that_always_or_never_ends_gives_one_event_or_no_repeat(liking, counts):
    model = make(0)
    # END alone covers the last position cell.
    model.key.kernel.assign(np.eye(108, 4, -107, np.float32))
    model.pointer.kernel.assign(np.full((4, 1), liking, np.float32))
    found = listed(model.select(*batch(SAMPLES)[:2]))
    assert [len(events) for events in found] == [len(np.unique(events, axis=0)) for events in found] == counts
