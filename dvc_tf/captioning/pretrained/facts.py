"""What can be told of an event from boxes and pixels alone."""

import itertools
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained import boxes, watch
from dvc_tf.captioning.pretrained.passing import EDGE, GONE, arrives, leaves
from dvc_tf.captioning.pretrained.tracks import Sighting, Track
from dvc_tf.captioning.pretrained.watch import Watch

STEP = 0.6
"""Someone has gone elsewhere after this many times the side of a square of their size."""
SHIFT = 0.15
"""Someone near the camera has moved aside after this share of the picture."""
HALT = 5
"""Someone has stopped who is in one place in this many frames."""
BENDS = 0.28
"""The share of their height by which someone sinks who bends or sits down."""
STEADY_PAN, STEADY_CHANGE = 0.1, 0.4
"""A steady camera moves the picture by less than this, and less than this share of it changes."""
PEOPLE_SHARE = 0.25
"""An event is about people if at least this share of its change is theirs."""
SMALL = 0.005
PORTABLE = {"backpack", "banana", "book", "bottle", "bowl", "cell phone", "cup", "handbag", "laptop"}
PORTABLE |= {"suitcase", "umbrella", "wine glass"}
SURE_OF_A_THING = 0.97


class View(NamedTuple):
    time: float
    box: np.ndarray


class Figure(NamedTuple):
    """Somebody in an event's first view. Their `track` or their chest's `colours` tell them again."""

    track: float
    colours: np.ndarray
    box: np.ndarray


class Facts(NamedTuple):
    """Of the person whom an event is about or, with no `person`, of whatever moves in it."""

    take: int
    border: np.ndarray
    """The picture without black bars. The other boxes lie within it."""
    views: tuple[View, ...] = ()
    """Where it shows, the clearest first. An idle event has none."""
    person: Figure | None = None
    steady: bool = True
    arrives: bool = False
    leaves: bool = False
    way: str = ""
    """Such as "to the left", if it went anywhere."""
    strides: bool = True
    """False if that way is too short, or too steep, to tell a walk from a lean."""
    halt: str = ""
    """Whether it stands still in the first view: at the "start" of its way, or "later"."""
    stays: bool = False
    pose: str = ""
    """ "up" or "down", if the head rose or sank and the rest stayed."""
    small: bool = False
    others: int = 0
    """How many more people are in view for most of it."""
    taken: tuple[str, ...] = ()
    put: tuple[str, ...] = ()
    """The kinds of the things that were there only before, and only after."""
    peopled: bool = False
    lively: bool = False
    """Whether anybody is seen in the take, and whether anything moves in it."""

    @property
    def through(self) -> bool:
        return self.arrives and self.leaves


def measure(seen: Watch, take: int, low: int, high: int) -> Facts:
    """The facts of the moments from `low` up to `high`."""
    facts = Facts(take, seen.border, peopled=seen.peopled, lively=seen.lively)
    changed = seen.changed[low:high]
    people = [track for track in seen.people if _moments(seen, track, low, high)]
    if not people and not changed.any():
        return facts
    shares = changed.mean((1, 2))
    pan = np.ptp(seen.pans[low:high], axis=0).max()
    facts = facts._replace(steady=bool(pan < STEADY_PAN and np.quantile(shares, 0.75) < STEADY_CHANGE))
    if facts.steady:
        facts = _with_things(facts, seen, low, high)
    own = {
        track: sum(seen.change_in(track.box_at(i), i) for i in _moments(seen, track, low, high))
        for track in people
    }
    theirs = sum(own.values()) >= PEOPLE_SHARE * shares.sum() or shares.max() < SMALL or not facts.steady
    if not people or not theirs:
        return _of_a_mover(facts._replace(others=len(people)), seen, low, high)

    comes, goes = (
        {t for t in people if facts.steady and test(seen, t, low, high)} for test in (arrives, leaves)
    )
    main = max(people, key=lambda track: (own[track] + 1e-6) * (3 if track in comes | goes else 1))
    others = [track for track in people if track is not main]
    staying = sum(len(_moments(seen, track, low, high)) > (high - low) / 2 for track in others)
    facts = facts._replace(arrives=main in comes, leaves=main in goes, others=staying)
    return _of_a_person(facts, seen, main, low, high)


def goes_on(first: Facts, second: Facts) -> bool:
    """Whether nobody comes, goes or changes their place in two events, or between them."""
    if any(facts.arrives or facts.leaves or facts.taken or facts.put for facts in (first, second)):
        return False
    if first.person is None or second.person is None:
        return True
    return first.stays and second.stays and boxes.overlap(first.person.box, second.person.box) > 0.75


def _moments(seen: Watch, track: Track, low: int, high: int) -> range:
    present = seen.present(track)
    return range(max(low, present.start), min(high, present.stop))


