"""Ask the local model only what it can answer of a running camera's event, and keep what it is sure of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dvc_tf.pretrained import account, boxes, tracks, wording
from dvc_tf.pretrained.account import Account
from dvc_tf.pretrained.facts import Facts
from dvc_tf.pretrained.questions import Question, Questioner
from dvc_tf.timeline import Evidence
from dvc_tf.video.encoders import Encode, EncodeText

Options = Mapping[str, str]
"""What we write, and the words by which the model may say it."""


def _options(text: str) -> Options:
    """From "sofa couch, bed": each entry is written as its first word."""
    return {entry.split()[0]: entry for entry in text.split(",")}


COLOUR = Question("What color is the person's top?", "The person's top is")
COLOURS = _options("black, white, grey gray, red, orange, yellow, green, blue, purple, pink, brown, beige")
LANDMARK = Question("What is the person next to?", "The person is next to a")
LANDMARKS = _options(
    "counter, shelf shelves rack, table, desk, door doorway, window, refrigerator fridge, sink, stove, bed, "
    "sofa couch, closet, mirror, cabinet, bench, car, truck, bus, bicycle bike, machine, fence, tree, dog, horse"
)
ACTION = Question("What is the person doing? Answer briefly.", "The person is")
MOVER = Question("What is in the middle of the picture?", "There is a")
MOVERS = {
    "person": "person man woman boy girl child",
    "hand": "hand",
    "other": "dog cat bird deer fox horse cow bear rabbit squirrel car truck bus van train boat motorcycle",
}
PLACE = Question("Where was this picture taken? Name the kind of place.", "It was taken in a")
PLACES = {
    **{place: place.split()[0] for place in account.PLACES},
    "shop": "shop store shopping supermarket market grocery clothing retail",
}
GENDER = Question("Is this a man or a woman?", "This is a")
WHO = {
    "man": ("a photo of a man", "a man"),
    "woman": ("a photo of a woman", "a woman"),
    "child": ("a photo of a small child",),
    "hand": ("a close-up photo of a hand",),
}
POSTURES = {name: (f"a person {name}", f"a photo of a person {name}") for name in ("standing", "sitting", "bending over", "lying down")}

SURE_WHO, SURE_POSTURE = 0.85, 0.7
"""Shares among the options."""
SURE_COLOUR, SURE_LANDMARK, SURE_PLACE, SURE_MOVER, SURE_ACTION = 0.33, 0.12, 0.25, 0.15, 0.12
"""Chances among all that the model could say."""
OWED_TO_THE_PERSON = 3.0
"""An action must be this many times likelier than with the person painted out. Else the room suggested it."""
LEANS_TO_MEN = 2.0
"""The describer's odds for "man" where it cannot tell."""
DARK, LIGHT = 60, 190
"""Grey levels of a top whose colour is unsure."""
PLACE_TRIES = 2
SAME_COLOURS = 0.8
REMEMBERED_PEOPLE = 32


@dataclass
class Acquaintance:
    colours: np.ndarray
    who: Evidence | None
    top: Evidence | None


@dataclass
class Memory:
    """Of one take, so that its place is asked once, and the same person keeps the same words."""

    place: Evidence | None = None
    asked: int = 0
    people: list[Acquaintance] = field(default_factory=list)


