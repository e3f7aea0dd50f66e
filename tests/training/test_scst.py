import itertools

import numpy as np
import pytest
import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Events
from dvc_tf.metrics.dense import dense_scores
from dvc_tf.metrics.reward import Reward
from dvc_tf.records.vocabulary import END, PAD, Vocabulary
from dvc_tf.runs import catalog
from dvc_tf.timeline import Event
from dvc_tf.training import events
from dvc_tf.training.scst import SelfCritical
from tests.models import toys
from tests.training import tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
VOCABULARY = Vocabulary.build(["a b"])


def reward(hypotheses, *_):
    return np.float32([sentence.count("a b") + 0.5 * sentence.startswith("b") for sentence in hypotheses])


def flat_gradient(tape, value, model):
    gradients = tape.gradient(value, model.trainable_weights)
    return np.concatenate([tf.convert_to_tensor(g).numpy().ravel() for g in gradients if g is not None])


@pytest.mark.parametrize("name", tiny.sweep(catalog.CAPTIONERS, "tsrm_cmg"))
def test_mean_gradient_is_that_of_the_expected_reward(name):
    check_mean_gradient(name, "greedy")


def test_so_is_that_with_the_leave_one_out_baseline():
    check_mean_gradient("ta", "leave_one_out")


def check_mean_gradient(name, baseline):
    model, videos = toys.captioner(name, size=6, max_words=3, spread=0.4), toys.examples(6, [1])
    sentences = [[*w, END] + [PAD] * (3 - n) for n in (1, 2, 3) for w in itertools.product((4, 5), repeat=n)]
    with tf.GradientTape() as tape:
        log_probs = toys.scored(model, toys.batch_of(videos * 14), tf.constant(sentences), sampled_at=0.8)
        probabilities = tf.exp(tf.reduce_sum(log_probs, 1))
        expected = tf.reduce_sum(probabilities * reward(map(VOCABULARY.decode, sentences)))
    assert float(tf.reduce_sum(probabilities)) == pytest.approx(1, abs=1e-5)
    exact = flat_gradient(tape, expected, model)

    # With 4 samples an event, a baseline that counted the sample itself would be 25% off.
    objective, batch = (
        SelfCritical(model, VOCABULARY, reward, baseline, samples=4, temperature=0.8),
        toys.batch_of(videos * 5000),
    )
    with tf.GradientTape() as tape, randomness.seeded((0, 0)):
        terms = objective.terms(batch, True)
    estimate = -flat_gradient(tape, terms["policy"][0], model) / 20000
    assert np.linalg.norm(estimate - exact) < 0.1 * np.linalg.norm(exact)
    assert float(terms["reward"][0] / terms["reward"][1]) == pytest.approx(float(expected), abs=0.02)


def test_the_video_cider_reward_is_the_protocols():
    videos = [
        [
            ("a man walks in", "a man walks to a car"),
            ("a car stops", "the car stops"),
            ("he runs", "a man runs"),
        ],
        [("a dog runs", "a dog runs far"), ("a dog", "the cat sleeps")],
    ]
    hypotheses, references = zip(*videos[0], *videos[1], strict=True)
    rewards = Reward({"CIDEr_video": 1})(hypotheses, references, np.array([0, 0, 0, 1, 1]))
    for pairs, own in zip(videos, np.split(rewards, [3]), strict=True):
        predicted, true = (
            {"v": [Event(i, i + 1, pair[side]) for i, pair in enumerate(pairs)]} for side in (0, 1)
        )
        assert own.mean() == pytest.approx(dense_scores(predicted, [true])["CIDEr"], rel=1e-5) != 0


def many(segments, count=None):
    segments = tf.constant([segments] * 200, tf.float32)
    return Events(segments, tf.ones_like(segments[..., 0]), tf.fill([200], count or segments.shape[1]))


def test_sequences_draw_one_candidate_from_each_pool():
    truth = many([[0, 10], [9, 12], [20, 30], [50, 60]])
    # The second candidate overlaps event 0 most, but is the best that event 1 has. The last is padding.
    candidates = many([[0, 9], [2, 12], [1, 9], [21, 30], [35, 40], [50, 60]], count=5)
    with randomness.seeded((0, 0)):
        drawn, reference = events.sampled_sequence(truth, candidates)
    assert set(drawn.count.numpy()) == {3}
    pairs = zip(drawn.pack(reference).numpy(), drawn.pack(drawn.segments).numpy().tolist(), strict=True)
    assert {(i, *span) for i, span in pairs} == {(0, 0, 9), (0, 1, 9), (1, 2, 12), (2, 21, 30)}


def test_matching_falls_back_on_the_true_event():
    with randomness.seeded((0, 0)):
        found = events.matching(many([[0, 10], [20, 30]]), many([[0, 9], [1, 10], [0, 5], [20, 25]]), 0.8)
    assert {tuple(row.ravel()) for row in found.segments.numpy()} == {(0, 9, 20, 30), (1, 10, 20, 30)}
