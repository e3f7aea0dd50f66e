"""Ask the local model only what it can answer of a running camera's event, and keep what it is sure of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dvc_tf.captioning.pretrained import actions, boxes, clothes
from dvc_tf.captioning.pretrained.account import Account
from dvc_tf.captioning.pretrained.facts import Facts, Figure
from dvc_tf.captioning.pretrained.questions import Likeness, Question, Questioner
from dvc_tf.media.encoders import Encode, EncodeText
from dvc_tf.timeline import Evidence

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
    "counter display glass, shelf shelves rack, table, desk, door doorway, window, sink, stove, bed, "
    "refrigerator fridge, sofa couch, closet, mirror, cabinet, computer laptop, television TV, bench, "
    "staircase stair, car, truck, bus, bicycle bike, machine, fence, tree, dog, horse"
)
SURFACES = ("counter", "table", "desk")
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
SURE_LANDMARK, SURE_SURFACE, SURE_PLACE, SURE_MOVER = 0.28, 0.18, 0.25, 0.15
"""Chances among all that the model could say."""
LEANS_TO_MEN = 2.0
"""The describer's odds for "man" where it cannot tell."""
UPRIGHT = 2.3
"""Someone stands who is this many times as tall as wide."""
NEAR, PLAIN = 0.4, 0.3
"""An action is sought for someone alone of this share of the picture's height, or a verb of this chance."""
UNDECIDED = Evidence("person", 1.0)
"""Someone who has passed for a man and for a woman."""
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
    surface: str = ""
    people: list[Acquaintance] = field(default_factory=list)


class Witness:
    def __init__(self, questioner: Questioner, encode: Encode, encode_text: EncodeText) -> None:
        self._ask, self._likeness = questioner, Likeness(encode, encode_text)

    def mover(self, close_up: np.ndarray) -> Evidence | None:
        """What moves, where no track tells: such as "person", "hand", "dog" or "car"."""
        return _likeliest(self._chances(close_up, MOVER, MOVERS), SURE_MOVER)

    def account(
        self, facts: Facts, frames: Sequence[np.ndarray], close_up: np.ndarray, memory: Memory, hint: str
    ) -> Account | None:
        """`frames` are those of the views. `hint` is from the user and the speech. None for mere hands."""
        rows = self._likeness.rows(map(_alone, frames, (view.box for view in facts.views)))
        looks = self._likeness.shares(rows, WHO)
        if looks["hand"] > SURE_WHO:
            return None
        person, known = self._meet(facts, frames[0], close_up, self._who(looks, close_up), memory)
        landmarks = self._landmarks(close_up)
        question = actions.QUESTION._replace(text=f"{hint}{actions.QUESTION.text}")
        verbs = actions.verbs(self._ask, close_up, question)
        verb, chance = next(iter(verbs), ("", 0.0))
        body = boxes.cut(frames[0], facts.views[0].box)
        posture = _posture(self._likeness.shares(rows, POSTURES), verb, body, alone=not facts.others)
        near = not facts.others and len(body) >= NEAR * len(frames[0])
        action = None
        if facts.person and (near or chance >= PLAIN):
            action = self._action(close_up, question, verbs, landmarks)
        if facts.person and near and not action and len(frames) > 1:
            second = crop(frames[1], facts.views[1].box)
            verbs = actions.verbs(self._ask, second, question)
            action = self._action(second, question, verbs, self._landmarks(second))
        place = None
        if memory.place is None and memory.asked < PLACE_TRIES:
            place = memory.place = _likeliest(self._chances(frames[0], PLACE, PLACES), SURE_PLACE)
            memory.asked += 1
        landmark = _landmark(landmarks, memory)
        return Account(person.who, person.top, known, posture, landmark, action, place)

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
        person.top = person.top or stranger.top
        if person.who and stranger.who and person.who.sentence != stranger.who.sentence:
            person.who = UNDECIDED
        person.who = person.who or stranger.who
        return person, known

    def _who(self, looks: Mapping[str, float], close_up: np.ndarray) -> dict[str, float]:
        """The chances of "man" and "woman". They are even unless both models lean the same way."""
        man, woman = self._ask.choose(close_up, GENDER, ["man", "woman"]).tolist()
        seen, said = looks["man"] / max(looks["woman"], 1e-9), man / max(woman, 1e-9) / LEANS_TO_MEN
        odds = seen * said**2 if (seen > 1) == (said > 1) and looks["child"] < 0.6 else 1.0
        return {"man": odds / (1 + odds), "woman": 1 / (1 + odds)}

    def _landmarks(self, close_up: np.ndarray) -> dict[str, float]:
        ahead = self._chances(close_up, IN_FRONT_OF, LANDMARKS)
        if max(ahead.values()) >= SURE_LANDMARK:
            return ahead
        beside = self._chances(close_up, NEXT_TO, LANDMARKS)
        return {name: max(chance, beside[name]) for name, chance in ahead.items()}

    def _action(
        self, close_up: np.ndarray, question: Question, verbs: list[Evidence], landmarks: Mapping[str, float]
    ) -> Evidence | None:
        landmark = _likeliest(landmarks, SURE_LANDMARK)
        words = LANDMARKS[landmark.sentence].split() if landmark else []
        return actions.agreed(self._ask, self._likeness, close_up, question, verbs, words)

    def _chances(self, picture: np.ndarray, question: Question, options: Options) -> dict[str, float]:
        words = [word for entry in options.values() for word in entry.split()]
        chances = dict(zip(words, self._ask.choose(picture, question, words).tolist(), strict=True))
        return {name: sum(chances[word] for word in entry.split()) for name, entry in options.items()}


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


