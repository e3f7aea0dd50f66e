"""Put what is known of a running camera's event into a sentence, and say nothing else."""

import collections
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import boxes
from dvc_tf.captioning.pretrained.choice import probability
from dvc_tf.captioning.pretrained.facts import Facts
from dvc_tf.captioning.pretrained.wording import STILL
from dvc_tf.timeline import Evidence

NAMED = 0.3
"""A mover's kind is told from this chance on."""
VEHICLES = ("a bicycle", "a horse")
_COUNTS = {2: "two", 3: "three", 4: "four"}
_STANCES = {"standing": "stands", "sitting": "sits"}

# The log-odds that a sentence has nothing wrong in it (docs/pretrained.md):
BASE = 2.0
PER_DOUBT = -0.2  # 1 less the chance of an answer about the top, the landmark, the action or the place
PER_MOVEMENT_IN_COMPANY = -1.2  # where tracks break off, or leap to a neighbour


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


def of_a_person(facts: Facts, account: Account) -> Told:
    """Such as "A man in an orange top walks into view and stops at a shelf." """
    facts = facts._replace(arrives=facts.arrives and not account.known)
    person = account.who.sentence if account.who else "person"
    if account.top:
        person += f" in {_a(account.top.sentence)} top"
    deeds = _deeds(facts, account) + _handlings(facts, "takes away {things}", "puts down {things}")
    text = f"{'the' if account.known else 'a'} {person} {_listed(deeds)}"
    if account.place and account.place.sentence not in text:
        text += _in_place(account)
    if account.action and account.action.sentence not in text:
        text += f", {account.action.sentence}"

    guesses = account.top, account.landmark, account.action, account.place
    odds = BASE + PER_DOUBT * sum(1 - guess.weight for guess in guesses if guess)
    if facts.others:
        movements = [told for told in (facts.arrives, facts.leaves, facts.way) if told]
        odds += PER_MOVEMENT_IN_COMPANY * len(movements)
    answers = (part for part in account if isinstance(part, Evidence))
    evidence = tuple(Evidence(text, round(chance, 3)) for text, chance in answers)
    return Told(_sentence(text), probability(odds), evidence)


def measured(facts: Facts, mover: Evidence | None = None) -> Told:
    """With no describer, or with one that has only named the `mover`."""
    if not facts.views:
        return Told(STILL, probability(BASE))
    if handlings := _handlings(facts, "{things} {are} taken away", "{things} {are} put down"):
        return Told(_sentence(_listed(handlings)), probability(BASE))
    if facts.person is not None:
        return of_a_person(facts, Account())
    subject = "something small" if facts.small else "something"
    if mover and mover.weight >= NAMED:
        subject = _a(mover.sentence)
    if not facts.steady:
        return Told("The whole picture moves.", probability(BASE))
    if facts.way:
        deed = f"{'crosses the view' if facts.through else 'moves'} {facts.way}"
        return Told(_sentence(f"{subject} {deed}"), probability(BASE))
    return Told(_sentence(f"{subject} moves {_side(facts)}"), probability(BASE))


def _side(facts: Facts) -> str:
    across = np.mean([boxes.middle(view.box)[0] for view in facts.views])
    if across < 1 / 3:
        return "on the left"
    return "on the right" if across > 2 / 3 else "in the middle"


def _in_place(account: Account, link: str = "in") -> str:
    return f" {link} the {account.place.sentence}" if account.place else ""


def _deeds(facts: Facts, account: Account) -> list[str]:
    """The landmark and the posture are those of one moment, which may be a mere point on the way."""
    landmark = _a(account.landmark.sentence) if account.landmark else ""
    where = f"at {landmark}{_in_place(account)}" if landmark else _side(facts) + _in_place(account, "of")
    posture = account.posture.sentence if account.posture else ""
    stance = _STANCES.get(posture, "stays" if facts.steady else "is")
    if not (facts.arrives or facts.leaves or facts.way):
        if facts.pose:
            lowers = "sits down" if posture == "sitting" else "bends down"
            return [f"{'stands up' if facts.pose == 'up' else lowers} {where}"]
        if (
            account.action
            and account.landmark
            and account.action.sentence.endswith(account.landmark.sentence)
        ):
            return [f"is {account.action.sentence}"]
        at_rest = facts.stays or not facts.steady or posture == "sitting"
        return [f"{stance if at_rest else 'moves about'} {where}"]

    on_foot = not (account.action or posture == "sitting" or landmark in VEHICLES)
    goes = "walks" if on_foot and facts.strides else "moves"
    goes_on = f"{goes} {'out of view ' if facts.leaves else ''}{facts.way}".rstrip()
    if not facts.halt:
        past = f" past {landmark}" if landmark else ""
        if not facts.arrives:
            return [f"{goes_on}{past}"]
        if facts.leaves and facts.way:
            return [f"{goes} across the view {facts.way}{past}"]
        return [f"{goes} into view", "leaves again"] if facts.leaves else [f"{goes} into view{past}"]
    stops = f"{'sits down' if posture == 'sitting' else 'stops'} {where}"
    if facts.arrives:
        return [f"{goes} into view", stops, "leaves"] if facts.leaves else [f"{goes} into view", stops]
    if facts.halt == "start" or facts.leaves:
        return [f"{stance} {where}", f"then {goes_on}"]
    return [goes_on, stops if landmark else "stops"]


def _handlings(facts: Facts, taken: str, put: str) -> list[str]:
    """A thing that is gone from one place and new in another has only been moved."""
    before, after = collections.Counter(facts.taken), collections.Counter(facts.put)
    return [
        form.format(things=_counted(kind, count), are="is" if count == 1 else "are")
        for form, counts in ((taken, before - after), (put, after - before))
        for kind, count in counts.items()
    ]


def _counted(kind: str, count: int) -> str:
    plural = f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return _a(kind) if count == 1 else f"{_COUNTS.get(count, 'several')} {plural}"


def _a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def _listed(deeds: list[str]) -> str:
    *first, last = deeds
    return f"{', '.join(first)} and {last}" if first else last


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