class Witness:
    def __init__(self, questioner: Questioner, encode: Encode, encode_text: EncodeText) -> None:
        self._ask, self._encode, self._encode_text = questioner, encode, encode_text
        self._meanings: dict[str, np.ndarray] = {}

    def mover(self, close_up: np.ndarray) -> str | None:
        """Whether what the detector has missed is a "person", a "hand", or some "other" thing that travels."""
        found = _likeliest(self._chances(close_up, MOVER, MOVERS), SURE_MOVER)
        return found and found.sentence

    def account(
        self, facts: Facts, frames: Sequence[np.ndarray], close_up: np.ndarray, memory: Memory, hint: str
    ) -> Account | None:
        """`frames` are those of the views. `hint` is what the user and the speech tell. None for mere hands."""
        rows = np.array(list(self._encode(map(_alone, frames, (view.box for view in facts.views)))))
        looks = self._shares(rows, WHO)
        if looks["hand"] > 0.5:
            return None
        tops = self._chances(close_up, COLOUR, COLOURS)
        person, known = _recognised(memory, facts, self._who(looks, close_up), tops, frames[0])
        landmarks = self._chances(close_up, LANDMARK, LANDMARKS)
        question = ACTION._replace(text=f"{hint}{ACTION.text}")
        said = self._ask.finish(close_up, question, SURE_ACTION / 4)
        posture = _posture(self._shares(rows, POSTURES), said[0][0] if said else "")
        action = self._action(said, question, close_up, frames[0], facts) if facts.person is not None else None
        if memory.place is None and memory.asked < PLACE_TRIES:
            memory.place = _likeliest(self._chances(frames[0], PLACE, PLACES), SURE_PLACE)
            memory.asked += 1
        if memory.place and memory.place.sentence == "shop":
            landmarks["counter"] += landmarks.pop("table") + landmarks.pop("desk")
        landmark = _likeliest(landmarks, SURE_LANDMARK)
        return Account(person.who, person.top, known, posture, landmark, action, memory.place)

    def _who(self, looks: Mapping[str, float], close_up: np.ndarray) -> dict[str, float]:
        """The chances of "man" and "woman". They are even unless both models lean the same way."""
        man, woman = self._ask.choose(close_up, GENDER, ["man", "woman"]).tolist()
        seen, said = looks["man"] / max(looks["woman"], 1e-9), man / max(woman, 1e-9) / LEANS_TO_MEN
        odds = seen * said**2 if (seen > 1) == (said > 1) and looks["child"] < 0.6 else 1.0
        return {"man": odds / (1 + odds), "woman": 1 / (1 + odds)}

    def _action(
        self, said: list[tuple[str, float]], question: Question, close_up: np.ndarray, frame: np.ndarray, facts: Facts
    ) -> Evidence | None:
        """A verb and its object. Where someone is, and that they stand, sit or walk, is known better."""
        words = [word for word, _ in said]
        if not words or not words[0].endswith("ing") or words[0] in ("standing", "sitting", "walking", "wearing", "shopping"):
            return None
        ends = [i for i, word in enumerate(words) if word in (".", "and", "while") or (i > 1 and word in _PLACES)]
        if not ends or (chance := said[ends[0] - 1][1]) < SURE_ACTION or words[ends[0] - 1] in wording.LINK_WORDS:
            return None
        text = " ".join(words[: ends[0]])
        empty = frame.copy()
        boxes.cut(empty, facts.views[0].box)[:] = np.median(close_up, (0, 1))
        without = self._ask.chance(crop(empty, facts.views[0].box), question, text)
        return Evidence(text, chance) if chance >= OWED_TO_THE_PERSON * without else None

    def _chances(self, picture: np.ndarray, question: Question, options: Options) -> dict[str, float]:
        words = [word for entry in options.values() for word in entry.split()]
        chances = dict(zip(words, self._ask.choose(picture, question, words).tolist(), strict=True))
        return {name: sum(chances[word] for word in entry.split()) for name, entry in options.items()}

    def _shares(self, rows: np.ndarray, options: Mapping[str, Sequence[str]]) -> dict[str, float]:
        """The encoder's choice, averaged over some views."""
        for text in {text for texts in options.values() for text in texts} - set(self._meanings):
            self._meanings[text] = self._encode_text(text)
        meanings = np.array([np.mean([self._meanings[text] for text in texts], 0) for texts in options.values()])
        logits = 100 * _unit(rows) @ _unit(meanings).T
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return dict(zip(options, (odds / odds.sum(1, keepdims=True)).mean(0).tolist(), strict=True))


_PLACES = ("in", "on", "at", "from", "with", "near", "next", "by", "into", "down", "through")


def crop(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Someone, with what is within their reach."""
    return np.ascontiguousarray(boxes.cut(frame, boxes.widened(box, frame, 1.3, 0.5)))


def _alone(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Someone on a grey square, since the encoder would cut off a tall picture's head."""
    part = boxes.cut(frame, box)
    margins = [max(part.shape[:2]) - length for length in part.shape[:2]]
    return np.pad(part, [*((margin // 2, margin - margin // 2) for margin in margins), (0, 0)], constant_values=120)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _likeliest(chances: Mapping[str, float], least: float) -> Evidence | None:
    name = max(chances, key=chances.__getitem__, default="")
    return Evidence(name, chances[name]) if name and chances[name] >= least else None


def _posture(shares: Mapping[str, float], verb: str) -> Evidence | None:
    """Both models take people who lean on a counter for sitting, but seldom the same ones."""
    if verb == "sitting":
        return Evidence("sitting", shares["sitting"]) if shares["sitting"] >= 0.5 else None
    return Evidence("standing", shares["standing"]) if shares["standing"] >= SURE_POSTURE else None


def _top(tops: Mapping[str, float], frame: np.ndarray, box: np.ndarray) -> Evidence | None:
    first, second, *_ = sorted(tops.values(), reverse=True)
    if first >= 2 * second and (colour := _likeliest(tops, SURE_COLOUR)):
        return colour
    low, high = np.quantile(tracks.chest(frame, box).mean(-1), [0.3, 0.7])
    return Evidence("dark", 0.5) if high < DARK else Evidence("light", 0.5) if low > LIGHT else None


def _recognised(
    memory: Memory, facts: Facts, who: Mapping[str, float], tops: Mapping[str, float], frame: np.ndarray
) -> tuple[Acquaintance, bool]:
    """The person, and whether they were met before: the pixels must match, and the models not object."""
    noun, top = _likeliest(who, SURE_WHO), _top(tops, frame, facts.views[0].box)
    if (colours := facts.person) is None:
        return Acquaintance(np.zeros(0), noun, top), False
    for person in sorted(memory.people, key=lambda person: -float(person.colours @ colours)):
        if person.colours @ colours < SAME_COLOURS:
            break
        if person.top and top and tops.get(person.top.sentence, 1) < top.weight / 3:
            continue
        if person.who and who[person.who.sentence] < 0.3:
            continue
        person.colours, person.who, person.top = colours, person.who or noun, person.top or top
        return person, True
    memory.people = [*memory.people[-REMEMBERED_PEOPLE:], Acquaintance(colours, noun, top)]
    return memory.people[-1], False
