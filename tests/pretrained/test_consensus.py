import numpy as np
import pytest

from dvc_tf.errors import DvcError
from dvc_tf.pretrained import wording
from dvc_tf.pretrained.captioner import merge
from dvc_tf.pretrained.consensus import MAX_TOKENS, summarize
from dvc_tf.timeline import Event

WORDS = ["", *["a", "cat", "dog", "fox", "pet", "sits", "on", "the", "mat", ".", ",", "holding", "gun"]]


class Scripted:
    """An image is a list with each place's {word: probability}."""

    end_token = 0

    def start(self, images, rows):
        return self.step(rows, [[None, *images[row]] for row in rows])

    def step(self, tokens, cache):
        assert len(tokens) == len(cache)
        cache = [script[1:] or [{"": 1}] for script in cache]
        return np.log([[script[0].get(word, 1e-4) for word in WORDS] for script in cache]), cache

    def keep(self, cache, rows):
        return [cache[row] for row in rows]

    def decode(self, tokens):
        return " ".join(WORDS[token] for token in tokens).replace(" ,", ",").replace(" .", ".")


def sure(text):
    return [{word: 0.9} for word in text.split()]


def test_the_summary_keeps_what_the_frames_agree_on():
    images = [[*sure("a"), {animal: 0.6, "pet": 0.3}, *sure("sits .")] for animal in ("cat", "dog")]
    both, other, alone = summarize(Scripted(), [*images, sure("a fox")], [[1, 0], [2, 2], [0]])
    assert (both.sentence, other.sentence, alone.sentence) == ("A pet sits.", "A fox.", "A cat sits.")
    assert both.evidence == (("A dog sits.", 0.5), ("A cat sits.", 0.5))
    assert both.score == pytest.approx((0.9**3 * 0.3) ** 0.25)
    assert other.evidence == (("A fox.", 1.0),)


def test_a_clause_that_one_frame_invents_is_dropped():
    images = [sure(f"a cat sits on the mat , holding a {thing} .") for thing in ("gun", "fox")]
    [summary] = summarize(Scripted(), images, [[0, 1]])
    assert summary.sentence == "A cat sits on the mat."
    assert summary.evidence[0].sentence == "A cat sits on the mat, holding a gun."


def test_a_sentence_neither_runs_on_nor_is_empty():
    long, short = summarize(Scripted(), [sure("cat " * 99), [{"": 0.9, "dog": 0.1}]], [[0], [1]])
    assert (len(long.sentence.split()), short.sentence) == (MAX_TOKENS, "Dog.")


def test_damaged_weights_are_named():
    with pytest.raises(DvcError, match="not finite"):
        summarize(Scripted(), [[{"a": np.nan}]], [[0]])


@pytest.mark.parametrize(
    ("text", "finished", "cleaned"),
    [
        (" The video shows a man\trunning.", True, "A man running."),
        ("In this image, there are three bottles", True, "Three bottles."),
        (" a close-up view of a road, likely a motorway.", True, "A road."),
        ("a yard, specifically focusing on a car.", True, "A yard, with a car."),
        ("a small, round, white table on a", False, "A small, round, white table."),
        ("a woman standing in a room, wearing a long", False, "A woman standing in a room."),
        ("a viewer of art in NYC!", True, "A viewer of art in NYC!"),
    ],
)
def test_cleaning(text, finished, cleaned):
    assert wording.clean(text, finished) == cleaned


def test_neighbours_that_say_the_same_are_merged():
    three, two = (
        f"{n} plastic bottles placed on a white surface against a plain wall." for n in ("Three", "Two")
    )
    clear = three.replace("plastic", "clear plastic")
    events = [
        Event(0, 1, three),
        Event(1, 4, clear),
        Event(4, 5, two),
        Event(5, 6, three),
        Event(6, 7, "Three."),
    ]
    assert merge(events) == [Event(0, 4, clear), *events[2:]]
