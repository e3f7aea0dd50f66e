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
    r"(A|The) ((?:person|man|woman|child)(?: in an? \w+ top)?) ((?:walks|moves|stands|sits|stays|bends) ?.*?)"
    rf"( (?:in|on|of) a (?:{'|'.join(PLACES)}))?(, (?:with |and |\w+ing\b).*)?\."
)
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
    """Such as "A man in an orange top walks into view and stops at a shelf." """
    noun = account.who.sentence if account.who else "person"
    subject = f"the {noun}" if account.known else _a(noun)
    if account.top:
        subject += f" in {_a(account.top.sentence)} top"
    moves = _movements(facts, "moves" if account.action else "walks")
    sitting = account.posture is not None and account.posture.sentence == "sitting"
    if moves and not facts.stops:  # The picture that was asked about shows one moment of the way.
        account = account._replace(landmark=None)
    if moves or not (facts.stays or sitting or not facts.steady):
        account = account._replace(posture=None)
    where = f"at {_a(account.landmark.sentence)}" if account.landmark else _side(facts)
    if moves:
        deeds = [*moves, f"stops {where}"] if facts.stops else moves
    elif facts.pose:
        deeds = [f"{'stands up' if facts.pose == 'up' else 'sits down' if sitting else 'bends down'} {where}"]
    elif account.posture:
        deeds = [f"{_STANCES[account.posture.sentence]} {where}"]
    elif facts.steady:
        deeds = [f"{'stays' if facts.stays else 'moves about'} {where}"]
    else:
        deeds = [f"is {where}"]
    text = f"{subject} {_listed(deeds + _handlings(facts, 'takes away {}', 'puts down {}'))}"
    if account.place:
        link = "of" if text.endswith(("the left", "the right", "the middle")) else "in"
        text += f" {'on' if link == 'in' and account.place.sentence == 'street' else link} {_a(account.place.sentence)}"
    if account.action:
        text += f", {account.action.sentence}"
    if facts.news:
        text += f", and someone else {'comes into view' if facts.news == 'arrives' else 'leaves'}"
    elif facts.others:
        text += ", with others in view" if facts.others > 1 else ", with someone else in view"

    evidence = tuple(Evidence(part.sentence, round(part.weight, 3)) for part in account if isinstance(part, Evidence))
    odds = BASE + PER_DOUBT * sum(1 - part.weight for part in evidence)
    odds += PER_MOVEMENT * (len(moves) + bool(facts.news)) + IN_A_CROWD * bool(facts.others)
    odds += WITH_AN_ACTION * bool(account.action)
    return Told(_sentence(text), _chance(odds), evidence)


def measured(facts: Facts) -> Told:
    """With no describer."""
    if not facts.views:
        return Told(STILL, _chance(BASE))
    if handlings := _handlings(facts, "{} {is} taken away", "{} {is} put down"):
        return Told(_sentence(_listed(handlings)), _chance(BASE))
    if facts.person is not None:
        return of_a_person(facts, Account())
    subject = "something small" if facts.small else "something"
    if not facts.steady:
        return Told("The whole picture moves.", _chance(BASE))
    if facts.way:
        deed = f"{'crosses the view' if facts.arrives else 'moves'} {facts.way}"
        return Told(_sentence(f"{subject} {deed}"), _chance(BASE + PER_MOVEMENT))
    return Told(_sentence(f"{subject} moves {_side(facts)}"), _chance(BASE))


def _side(facts: Facts) -> str:
    across = np.mean([boxes.middle(view.box)[0] for view in facts.views])
    return "on the left" if across < 0.37 else "on the right" if across > 0.63 else "in the middle"


def _movements(facts: Facts, goes: str) -> list[str]:
    if facts.arrives and facts.leaves:
        return [f"{goes} across the view {facts.way}"] if facts.way else [f"{goes} into view", "leaves again"]
    if facts.arrives:
        return [f"{goes} into view"]
    if facts.leaves:
        return [f"{goes} out of view {facts.way}".rstrip()]
    return [f"{goes} {facts.way}"] if facts.way else []


def _handlings(facts: Facts, taken: str, put: str) -> list[str]:
    """A thing that is gone from one place and new in another has only been moved."""
    before, after = collections.Counter(facts.taken), collections.Counter(facts.put)
    clauses = []
    for form, counts in ((taken, before - after), (put, after - before)):
        for kind, count in counts.items():
            things = _a(kind) if count == 1 else f"{_COUNTS.get(count, 'several')} {kind}{'es' if kind[-1] == 's' else 's'}"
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
