import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.layers.structures import Captions
from dvc_tf.metrics.coco import coco_scores
from dvc_tf.models.decoding.memory import EventMemory
from dvc_tf.models.padding import pad_stack
from dvc_tf.records.vocabulary import END, UNKNOWN
from dvc_tf.training import remember
from dvc_tf.training.known_events import KnownEvent

SENTENCE = st.lists(st.integers(4, 9), min_size=1, max_size=6, unique=True)
KINDS = [(4, 5, 6, 7), (8, 5, 9), (10, 11, 12, 13, 14)]


def fitted(means, references, events=64, max_words=6):
    memory = EventMemory(len(means[0]), max_words, events, 16, 256)
    known = [
        KnownEvent(f"v{i}", 1.0, np.float32(mean), (), tuple(map(np.int32, own)))
        for i, (mean, own) in enumerate(zip(means, references, strict=True))
    ]
    remember.remember(memory, known)
    return memory


def ended(sentences):
    return pad_stack([np.int32([*words, END, *[0] * 6][:7]) for words in sentences])


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.lists(SENTENCE, min_size=1, max_size=1), min_size=3, max_size=3))
def test_without_shrinking_it_expects_a_training_events_true_cider(references):
    """Its rarity counts one more event, so the check has one more too, whose words are its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remember, "DISCOUNT", 0)
        patch.setattr(remember, "RIDGES", (1e-6,))
        memory = fitted(np.eye(3), references)
    said = [references[1][0], references[1][0], references[0][0]]
    expected = memory.expected_cider(memory.likeness(tf.eye(3)), tf.constant(ended(said))[:, None])
    items = [
        [" ".join(f"w{i}" for i in x) for x in (a, *own)] for a, own in zip(said, references, strict=True)
    ]
    true = coco_scores([*items, ["no", "match"]], meteor=False)["CIDEr"]
    assert float(tf.reduce_sum(expected)) == pytest.approx(4 * true, abs=0.01)


@pytest.mark.parametrize("room", [8, 400])
def test_it_recalls_the_sentence_of_events_that_look_alike(room):
    random, kinds = np.random.default_rng(0), np.arange(300) % 3
    memory = fitted(np.eye(5)[kinds] + random.normal(0, 0.2, (300, 5)), [[KINDS[k]] for k in kinds], room)
    likeness = memory.likeness(tf.eye(3, 5))
    np.testing.assert_array_equal(memory.recall(likeness), ended(KINDS))
    expected = memory.expected_cider(likeness, tf.constant(np.stack([ended(KINDS)] * 3))).numpy()
    assert expected.diagonal().min() > 6 and expected[~np.eye(3, dtype=bool)].max() < 1


def test_it_offers_no_sentence_that_is_cut_empty_or_has_an_unknown_word():
    memory = fitted(np.eye(2), [[(4, 5, 6, 7, 8, 9, 4), (), (4, 5)], [(4, UNKNOWN), (4, 5)]])
    assert [row for row in memory.sentences.numpy().tolist() if any(row)] == ended([(4, 5)]).tolist()


def revised(memory, means, words, probability):
    tokens = tf.constant(ended([words]))
    written = Captions(tokens, tf.where(tokens > 0, np.float32(np.log(probability)), 0.0))
    found = memory.revise(tf.constant([means], tf.float32), written, 0.6)
    return tuple(word for word in found.tokens[0].numpy() if word > END), float(tf.exp(found.confidence[0]))


@pytest.mark.parametrize("references", [[[()]], [[(4, UNKNOWN)]], [[(4, UNKNOWN)]] * 3])
def test_with_nothing_to_offer_the_decoders_sentence_stays(references):
    words, score = revised(fitted(np.ones((len(references), 2)), references), [1, 1], (7, 8), 0.1)
    assert words == (7, 8) and 0 < score < 0.02


def test_a_new_sentence_stays_only_if_the_decoder_is_sure_and_nonsense_scores_low():
    memory = fitted(np.eye(3)[np.arange(30) % 3], [[kind] for kind in KINDS] * 10)
    words, score = revised(memory, [1, 0, 0], (4, 5, 6, 9), 0.5)
    assert words == KINDS[0] and score > 0.85
    assert revised(memory, [1, 0, 0], (4, 5, 6, 9), 0.95)[0] == (4, 5, 6, 9)
    assert revised(memory, [1, 0, 0], (14, 9, 9), 1.0)[1] < 0.1
