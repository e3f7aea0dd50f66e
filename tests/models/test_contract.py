"""What holds for every captioner in the catalog."""

import functools
import itertools

import numpy as np
import pytest
import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.models.captioners.division import caption_rows
from dvc_tf.models.decoding.consensus import Consensus
from dvc_tf.models.decoding.drivers import generate
from dvc_tf.models.decoding.ensemble import Ensemble
from dvc_tf.models.decoding.search import Beam, Greedy, Sampling
from dvc_tf.records.vocabulary import END, PAD, UNKNOWN, Vocabulary
from dvc_tf.runs import catalog
from dvc_tf.training.objectives import CrossEntropy
from dvc_tf.training.scst import SelfCritical
from tests.models import toys
from tests.models.sweeps import sweep

VIDEOS = toys.examples()
SEARCHES = [Greedy(), Sampling(), Beam(3, 0.7), Consensus(4)]
MODELS = [*catalog.CAPTIONERS, "das-sa"]
built = functools.cache(toys.captioner)
"""For tests that change no weight."""
biased = functools.cache(functools.partial(toys.captioner, "ta"))
"""For tests that each set the output's bias."""


@pytest.fixture
def model(request):
    return built(request.param)


def models(*quick):
    return pytest.mark.parametrize("model", sweep(MODELS, *quick), indirect=True)


@pytest.fixture(scope="module")
def batch():
    return toys.batch_of(VIDEOS)


def ensemble(members):
    return Ensemble(members, [lambda video: video] * len(members))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.tokens, expected.tokens)
    np.testing.assert_allclose(actual.log_probs, expected.log_probs, atol=1e-5)


@models("tsrm_cmg")
def test_a_beam_of_one_equals_greedy(model, batch):
    assert_same(toys.generated(model, batch, Beam(1)), toys.generated(model, batch))


@pytest.mark.parametrize(
    ("variant", "penalty"),
    sweep(itertools.product(catalog.CAPTIONERS, [0.0, 1.0]), ("ta", 0.0), ("tsrm_cmg", 1.0)),
)
def test_a_wide_beam_equals_exhaustive_search(variant, penalty):
    model, videos = toys.captioner(variant, size=6, max_words=3, spread=0.8), toys.examples(6, [1])
    sentences = [[*w, END] + [PAD] * (3 - n) for n in (1, 2, 3) for w in itertools.product((4, 5), repeat=n)]
    totals = toys.scored(model, toys.batch_of(videos * len(sentences)), tf.constant(sentences)).numpy().sum(1)
    best = sentences[np.argmax(totals / np.count_nonzero(sentences, 1) ** penalty)]
    assert toys.generated(model, toys.batch_of(videos), Beam(16, penalty)).tokens.numpy().tolist() == [best]


@pytest.mark.parametrize(
    ("model", "search"),
    sweep(
        itertools.product(MODELS, SEARCHES),
        ("das", Greedy()),
        ("ta", Sampling()),
        ("tsrm_cmg", Beam(3, 0.7)),
        ("tsrm_cmg", Consensus(4)),
    ),
    indirect=["model"],
    ids=str,
)
def test_score_reproduces_generate(model, batch, search):
    """With a carry, this holds only if each search hands on the winner's state at its end token."""
    with randomness.seeded((0, 1)):
        captions = toys.generated(model, batch, search)
    np.testing.assert_allclose(toys.scored(model, batch, captions.tokens), captions.log_probs, atol=1e-5)


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
@pytest.mark.parametrize("favourite", [PAD, END, UNKNOWN])
def test_sentences_hold_words_alone_and_always_end(batch, search, favourite):
    model = biased()
    model.to_words.bias.assign(tf.one_hot(favourite, 9, 30.0))
    for tokens in toys.generated(model, batch, search).tokens.numpy().tolist():
        end = tokens.index(END)
        assert end >= 1 and min(tokens[:end]) > UNKNOWN and not any(tokens[end + 1 :])


