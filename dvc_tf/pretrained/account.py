"""Put what is known of a running camera's event into a sentence, and say nothing else."""

import collections
import math
import re
from typing import NamedTuple

import numpy as np

from dvc_tf.pretrained import boxes
from dvc_tf.pretrained.facts import Facts
from dvc_tf.timeline import Evidence

STILL, NOT_DESCRIBED = "Nothing moves.", "Not described."
PLACES = (
    *("kitchen", "bedroom", "living room", "bathroom", "hallway", "garage", "workshop", "warehouse", "shop"),
    *("classroom", "restaurant", "gym", "garden", "forest", "field", "street", "parking lot"),
)
_OWN_FORM = re.compile(
    r"(A|The) ((?:person|man|woman)(?: in an? \w+ \w+)?) ((?:walks|moves|stands|sits|stays|bends|is)\b.*?)"
    rf"( (?:in|on|of) the (?:{'|'.join(PLACES)}))?(, (?:with |and |\w+ing\b).*)?\."
)
NAMED = 0.3
"""A mover's kind is told from this chance on."""
VEHICLES = ("a bicycle", "a horse")
_COUNTS = {2: "two", 3: "three", 4: "four"}
_STANCES = {"standing": "stands", "sitting": "sits"}

# The log-odds that a sentence has nothing wrong in it (docs/pretrained.md):
BASE = 2.0
PER_DOUBT = -1.0  # summed over the models' answers that it uses
PER_MOVEMENT = -0.5
IN_A_CROWD = -0.5
WITH_AN_ACTION = -0.5


class Account(NamedTuple):
    """The models' answers about a person, each with its chance. None is what they were unsure of."""

    who: Evidence | None = None
    top: Evidence | None = None
    known: bool = False
    posture: Evidence | None = None
    landmark: Evidence | None = None
    action: Evidence | None = None
    place: Evidence | None = None


class Told(NamedTuple):
    sentence: str
    score: float
    evidence: tuple[Evidence, ...] = ()


class Parts(NamedTuple):
    known: bool
    person: str
    deed: str
    place: str
    rest: str


def parts(sentence: str) -> Parts | None:
    """Of a sentence in the form that `of_a_person` writes."""
    found = _OWN_FORM.fullmatch(sentence)
    return found and Parts(found[1] == "The", found[2], found[3], found[4] or "", found[5] or "")


def of_a_person(facts: Facts, account: Account) -> Told:
    """Such as "A man in an orange shirt walks into view and stops at a shelf." """
    person = account.who.sentence if account.who else "person"
    if account.top:
        person += f" in {_a(account.top.sentence)} top"
    deeds = _deeds(facts, account) + _handlings(facts, "takes away {}", "puts down {}")
    text = f"{'the' if account.known else 'a'} {person} {_listed(deeds)}"
    if account.place and account.place.sentence not in text:
        text += _in_place(account)
    if account.action and account.action.sentence not in text:
        text += f", {account.action.sentence}"
    if facts.news:
        text += f", and someone else {'comes into view' if facts.news == 'arrives' else 'leaves'}"

    moves = facts.arrives + facts.leaves + bool(facts.way)
    evidence = tuple(
        Evidence(part.sentence, round(part.weight, 3)) for part in account if isinstance(part, Evidence)
    )
    odds = BASE + PER_DOUBT * sum(1 - part.weight for part in evidence)
    odds += PER_MOVEMENT * (moves + bool(facts.news)) + IN_A_CROWD * bool(facts.others)
    odds += WITH_AN_ACTION * bool(account.action)
    return Told(_sentence(text), _chance(odds), evidence)


def measured(facts: Facts, mover: Evidence | None = None) -> Told:
    """With no describer, or with one that has only named the `mover`."""
    if not facts.views:
        return Told(STILL, _chance(BASE))
    if handlings := _handlings(facts, "{} {is} taken away", "{} {is} put down"):
        return Told(_sentence(_listed(handlings)), _chance(BASE))
    if facts.person is not None:
        return of_a_person(facts, Account())
    subject = "something small" if facts.small else "something"
    if mover and mover.weight >= NAMED:
        subject = _a(mover.sentence)
    if not facts.steady:
        return Told("The whole picture moves.", _chance(BASE))
    if facts.way:
        deed = f"{'crosses the view' if facts.arrives else 'moves'} {facts.way}"
        return Told(_sentence(f"{subject} {deed}"), _chance(BASE + PER_MOVEMENT))
    return Told(_sentence(f"{subject} moves {_side(facts)}"), _chance(BASE))


def _side(facts: Facts) -> str:
    across = np.mean([boxes.middle(view.box)[0] for view in facts.views])
    return "on the left" if across < 1 / 3 else "on the right" if across > 2 / 3 else "in the middle"


def _in_place(account: Account, link: str = "in") -> str:
    return f" {link} the {account.place.sentence}" if account.place else ""


def _deeds(facts: Facts, account: Account) -> list[str]:
    """The landmark and the posture are those of one moment, which may be a mere point on the way."""
    landmark = account.landmark and _a(account.landmark.sentence)
    where = f"at {landmark}{_in_place(account)}" if landmark else _side(facts) + _in_place(account, "of")
    posture = account.posture.sentence if account.posture else ""
    stance = _STANCES.get(posture, "stays" if facts.steady else "is")
    goes = "moves" if account.action or posture == "sitting" or landmark in VEHICLES else "walks"
    if not (facts.arrives or facts.leaves or facts.way):
        if facts.pose:
            lowers = "sits down" if posture == "sitting" else "bends down"
            return [f"{'stands up' if facts.pose == 'up' else lowers} {where}"]
        at_rest = facts.stays or facts.halt or posture == "sitting" or not facts.steady
        moves_about = not at_rest or (stance == "stays" and not facts.stays)
        if account.action and landmark and account.action.sentence.endswith(landmark.split()[-1]):
            return [f"is {account.action.sentence}"]
        return [f"{'moves about' if moves_about else stance} {where}"]
    on = f"{goes} {'out of view ' if facts.leaves else ''}{facts.way}".rstrip()
    if facts.halt == "start":
        return [f"{stance} {where}", f"then {on}"]
    if facts.halt:
        stops = f"{'sits down' if posture == 'sitting' else 'stops'} {where}"
        if not facts.arrives and facts.leaves:
            return [stops, f"then {on}"]
        if not facts.arrives and not landmark:
            return [on, "stops"]
        first = f"{goes} into view" if facts.arrives else on
        return [first, stops, "leaves"] if facts.leaves else [first, stops]
    past = f" past {landmark}" if landmark else ""
    if facts.arrives and facts.leaves:
        return (
            [f"{goes} across the view {facts.way}{past}"]
            if facts.way
            else [f"{goes} into view", "leaves again"]
        )
    return [f"{goes} into view{past}" if facts.arrives else f"{on}{past}"]


def _handlings(facts: Facts, taken: str, put: str) -> list[str]:
    """A thing that is gone from one place and new in another has only been moved."""
    before, after = collections.Counter(facts.taken), collections.Counter(facts.put)
    clauses = []
    for form, counts in ((taken, before - after), (put, after - before)):
        for kind, count in counts.items():
            things = (
                _a(kind)
                if count == 1
                else f"{_COUNTS.get(count, 'several')} {kind}{'es' if kind[-1] == 's' else 's'}"
            )
            clauses.append(form.format(things, **{"is": "is" if count == 1 else "are"}))
    return clauses


def _a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def _listed(deeds: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(deeds[:-1]), deeds[-1]]))


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _chance(log_odds: float) -> float:
    return round(1 / (1 + math.exp(-log_odds)), 3)
