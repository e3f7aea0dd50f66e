"""Ask the local model only what it can answer of a running camera's event, and keep what it is sure of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dvc_tf.pretrained import boxes, clothes, wording
from dvc_tf.pretrained.account import Account
from dvc_tf.pretrained.facts import Facts, Figure
from dvc_tf.pretrained.questions import Question, Questioner
from dvc_tf.timeline import Evidence
from dvc_tf.video.encoders import Encode, EncodeText

Options = Mapping[str, str]
"""What we write, and the words by which the model may say it."""


def _options(text: str) -> Options:
    """From "sofa couch, bed": each entry is written as its first word."""
    return {entry.split()[0]: entry for entry in text.split(",")}


COLOUR = Question("What color is the person's top?", "The person's top is")
COLOURS = {name: name for name in clothes.COLOURS} | {"grey": "grey gray"}
NEXT_TO = Question("What is the person next to?", "The person is next to a")
IN_FRONT_OF = Question("What is the person in front of?", "The person is in front of a")
LANDMARKS = _options(
    "counter display glass kitchen, shelf shelves rack, table, desk, door doorway, window, sink, stove, bed, "
    "refrigerator fridge, sofa couch, closet, mirror, cabinet, computer laptop, television TV, bench, "
    "staircase stair, car, truck, bus, bicycle bike, machine, fence, tree, dog, horse"
)
ACTION = Question("What is the person doing? Answer briefly.", "The person is")
NO_DEEDS = ("standing", "sitting", "walking", "wearing", "shopping", "putting")
WHERE = ("in", "on", "at", "from", "with", "near", "next", "by", "into", "down", "through")
MOVER = Question("What is in the middle of the picture?", "There is a")
MOVERS = _options(
    "person man woman boy girl child, hand, dog, cat, bird, deer, fox, horse, cow, sheep, bear, rabbit, "
    "squirrel, raccoon, car, truck, bus, van, train, boat, motorcycle, bicycle, tractor"
)
PLACE = Question("Where was this picture taken? Name the kind of place.", "It was taken in a")
_PLACES = (
    "kitchen,bedroom,living room,bathroom,hallway,garage,workshop,warehouse,classroom,restaurant,gym,garden,"
    "forest,field,street,parking lot"
)
PLACES = {
    **{place: place.split()[0] for place in _PLACES.split(",")},
    "shop": "shop store shopping supermarket market grocery clothing retail",
}
DRIVEN_IN = ("garage", "workshop", "warehouse", "garden", "forest", "field", "street", "parking lot")
TRAFFIC = ("car", "truck", "bus")
"""From above, shelves pass for these, so they count only where one may stand."""
GENDER = Question("Is this a man or a woman?", "This is a")
WHO = {
    "man": ("a photo of a man", "a man"),
    "woman": ("a photo of a woman", "a woman"),
    "child": ("a photo of a small child",),
    "hand": ("a close-up photo of a hand",),
}
POSTURES = {
    name: (f"a person {name}", f"a photo of a person {name}")
    for name in ("standing", "sitting", "bending over", "lying down")
}

SURE_WHO, SURE_POSTURE = 0.85, 0.7
"""Shares among the options."""
SURE_LANDMARK, SURE_PLACE, SURE_MOVER, SURE_ACTION = 0.15, 0.25, 0.15, 0.12
"""Chances among all that the model could say."""
OWED_TO_THE_PERSON = 3.0
"""An action must be this many times likelier than with the person painted out. Else the room suggested it."""
LEANS_TO_MEN = 2.0
"""The describer's odds for "man" where it cannot tell."""
UPRIGHT = 1.9
"""Someone stands who is this many times as tall as wide."""
NEAR = 0.5
"""Someone alone, of this share of the picture's height, is worth a second look for an action."""
PLACE_TRIES = 3
SAME_COLOURS, SAME_TRACK = 0.85, 0.5
"""The least cosine between one person's colours, and how much less will do on one track."""
REMEMBERED_PEOPLE = 32


@dataclass
class Acquaintance:
    figure: Figure | None
    """Someone whom the detector has missed cannot be known again."""
    who: Evidence | None
    top: Evidence | None
    in_view: bool


@dataclass
class Memory:
    """Of one take, so that its place is asked once, and the same person keeps the same words."""

    place: Evidence | None = None
    asked: int = 0
    people: list[Acquaintance] = field(default_factory=list)