def _likeliest(chances: Mapping[str, float], least: float) -> Evidence | None:
    name = max(chances, key=chances.__getitem__, default="")
    return Evidence(name, chances[name]) if name and chances[name] >= least else None


def _landmark(chances: Mapping[str, float], memory: Memory) -> Evidence | None:
    """The model spreads its answer over the words for one surface, so they count together."""
    found = _likeliest(
        {name: chance for name, chance in chances.items() if name not in SURFACES}, SURE_LANDMARK
    )
    surface = sum(chances[name] for name in SURFACES)
    if memory.place and memory.place.sentence == "shop":
        memory.surface = "counter"
        if found and found.sentence == "computer":  # From above, a glass counter passes for one.
            surface += found.weight
            found = None
    if found or surface < SURE_SURFACE:
        return found
    memory.surface = memory.surface or max(SURFACES, key=chances.__getitem__)
    return Evidence(memory.surface, surface)


def _posture(shares: Mapping[str, float], verb: str, body: np.ndarray, alone: bool) -> Evidence | None:
    """Both models take people who lean on a counter, or are half hidden by others, for sitting."""
    if verb == "sitting":
        return Evidence("sitting", shares["sitting"]) if alone and shares["sitting"] >= 0.5 else None
    if shares["sitting"] > shares["standing"]:
        return None
    standing = max(shares["standing"], SURE_POSTURE if body.shape[0] >= UPRIGHT * body.shape[1] else 0)
    return Evidence("standing", standing) if standing >= SURE_POSTURE else None


def _recognised(
    memory: Memory, seen: Acquaintance, frame: np.ndarray, who: Mapping[str, float], alone: bool
) -> Acquaintance | None:
    """Someone met on the same track or in the same colours. A track strays only in company."""
    if (figure := seen.figure) is None:
        return None
    alike = []
    for met in memory.people:
        if met.figure:
            same_track = met.figure.track == figure.track
            likeness = float(met.figure.colours @ figure.colours) + (SAME_TRACK if same_track else 0)
            if likeness >= SAME_COLOURS:
                alike.append((likeness, same_track, met))
    for _, same_track, met in sorted(alike, key=lambda entry: -entry[0]):
        looks_alike = not met.who or who.get(met.who.sentence, 1) >= 0.3
        dressed_alike = not met.top or clothes.may_be(met.top, seen.top, frame, figure.box)
        if (alone and same_track) or (looks_alike and dressed_alike):
            return met
    return None
