import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.captioning.pretrained import choice, wording
from dvc_tf.captioning.pretrained.describer import Request, Wishes

ROW = np.array([1.0, 0.0])
MAN, NAMED = "A man is talking to a crowd.", "Barack Obama is talking to a crowd."


def chosen(drafts, likeness=lambda text: 0.3, wishes=None, **request):
    def encode(text):
        return np.array([likeness(text), (1 - likeness(text) ** 2) ** 0.5])

    return choice.choose(drafts, ROW, encode, Request([], [], 5.0, **request), wishes or Wishes())


def test_a_detail_that_the_drafts_dispute_is_left_out():
    drafts = [
        f"A man is holding a bottle and {x}." for x in ("pouring water", "singing loudly", "washing it")
    ]
    assert chosen([*drafts, "A man is holding a bottle."])[0] == "A man is holding a bottle."


def test_the_pictures_settle_a_tie():
    drafts = ["A dog is running fast.", "A cat is running fast."]
    assert chosen(drafts, lambda text: 0.3 if "cat" in text else 0.2)[0] == drafts[1]


def test_a_name_stands_only_if_the_user_or_the_speech_gave_it():
    drafts = [NAMED, NAMED, MAN]
    assert chosen(drafts)[0] == MAN
    assert chosen(drafts, wishes=Wishes(context="A speech by Obama"))[0] == NAMED
    assert chosen(drafts, speech="I am Barack Obama")[0] == NAMED


def test_a_fragment_loses_to_a_sentence():
    assert chosen(["A large.", "A large.", MAN])[0] == MAN


def test_the_same_child_keeps_its_word():
    drafts = ["A boy is walking a dog."] * 3 + ["A girl is walking a dog."] * 2
    assert chosen(drafts)[0] == drafts[0]
    assert chosen(drafts, earlier="A girl is running.")[0] == drafts[-1]


def test_the_score_falls_with_dispute_and_with_unlikeness():
    others = ["A cat sleeps on a sofa.", "Two cars race downhill.", "Someone bakes fresh bread."]
    sure = chosen([MAN] * 4)[1]
    assert sure > chosen([MAN, *others])[1] and sure > chosen([MAN] * 4, lambda text: 0.1)[1]
    assert chosen(["Ein Mann spricht."], wishes=Wishes(language="German"))[1] == choice.UNKNOWN_SCORE


@given(st.lists(st.text(min_size=1), min_size=1, max_size=6))
def test_any_drafts_give_one_of_them_and_a_score(drafts):
    sentence, score, _ = chosen(drafts)
    assert sentence in drafts and 0 < score <= 1


@pytest.mark.parametrize(
    ("text", "finished", "cleaned"),
    [
        (" The video shows a man\trunning.", True, "A man running."),
        ("In this image, there are three bottles", True, "Three bottles."),
        (" a close-up view of a road, likely a motorway.", True, "A road."),
        ("a yard, specifically focusing on a car.", True, "A yard, with a car."),
        ("a small, round, white table on a", False, "A small, round, white table."),
        ("a woman standing in a room, wearing a long", False, "A woman standing in a room."),
        ("A man, likely a chef, chops onions.", True, "A man chops onions."),
        ("a viewer of art in NYC!", True, "A viewer of art in NYC!"),
        ('**"A dog runs."**\n', True, "A dog runs."),
        ('A sign says "stop".', True, 'A sign says "stop".'),
        ('A sign says "stop."', True, 'A sign says "stop."'),
    ],
)
def test_cleaning(text, finished, cleaned):
    assert wording.clean(text, finished) == cleaned


def test_a_title_does_not_end_a_sentence():
    assert [wording.is_finished(text) for text in ("A man greets Dr.", "A man waves.", "A man")] == [0, 1, 0]


def test_only_a_plain_sentence_gets_its_way():
    assert wording.with_passage("Two cars are racing.", "upwards", True) == (
        "Two cars come into view, racing, and leave at the top."
    )
    assert (
        wording.with_passage("A dog is running.", "to the left", False) == "A dog moves to the left, running."
    )
    for text in ("A man is entering a room.", "A man walks.", "A room is empty."):
        assert wording.with_passage(text, "to the left", True) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A chef's hat falls.", True),
        ("Someone waves.", True),
        ("There are no people.", False),
        ("A mane.", False),
    ],
)
def test_people_are_noticed_in_a_sentence(text, expected):
    assert wording.speaks_of_people(text) == expected


def test_a_changed_word_is_news():
    three, two = (f"{n} plastic bottles stand on a white table." for n in ("Three", "Two"))
    assert wording.say_the_same(three, three.replace("plastic", "clear plastic"))
    assert not wording.say_the_same(three, two) and not wording.say_the_same(three, "Three.")