class _Glance(NamedTuple):
    """The answers about one view of a person."""

    close_up: np.ndarray
    frame: np.ndarray
    box: np.ndarray
    landmarks: dict[str, float]
    verb: str
    deed: Evidence | None

    @property
    def sure(self) -> bool:
        return self.deed is not None and self.deed.weight >= SURE_ACTION

    @property
    def anchored(self) -> bool:
        landmark = _likeliest(self.landmarks, SURE_LANDMARK)
        if self.deed is None or landmark is None:
            return False
        return self.deed.sentence.split()[-1] in LANDMARKS[landmark.sentence].split()


class Witness:
    def __init__(self, questioner: Questioner, encode: Encode, encode_text: EncodeText) -> None:
        self._ask, self._encode, self._encode_text = questioner, encode, encode_text
        self._meanings: dict[str, np.ndarray] = {}

    def mover(self, close_up: np.ndarray) -> Evidence | None:
        """What moves, where no track tells: such as "person", "hand", "dog" or "car"."""
        return _likeliest(self._chances(close_up, MOVER, MOVERS), SURE_MOVER)

    def account(
        self, facts: Facts, frames: Sequence[np.ndarray], close_up: np.ndarray, memory: Memory, hint: str
    ) -> Account | None:
        """`frames` are those of the views. `hint` is from the user and the speech. None for mere hands."""
        rows = np.array(list(self._encode(map(_alone, frames, (view.box for view in facts.views)))))
        looks = self._shares(rows, WHO)
        if looks["hand"] > SURE_WHO:
            return None
        person, known = self._meet(facts, frames[0], close_up, self._who(looks, close_up), memory)
        question = ACTION._replace(text=f"{hint}{ACTION.text}")
        glance = self._glance(close_up, frames[0], facts.views[0].box, question)
        posture = _posture(
            self._shares(rows, POSTURES), glance.verb, boxes.cut(frames[0], facts.views[0].box)
        )
        action = self._action(glance, facts, frames, question) if facts.person else None
        place = None
        if memory.place is None and memory.asked < PLACE_TRIES:
            place = memory.place = _likeliest(self._chances(frames[0], PLACE, PLACES), SURE_PLACE)
            memory.asked += 1
        landmarks = glance.landmarks
        if memory.place and memory.place.sentence == "shop":  # From above, a counter passes for these.
            landmarks["counter"] += sum(landmarks.pop(name) for name in ("table", "desk", "computer"))
        if memory.place and memory.place.sentence not in DRIVEN_IN:
            landmarks = {name: chance for name, chance in landmarks.items() if name not in TRAFFIC}
        return Account(
            person.who, person.top, known, posture, _likeliest(landmarks, SURE_LANDMARK), action, place
        )

    def _meet(
        self, facts: Facts, frame: np.ndarray, close_up: np.ndarray, who: Mapping[str, float], memory: Memory
    ) -> tuple[Acquaintance, bool]:
        """The person, and whether they were there before. Who comes in may be another in like clothes."""
        top = clothes.colour(self._chances(close_up, COLOUR, COLOURS), frame, facts.views[0].box)
        stranger = Acquaintance(facts.person, _likeliest(who, SURE_WHO), top, not facts.leaves)
        person = _recognised(memory, stranger, frame, who, alone=not facts.others)
        if person is None:
            memory.people = [*memory.people[-REMEMBERED_PEOPLE:], stranger]
            return stranger, False
        # In company, a track may break off and begin again at the picture's edge.
        known = not facts.arrives or (person.in_view and facts.others > 0)
        person.figure, person.in_view = stranger.figure, stranger.in_view
        person.who, person.top = person.who or stranger.who, person.top or stranger.top
        return person, known

    def _who(self, looks: Mapping[str, float], close_up: np.ndarray) -> dict[str, float]:
        """The chances of "man" and "woman". They are even unless both models lean the same way."""
        man, woman = self._ask.choose(close_up, GENDER, ["man", "woman"]).tolist()
        seen, said = looks["man"] / max(looks["woman"], 1e-9), man / max(woman, 1e-9) / LEANS_TO_MEN
        odds = seen * said**2 if (seen > 1) == (said > 1) and looks["child"] < 0.6 else 1.0
        return {"man": odds / (1 + odds), "woman": 1 / (1 + odds)}

    def _glance(
        self, close_up: np.ndarray, frame: np.ndarray, box: np.ndarray, question: Question
    ) -> _Glance:
        landmarks = self._chances(close_up, IN_FRONT_OF, LANDMARKS)
        if max(landmarks.values()) < SURE_LANDMARK:
            beside = self._chances(close_up, NEXT_TO, LANDMARKS)
            landmarks = {name: max(chance, beside[name]) for name, chance in landmarks.items()}
        said = self._ask.finish(close_up, question, SURE_ACTION / 4)
        return _Glance(close_up, frame, box, landmarks, said[0][0] if said else "", _deed(said))

    def _action(
        self, first: _Glance, facts: Facts, frames: Sequence[np.ndarray], question: Question
    ) -> Evidence | None:
        """One done to the thing that the person is at, or one that is in two views and owed to them."""
        if first.anchored:
            return first.deed
        near = not facts.others and boxes.size(first.box)[1] >= NEAR
        if len(frames) < 2 or not (near or first.sure):
            return None
        box = facts.views[1].box
        second = self._glance(crop(frames[1], box), frames[1], box, question)
        if second.anchored:
            return second.deed
        for one, other in ((first, second), (second, first)):
            if one.deed and one.sure:
                text, chance = one.deed
                if self._ask.chance(other.close_up, question, text) < SURE_ACTION / 2:
                    continue
                empty = one.frame.copy()
                boxes.cut(empty, one.box)[:] = np.median(one.close_up, (0, 1))
                if chance >= OWED_TO_THE_PERSON * self._ask.chance(crop(empty, one.box), question, text):
                    return one.deed
        return None

    def _chances(self, picture: np.ndarray, question: Question, options: Options) -> dict[str, float]:
        words = [word for entry in options.values() for word in entry.split()]
        chances = dict(zip(words, self._ask.choose(picture, question, words).tolist(), strict=True))
        return {name: sum(chances[word] for word in entry.split()) for name, entry in options.items()}

    def _shares(self, rows: np.ndarray, options: Mapping[str, Sequence[str]]) -> dict[str, float]:
        """The encoder's choice, averaged over some views."""
        for text in {text for texts in options.values() for text in texts} - set(self._meanings):
            self._meanings[text] = self._encode_text(text)
        meanings = np.array(
            [np.mean([self._meanings[text] for text in texts], 0) for texts in options.values()]
        )
        logits = 100 * _unit(rows) @ _unit(meanings).T
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return dict(zip(options, (odds / odds.sum(1, keepdims=True)).mean(0).tolist(), strict=True))