@pytest.mark.parametrize(
    ("kind", "size"),
    sweep(itertools.product([Greedy, Sampling, Beam], [1, 2, 3]), (Greedy, 1), (Sampling, 2), (Beam, 3)),
)
def test_blocked_ngrams_never_recur(batch, kind, size):
    model = biased(size=20, max_words=12)
    model.to_words.bias.assign(tf.one_hot(5, 20, 8.0) - tf.one_hot(END, 20, 30.0))

    def repeats(search):
        rows = toys.generated(model, batch, search).tokens.numpy()[:, :-1]
        grams = [[tuple(row[i : i + size]) for i in range(13 - size) if row[i]] for row in rows]
        return sum(len(own) - len(set(own)) for own in grams)

    assert repeats(kind()) > 0 == repeats(kind(block_ngrams=size))


@models("tsrm_cmg")
def test_an_ensemble_of_copies_equals_its_member(model, batch):
    assert_same(toys.generated(ensemble([model] * 2), batch, Beam(2)), toys.generated(model, batch, Beam(2)))


def test_an_ensemble_of_different_kinds_averages_probabilities(batch):
    members = [built(name) for name in ("das", "tsrm_cmg", "bi_afcg", "tsrm-nothing")]
    mean = np.mean([np.exp(toys.scored(member, batch)) for member in members], 0)
    np.testing.assert_allclose(np.exp(toys.scored(ensemble(members), batch)), mean, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "search"),
    sweep(
        itertools.product(MODELS, [Beam(2), Consensus(3)]),
        ("das", Beam(2)),
        ("tsrm_cmg", Beam(2)),
        ("ta", Consensus(3)),
    ),
    indirect=["model"],
    ids=str,
)
def test_padding_and_neighbours_change_nothing(model, search):
    together = toys.generated(model, toys.batch_of(VIDEOS, padding=50.0), search)
    alone = [toys.generated(model, toys.batch_of([video]), search) for video in VIDEOS]
    assert_same(together, tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *alone))


@models("das", "tsrm_cmg")
def test_a_batch_without_events_costs_nothing(model, batch):
    """A replica may get only videos whose candidates all missed."""
    empty = batch._replace(truth=batch.truth._replace(count=tf.zeros_like(batch.truth.count)))
    objective = SelfCritical(model, Vocabulary.build("abcde"), lambda found, *_: np.zeros(len(found)))
    with tf.GradientTape() as tape:
        total, count = objective.terms(empty, True)["policy"]
    assert float(total) == float(count) == 0
    assert not any(np.any(g) for g in tape.gradient(total, model.weights) if g is not None)


@pytest.mark.parametrize("variant", sweep(toys.VARIANTS, *catalog.CAPTIONERS))
def test_every_weight_gets_a_gradient(variant, batch):
    model = built(variant)
    with tf.GradientTape() as tape:
        loss = sum(total for total, _ in CrossEntropy(model).terms(batch, True).values())
    for weight, gradient in zip(model.weights, tape.gradient(loss, model.weights), strict=True):
        assert np.abs(tf.convert_to_tensor(gradient)).max() > 1e-6, weight.path


@pytest.mark.parametrize("variant", [*catalog.CAPTIONERS, "tsrm-only", "tsrm-no-gate"])
def test_a_sentence_changes_the_next_only_through_a_carry(variant):
    model, batch = built(variant), toys.batch_of(toys.examples(events=[2]))
    first, second = (toys.scored(model, batch, tf.constant([[w, 5, END], [6, 7, END]]))[1] for w in (4, 8))
    assert (np.abs(first - second).max() > 1e-5) == model.has_carry
    assert model.has_carry or variant not in ("tsrm_cmg", "tsrm-no-gate")


@pytest.mark.parametrize("variant", sweep(["das", "das-sa"], "das"))
def test_dividing_distinct_rows_in_the_graph_equals_dividing_every_row_first(variant, batch):
    model, divider = toys.captioner(variant), toys.captioner("show_and_tell", max_words=3, spread=1.0)
    model.connect(None, divider)
    rows = caption_rows(divider, tf.reshape(batch.video.features, [-1, toys.WIDTH]))
    assert len({tuple(row) for row in rows.numpy()}) > 2
    results = []
    for row_tokens in (None, tf.reshape(rows, [3, -1, 3])):
        memory = model.encode(batch.video._replace(row_tokens=row_tokens), batch.truth)
        results.append(generate(model, memory, batch.truth.count, Greedy()))
    assert_same(results[0][0], results[1][0])
    np.testing.assert_array_equal(results[0][1][0], results[1][1][0])
    np.testing.assert_allclose(np.sum(results[0][1][1], 1), 1, atol=1e-5)
