"""Agreement among sentences, by the weights of a user's words."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.captioning.pretrained import choice
from dvc_tf.captioning.pretrained.consensus import Rarities

EVENTS = [[f"a person is {deed}"] for deed in ("cooking", "singing", "talking", "running", "reading")]
sentences = st.lists(st.sampled_from(["a", "person", "is", "dog", "é"]), min_size=1, max_size=7).map(" ".join)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.lists(sentences, min_size=1, max_size=3), min_size=1, max_size=5), st.lists(sentences))
def test_nothing_agrees_better_with_a_sentence_than_itself(events, drafts):
    drafts = ["a dog", *drafts]
    scores = Rarities.of(events).agreement(drafts)
    np.testing.assert_allclose(scores.diagonal(), [min(len(text.split()), 4) / 4 for text in drafts])
    assert (scores >= 0).all() and (scores <= scores.diagonal() + 1e-9).all()


def test_words_that_every_label_has_count_for_little():
    [_, usual, telling] = Rarities.of(EVENTS).agreement(["a person skis", "a person dives", "someone skis"])[
        0
    ]
    assert telling > 5 * usual


def test_the_table_holds_no_run_of_three_words_and_nothing_of_one_event_alone():
    keys = Rarities.of(EVENTS).keys
    assert np.array_equal(keys, Rarities.of([["a person", "person is"]] * 2).keys)


def test_the_typical_sentences_are_those_that_others_bear_out():
    said = ["my cousin at his party", "a boy plays a guitar", "what a song", "a child plays the guitar"]
    assert set(Rarities.of(EVENTS).typical(said, 2)) == {said[1], said[3]}
    assert Rarities.of(EVENTS).typical(said[:1], 4) == (said[0],)


def test_the_commonest_draft_loses_to_one_that_more_drafts_bear_out():
    drafts = ["A person is talking."] * 2
    drafts += [f"A {who} is slicing an onion." for who in ("man", "chef", "cook", "woman", "person")]
    row = np.ones(4) / 2
    sentence, _, evidence = choice.choose_adapted(drafts, row, lambda _: row, Rarities.of(EVENTS), "")
    assert "slicing an onion" in sentence and evidence[0].sentence == drafts[0]