def _deed(said: list[tuple[str, float]]) -> Evidence | None:
    """A verb and its object. Where someone is, and that they stand, sit or walk, is known better."""
    words = [word for word, _ in said]
    if not words or not words[0].endswith("ing") or words[0] in NO_DEEDS:
        return None
    ends = [i for i, word in enumerate(words) if word in (".", "and", "while") or (i > 1 and word in WHERE)]
    if not ends or words[ends[0] - 1] in (*wording.LINK_WORDS, "something", "camera"):
        return None
    return Evidence(" ".join(words[: ends[0]]), said[ends[0] - 1][1])


def crop(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Someone, with what is within their reach."""
    return np.ascontiguousarray(boxes.cut(frame, boxes.widened(box, frame, 1.3, 0.5)))


def _alone(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Someone on a grey square, since the encoder would cut off a tall picture's head."""
    part = boxes.cut(frame, box)
    margins = [max(part.shape[:2]) - length for length in part.shape[:2]]
    return np.pad(
        part, [*((margin // 2, margin - margin // 2) for margin in margins), (0, 0)], constant_values=120
    )


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _likeliest(chances: Mapping[str, float], least: float) -> Evidence | None:
    name = max(chances, key=chances.__getitem__, default="")
    return Evidence(name, chances[name]) if name and chances[name] >= least else None


def _posture(shares: Mapping[str, float], verb: str, body: np.ndarray) -> Evidence | None:
    """Both models take people who lean on a counter for sitting, but seldom the same ones."""
    if verb == "sitting":
        return Evidence("sitting", shares["sitting"]) if shares["sitting"] >= 0.5 else None
    standing = max(shares["standing"], SURE_POSTURE if body.shape[0] >= UPRIGHT * body.shape[1] else 0)
    return Evidence("standing", standing) if standing >= SURE_POSTURE else None


def _recognised(
    memory: Memory, seen: Acquaintance, frame: np.ndarray, who: Mapping[str, float], alone: bool
) -> Acquaintance | None:
    """Someone met on the same track or in the same colours. A track strays only in company."""
    if (figure := seen.figure) is None:
        return None
    alike = [
        (float(met.figure.colours @ figure.colours), met.figure.track == figure.track, met)
        for met in memory.people
        if met.figure
    ]
    for cosine, same_track, met in sorted(alike, key=lambda entry: -entry[0] - SAME_TRACK * entry[1]):
        if cosine + SAME_TRACK * same_track < SAME_COLOURS:
            break
        if met.who and who[met.who.sentence] < 0.3:
            continue
        if (alone and same_track) or not met.top or clothes.may_be(met.top, seen.top, frame, figure.box):
            return met
    return None
