"""Tasks for TSRM and for the sentence RNN.

A sentence's second word is its own event's colour. A model without the part must still get that word
right, which shows that it was trained. Chance is 0.25 for each word.
"""

import numpy as np
import pytest

from dvc_tf.layers import randomness, recurrence
from dvc_tf.models.captioners.tsrm_cmg import TSRMCMG
from dvc_tf.models.decoding.drivers import generate
from dvc_tf.models.decoding.search import Greedy, Sampling
from dvc_tf.training.objectives import CrossEntropy
from tests.models.tasks.learning import learnt, silence, videos

pytestmark = pytest.mark.slow
KINDS, WORDS = 4, 3
MARKERS = 4


def shown(*values):
    return 2 * np.concatenate([np.eye(KINDS)[value] for value in values], -1)


def sentences(*words):
    return np.stack(words, -1) + MARKERS


def captioner(**switches):
    return TSRMCMG(MARKERS + WORDS * KINDS, WORDS, units=32, heads=2, dropout=0.0, **switches)


def written(model, batch, search):
    """[B, E, 2]: the first two words that the model writes, and the true ones."""
    with randomness.seeded((0, 0)), recurrence.plain():
        captions, _ = generate(model, model.encode(batch.video, batch.truth), batch.truth.count, search)
    return [x.numpy()[..., :2] for x in (batch.truth.unpack(captions.tokens), batch.tokens)]


def next_event(random, size):
    """A sentence gives the colour of the next event, which only the times single out."""
    colour = random.integers(KINDS, size=(size, KINDS))
    return videos(random, shown(colour), sentences(np.pad(colour[:, 1:], [(0, 0), (0, 1)]), colour))


def friend(random, size):
    """An event shows its name and a friend's. Its sentence gives that friend's colour."""
    colour = random.integers(KINDS, size=(size, KINDS))
    name = random.permuted(np.tile(np.arange(KINDS), (size, 1)), axis=1)
    other = (np.arange(KINDS) + random.integers(1, KINDS, (size, KINDS))) % KINDS
    other_name, other_colour = (np.take_along_axis(x, other, 1) for x in (name, colour))
    return videos(random, shown(colour, name, other_name), sentences(other_colour, colour))


@pytest.mark.parametrize(
    ("task", "steps", "without", "least", "most"),
    [
        (next_event, 200, None, 0.9, 1.0),
        (next_event, 200, "temporal", 0.35, 0.75),
        (next_event, 200, "tsrm", 0.0, 0.4),
        (friend, 500, None, 0.9, 1.0),
        (friend, 500, "semantic", 0.35, 0.75),
    ],
)
def test_each_branch_of_tsrm_finds_its_kind_of_event(task, steps, without, least, most):
    """One branch alone can still tell the video's colours, and the commonest is right 56% of the time."""

    def create():
        model = captioner(tsrm=without != "tsrm", sentence_rnn=False)
        if without == "temporal":
            silence(model.relation.temporal_score, model.units)
        if without == "semantic":
            silence(model.relation.query, model.units)
        return CrossEntropy(model)

    for objective, batch in learnt(create, task, steps, learning_rate=0.015):
        said, true = written(objective.captioner, batch, Greedy())
        other, own = (said == true)[:, :-1].mean((0, 1))
        assert own > 0.9 and least <= other <= most


def one_hero(random, size):
    """A video's sentences all begin and end with one hero's two names. Nothing in the features tells who."""
    colour = random.integers(KINDS, size=(size, 3))
    hero = np.repeat(random.integers(KINDS, size=(size, 1)), 3, 1)
    return videos(random, shown(colour), sentences(hero, KINDS + colour, 2 * KINDS + hero))


@pytest.mark.parametrize(("sentence_rnn", "least", "most"), [(True, 0.85, 1.0), (False, 0.0, 0.4)])
def test_the_sentence_rnn_keeps_to_the_hero_that_it_drew(sentence_rnn, least, most):
    def create():
        # Smoothing and the second name keep the word LSTM from saturating and forgetting the hero.
        return CrossEntropy(captioner(sentence_rnn=sentence_rnn), label_smoothing=0.1)

    for objective, batch in learnt(create, one_hero, steps=300, learning_rate=0.01):
        said, true = written(objective.captioner, batch, Sampling(0.5))
        heroes = said[..., 0]
        assert (said == true)[..., 1].mean() > 0.9
        assert np.unique(heroes[:, 0], return_counts=True)[1].max() < len(heroes) / 2
        assert least <= (heroes[:, 1:] == heroes[:, :-1]).mean() <= most
