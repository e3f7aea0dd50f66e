"""ESGN against the rules, where only the features tell which candidates are events."""

import numpy as np
import pytest

from dvc_tf.metrics.detection import detection_scores
from dvc_tf.models.proposals.best_sequence import BestSequence
from dvc_tf.models.proposals.esgn import ESGN
from dvc_tf.models.proposals.fitted_top_k import FittedTopK
from dvc_tf.models.proposals.top_k import TopK
from dvc_tf.timeline import Event, Timing
from dvc_tf.training.objectives import Objective
from tests.models.proposals.batches import listed
from tests.models.tasks.learning import HELD_OUT, as_batch, learnt, videos

pytestmark = pytest.mark.slow
SPANS, MOST = 8, 4


def busy_spans(random, size):
    """One to four of eight spans are events. Each span is a candidate, and so, with a lower score, is each
    pair of neighbours."""
    count = random.integers(1, MOST + 1, size)
    busy = random.permuted(np.arange(SPANS) < count[:, None], axis=1)
    examples = videos(random, 2 * np.eye(2)[busy.astype(int)])
    spans = examples["segments"]
    pairs = np.stack([spans[:, :-1, 0], spans[:, 1:, 1]], -1)
    scores = random.uniform(0.2, 0.5, (size, 2 * SPANS - 1)) + 0.3 * (np.arange(2 * SPANS - 1) < SPANS)
    return examples | {
        "segments": np.take_along_axis(spans, np.argsort(~busy, stable=True)[:, :MOST, None], 1),
        "num_events": np.int32(count),
        "proposals": np.concatenate([spans, pairs], 1),
        "proposal_scores": np.float32(scores),
        "num_proposals": np.full(size, 2 * SPANS - 1, np.int32),
    }


class Selection(Objective):
    def __init__(self, selector):
        super().__init__()
        self.selector = selector

    def terms(self, batch, training):
        return self.selector.loss_terms(batch.video, batch.stored, batch.truth, training)


def f1(selector, batch):
    found, truth = (
        {str(i): [Event(*row[:2]) for row in rows.tolist()] for i, rows in enumerate(listed(events))}
        for events in (selector.select(batch.video, batch.stored), batch.truth)
    )
    return detection_scores(found, [truth])["F1"]


@pytest.mark.parametrize("options", [{}, {"relative": True, "rerank": True, "nms": 0.3}], ids=str)
def test_esgn_finds_the_busy_spans(options):
    def create():
        return Selection(ESGN(units=24, dropout=0.0, scheduled_sampling=0.0, **options))

    for objective, batch in learnt(create, busy_spans, steps=300, learning_rate=0.02):
        assert f1(objective.selector, batch) > 0.9


def test_no_rule_finds_them_even_if_tuned_on_the_answers():
    batch = as_batch(busy_spans(np.random.default_rng(0), HELD_OUT))
    fitted = FittedTopK()
    known = zip(batch.video.duration.numpy(), listed(batch.truth), strict=True)
    fitted.adapt([Timing(duration, 2 * SPANS, events[:, :2]) for duration, events in known])
    rules = [TopK(count, nms) for count in (2, 4, 8, 15) for nms in (0.3, 1.0)]
    rules += [fitted, *(BestSequence(density) for density in (0.1, 1.5))]
    assert max(f1(rule, batch) for rule in rules) < 0.6