def _of_a_person(facts: Facts, seen: Watch, track: Track, low: int, high: int) -> Facts:
    moments = _moments(seen, track, low, high)
    path = np.array([track.box_at(index) for index in moments])
    sides = np.sqrt([boxes.area(box) for box in path])
    body = max(float(np.median(sides)), 1e-3)
    places = (path[:, :2] + path[:, 2:]) / 2 / body

    def halts(index: int) -> bool:
        near = np.linalg.norm(places - places[index - moments.start], axis=1) < STEP / 3
        return int(near.sum()) >= HALT

    inside = [one for one in track.sightings if low <= one.moment < high]
    clearest = sorted(
        inside, key=lambda one: -_clearness(one, (one.moment - low) / (high - low), halts(one.moment))
    )
    # Without a sighting, they have not moved since the detector last looked.
    shown = [one.moment for one in clearest] or [moments[len(moments) // 2]]
    apart = [index for index in shown if abs(index - shown[0]) >= len(moments) / 4]
    shown = list(dict.fromkeys([shown[0], *apart, *shown]))[:3]
    views = tuple(View(seen.times[index], track.box_at(index)) for index in shown)
    number = float(seen.times[0]) + seen.people.index(track) / len(seen.people)
    person = Figure(number, clearest[0].colours if clearest else track.colours(), views[0].box)
    facts = facts._replace(views=views, person=person)
    if not facts.steady:
        return facts

    gone, growth = places[-1] - places[0], np.log(max(sides[-1], 1e-3) / max(sides[0], 1e-3))
    way = ""
    if min(seen.differs(box, moments[0], moments[-1]) for box in path[[0, -1]]) < GONE:
        gone = np.zeros(2)  # The track has leapt to someone who was there all along.
    if abs(gone[0]) >= min(STEP, SHIFT / body) and abs(gone[0]) >= abs(gone[1]):
        way = "to the right" if gone[0] > 0 else "to the left"
    elif np.linalg.norm(gone) >= STEP and gone[1] * growth > 0 and not (facts.arrives or facts.leaves):
        way = "towards the camera" if growth > 0 else "away from the camera"
    stays = len(moments) >= 0.75 * (high - low) and np.ptp(places, axis=0).max() < STEP
    at_start = not facts.arrives and np.linalg.norm(places[shown[0] - moments.start] - places[0]) < STEP / 2
    halt = "" if not halts(shown[0]) else "start" if at_start else "later"
    alone = not (way or facts.arrives or facts.leaves or facts.others)
    pose = _pose([one.box for one in inside]) if alone else ""
    strides = bool(np.linalg.norm(gone) >= STEP) or facts.arrives or facts.leaves
    return facts._replace(way=way, strides=strides, stays=bool(stays), halt=halt, pose=pose)


def _pose(seen: list[np.ndarray]) -> str:
    """Someone who walks off also gets shorter, but narrower too, and their feet move, so those must show."""
    seen = [box for box in seen if box[3] < 1 - EDGE]
    for before, after in itertools.combinations(seen[:: len(seen) // 30 + 1], 2):
        tall, short = sorted((before, after), key=lambda box: box[1])
        (width, height), sunk = boxes.size(tall), short[1] - tall[1]
        in_place = abs(short[3] - tall[3]) < height / 10 and boxes.shared(tall, short) > boxes.area(short) / 2
        if sunk > BENDS * height and in_place and boxes.size(short)[0] > 0.9 * width:
            return "down" if tall is before else "up"
    return ""


def _clearness(one: Sighting, progress: float, halts: bool) -> float:
    """Sure, whole, uncovered and at rest, and near the event's middle."""
    cut_off = min(one.box[0], 1 - one.box[2]) < EDGE / 2
    faults = one.hidden + 0.3 * cut_off + (0 if halts else 0.4) + 0.4 * abs(progress - 0.55)
    return 5 * one.score + boxes.area(one.box) ** 0.5 / 2 - faults


def _of_a_mover(facts: Facts, seen: Watch, low: int, high: int) -> Facts:
    changed = seen.changed[low:high]
    shares = changed.mean((1, 2))
    moving = np.flatnonzero(shares)
    busiest = sorted(moving, key=lambda i: -shares[i] * (1 - abs(i - np.median(moving)) / len(shares)))[:3]
    views = tuple(View(seen.times[low + i], boxes.around(changed[i] > changed[i].max() / 4)) for i in busiest)
    facts = facts._replace(views=views, small=bool(shares.max() < SMALL))
    gone = watch.passage(changed)
    if not facts.steady or not gone.any():
        return facts
    axis = int(np.abs(gone).argmax())
    way = [["to the left", "to the right"], ["upwards", "downwards"]][axis][int(gone[axis] > 0)]
    first, last = low + moving[0], low + moving[-1]
    rests = first > 0 and last + 1 < len(seen.times) and not seen.changed[[first - 1, last + 1]].any()
    through = bool(rests and abs(gone[axis]) > 0.6)
    return facts._replace(way=way, strides=axis == 0, arrives=through, leaves=through)


def _with_things(facts: Facts, seen: Watch, low: int, high: int) -> Facts:
    """Things are counted only in two still pictures with nobody in them, where nothing can hide one."""
    moving = low + np.flatnonzero(seen.changed[low:high].any((1, 2)))
    before = max((index for index in seen.found if index < moving.min(initial=high)), default=None)
    after = min((index for index in seen.found if index > moving.max(initial=low)), default=None)
    if before is None or after is None:
        return facts
    if seen.changed[[before, after]].any() or watch.occupied_moments(seen)[[before, after]].any():
        return facts

    def only(here: int, there: int) -> tuple[str, ...]:
        lost = [
            one.kind
            for one in seen.found[here]
            if one.kind in PORTABLE
            and one.score >= SURE_OF_A_THING
            and not any(boxes.overlap(one.box, other.box) > 0.3 for other in seen.found[there])
            and seen.differs(one.box, here, there) > 0.2
        ]
        return tuple(sorted(lost))

    return facts._replace(taken=only(before, after), put=only(after, before))
