"""Name an action only where two models agree on it.

The describer guesses from the room: anybody in a kitchen is washing dishes. So it only offers actions, and
the picture-and-text encoder must prefer one of them to the commonplace.
"""

from collections.abc import Sequence

import numpy as np

from dvc_tf.captioning.pretrained import wording
from dvc_tf.captioning.pretrained.questions import Likeness, Question, Questioner
from dvc_tf.timeline import Evidence

QUESTION = Question("What is the person doing? Answer briefly.", "The person is")
VERBS, OFFERS = 8, 3
NO_ACTIONS = ("standing", "sitting", "walking", "wearing", "shopping", "putting", "crying")
"""Known better in other ways, or not to be told from one picture."""
WHERE = ("in", "on", "at", "from", "with", "near", "next", "by", "into", "down", "through")
COMMONPLACE = (
    *("standing", "sitting", "walking", "sitting at a table", "standing in a room", "standing in a kitchen"),
    *("holding something", "eating", "drinking", "using a phone", "talking", "cleaning", "reading"),
    "cooking",
)
SURE, SURE_AT_A_THING = (0.04, 0.8), (0.015, 0.6)
"""The describer's least chance and the encoder's least share. Less will do for what is done to a landmark."""
BARE_VERB = 0.5
"""The least chance of a verb with no object. Both models take a long stride for a dance."""


def verbs(ask: Questioner, close_up: np.ndarray, question: Question) -> list[Evidence]:
    """The likeliest first."""
    return [word for word in ask.next_words(close_up, question, VERBS) if word.sentence.endswith("ing")]


def agreed(
    ask: Questioner,
    likeness: Likeness,
    close_up: np.ndarray,
    question: Question,
    said: Sequence[Evidence],
    landmark: Sequence[str],
) -> Evidence | None:
    """Such as "opening a closet". `said` are the `verbs`. `landmark` has the words for what they are at."""
    offered = [verb for verb in said if verb.sentence not in NO_ACTIONS]
    rows = None
    for verb, chance in offered[:OFFERS]:
        if chance < SURE_AT_A_THING[0]:
            break
        further = question._replace(opening=f"{question.opening} {verb}")
        rest = ask.finish(close_up, further, SURE_AT_A_THING[0] / chance / 2)
        action = _phrase([(verb, chance), *((word, chance * own) for word, own in rest)])
        if action is None:
            continue
        least_chance, least_share = SURE_AT_A_THING if action.sentence.split()[-1] in landmark else SURE
        if action.weight >= (least_chance if " " in action.sentence else BARE_VERB):
            rows = likeness.rows([close_up]) if rows is None else rows
            texts = [action.sentence, *(text for text in COMMONPLACE if text != verb)]
            shares = likeness.shares(rows, {text: [f"a person {text}"] for text in texts})
            if shares[action.sentence] >= least_share:
                return action
    return None


def _phrase(said: list[tuple[str, float]]) -> Evidence | None:
    """A verb and its object, from words that each come with the chance of all so far."""
    words = [word for word, _ in said]
    ends = [i for i, word in enumerate(words) if word in (".", "and", "while") or (i > 1 and word in WHERE)]
    if not ends or words[ends[0] - 1] in (*wording.LINK_WORDS, "something", "camera"):
        return None
    return Evidence(" ".join(words[: ends[0]]), said[ends[0] - 1][1])
