"""What can be told of an event from boxes and pixels alone."""

import itertools
from typing import NamedTuple

import numpy as np

from dvc_tf.pretrained import boxes, watch
from dvc_tf.pretrained.tracks import Sighting, Track
from dvc_tf.pretrained.watch import Watch

EDGE = 0.04
"""A box within this share of the picture's edge touches it."""
STEP = 0.6
"""Someone has gone elsewhere after this many times the side of a square of their size."""
BENDS = 0.28
"""The share of their height by which someone sinks who bends or sits down."""
STEADY_PAN, STEADY_CHANGE = 0.1, 0.4
"""A camera stands still if it moves the picture by less than this, and less than this share of it changes."""
PEOPLE_SHARE = 0.25
"""An event is about people if at least this share of its change is theirs."""
SMALL = 0.005
PORTABLE = frozenset(
    "backpack,banana,book,bottle,bowl,cell phone,cup,handbag,laptop,suitcase,umbrella,wine glass".split(",")
)
SURE_OF_A_THING = 0.97


class View(NamedTuple):
    time: float
    box: np.ndarray


class Facts(NamedTuple):
    """Of the person whom an event is about or, with no `person`, of whatever moves in it."""

    take: int
    border: np.ndarray
    """The picture without black bars. The other boxes lie within it."""
    views: tuple[View, ...] = ()
    """Where it shows, the clearest first. An idle event has none."""
    person: np.ndarray | None = None
    """The colours of their chest, by which to know them again."""
    steady: bool = True
    arrives: bool = False
    leaves: bool = False
    way: str = ""
    """Such as "to the left", if it went anywhere."""
    stops: bool = False
    stays: bool = False
    pose: str = ""
    """ "up" or "down", if the head rose or sank and the rest stayed."""
    small: bool = False
    others: int = 0
    """How many more people are in view for most of it."""
    news: str = ""
    """ "arrives" or "leaves", if one of those does."""
    taken: tuple[str, ...] = ()
    put: tuple[str, ...] = ()
    """The kinds of the things that were there only before, and only after."""
    peopled: bool = False
    lively: bool = False
    """Whether anybody is seen in the take, and whether anything moves in it."""


def measure(seen: Watch, take: int, low: int, high: int) -> Facts:
    """The facts of the moments from `low` up to `high`."""
    facts = Facts(take, seen.border, peopled=bool(seen.people), lively=bool(seen.changed.any()))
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
        track: sum(seen.change_in(track.box_at(i), i) for i in _moments(seen, track, low, high)) for track in people
    }
    theirs = sum(own.values()) >= PEOPLE_SHARE * shares.sum() or shares.max() < SMALL or not facts.steady
    if not people or not theirs:
        return _of_a_mover(facts._replace(others=len(people)), seen, low, high)

    comes, goes = ({t for t in people if facts.steady and test(seen, t, low, high)} for test in (_arrives, _leaves))
    main = max(people, key=lambda track: (own[track] + 1e-6) * (3 if track in comes | goes else 1))
    others = [track for track in people if track is not main]
    staying = sum(len(_moments(seen, track, low, high)) > (high - low) / 2 for track in others)
    news = "arrives" if comes - {main} else "leaves" if goes - {main} else ""
    facts = facts._replace(arrives=main in comes, leaves=main in goes, others=staying, news=news)
    return _of_a_person(facts, seen, main, low, high)


def _moments(seen: Watch, track: Track, low: int, high: int) -> range:
    present = seen.present(track)
    return range(max(low, present.start), min(high, present.stop))


def _of_a_person(facts: Facts, seen: Watch, track: Track, low: int, high: int) -> Facts:
    inside = [one for one in track.sightings if low <= one.index < high]
    if inside:
        clearest = sorted(inside, key=lambda one: -_clearness(one, (one.index - low) / (high - low)))
        views = tuple(View(seen.times[one.index], one.box) for one in clearest[:3])
        colours = clearest[0].colours
    else:  # They have not moved since the detector last looked.
        middle = int(np.median(_moments(seen, track, low, high)))
        views, colours = (View(seen.times[middle], track.box_at(middle)),), track.colours()
    facts = facts._replace(views=views, person=colours)
    if not facts.steady:
        return facts

    moments = _moments(seen, track, low, high)
    path = np.array([track.box_at(index) for index in moments])
    sides = np.sqrt([boxes.area(box) for box in path])
    body, places = max(float(np.median(sides)), 1e-3), (path[:, :2] + path[:, 2:]) / 2
    gone, growth = (places[-1] - places[0]) / body, np.log(max(sides[-1], 1e-3) / max(sides[0], 1e-3))
    way = ""
    if abs(gone[0]) >= STEP and abs(gone[0]) >= abs(gone[1]):
        way = "to the right" if gone[0] > 0 else "to the left"
    elif np.linalg.norm(gone) >= STEP and gone[1] * growth > 0 and not (facts.arrives or facts.leaves):
        way = "towards the camera" if growth > 0 else "away from the camera"
    stays = len(moments) >= 0.75 * (high - low) and np.ptp(places, axis=0).max() < STEP * body
    stops = len(places) > 5 and np.ptp(places[-5:], axis=0).max() < STEP * body / 4 and moments.stop == high
    alone = not (way or facts.arrives or facts.leaves or facts.others)
    pose = _pose([one.box for one in inside]) if alone else ""
    return facts._replace(way=way, stays=bool(stays), stops=bool(stops) and not facts.leaves, pose=pose)


def _pose(seen: list[np.ndarray]) -> str:
    """Someone who walks off also gets shorter, but narrower too, and their feet move."""
    for before, after in itertools.combinations(seen[:: len(seen) // 30 + 1], 2):
        tall, short = sorted((before, after), key=lambda box: box[1])
        (width, height), sunk = boxes.size(tall), short[1] - tall[1]
        in_place = abs(short[3] - tall[3]) < height / 10 and boxes.shared(tall, short) > boxes.area(short) / 2
        if sunk > BENDS * height and in_place and boxes.size(short)[0] > 0.9 * width:
            return "down" if tall is before else "up"
    return ""


def _clearness(one: Sighting, progress: float) -> float:
    """Sure, whole and uncovered, and rather after the middle, where someone has got to where they went."""
    cut_off = min(one.box[0], 1 - one.box[2]) < EDGE / 2
    return 5 * one.score - one.hidden - 0.3 * cut_off - 0.4 * abs(progress - 0.6) + boxes.area(one.box) ** 0.5 / 2


def _arrives(seen: Watch, track: Track, low: int, high: int) -> bool:
    first = track.sightings[0]
    return low <= first.index < high and _passes(seen, track, track.sightings, first.index - 4)


def _leaves(seen: Watch, track: Track, low: int, high: int) -> bool:
    last = track.sightings[-1]
    if track.gone is None or not low <= last.index < high:
        return False
    return _passes(seen, track, track.sightings[::-1], min(max(track.gone, last.index + 4), len(seen.times) - 1))


def _passes(seen: Watch, track: Track, sightings: list[Sighting], absent: int) -> bool:
    """Whether the first of `sightings` is at the end of a way through the picture's edge.

    The detector also loses people who stay, so at the moment `absent` the pixels must show them gone too.
    """
    end = sightings[0]
    if absent < 0 or len(sightings) < 2:
        return False
    inner = next((one for one in sightings if abs(one.index - end.index) >= 4), sightings[-1])
    beyond = end.box + (end.box - inner.box) / 2
    outwards = np.concatenate([inner.box[:2] - end.box[:2], end.box[2:] - inner.box[2:]])
    outwards = np.maximum(outwards, np.roll(-outwards, 2))  # A box that the edge cuts off shows it on its far side.
    if not ((np.concatenate([beyond[:2], 1 - beyond[2:]]) < EDGE) & (outwards > EDGE)).any():
        return False
    for other in seen.people:
        if other is not track and absent in seen.present(other):
            box = other.box_at(absent)
            if boxes.shared(box, end.box) > 0.3 * boxes.area(end.box) and other.colours() @ end.colours > 0.8:
                return False
    return _differs(seen, end.box, end.index, absent) > 0.3


def _differs(seen: Watch, box: np.ndarray, first: int, second: int) -> float:
    """The share of `box` that is not the same at two moments."""
    difference = seen.pictures[first].astype(np.int16) - seen.pictures[second]
    difference = difference - np.median(difference, (0, 1))
    return float((np.abs(boxes.cut(difference, box)).max(-1) > 16).mean())


def _of_a_mover(facts: Facts, seen: Watch, low: int, high: int) -> Facts:
    changed = seen.changed[low:high]
    shares, path = changed.mean((1, 2)), watch.path_of(changed)
    moving = np.flatnonzero(shares)
    busiest = sorted(moving, key=lambda i: -shares[i] * (1 - abs(i - np.median(moving)) / len(shares)))[:3]
    views = tuple(View(seen.times[low + i], boxes.around(changed[i] > changed[i].max() / 4)) for i in busiest)
    facts = facts._replace(views=views, small=bool(shares.max() < SMALL))
    if not facts.steady:
        return facts
    gone, length = path[-1] - path[0], np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    axis = int(np.abs(gone).argmax())
    if abs(gone[axis]) < 0.25 or abs(gone[axis]) < 0.6 * length:
        return facts
    way = [["to the left", "to the right"], ["up the picture", "down the picture"]][axis][int(gone[axis] > 0)]
    first, last = low + moving[0], low + moving[-1]
    rests = first > 0 and last + 1 < len(seen.times) and not seen.changed[[first - 1, last + 1]].any()
    through = bool(rests and abs(gone[axis]) > 0.6)
    return facts._replace(way=way, arrives=through, leaves=through)


def _with_things(facts: Facts, seen: Watch, low: int, high: int) -> Facts:
    """Things are counted only in two still pictures with nobody in them, where nothing can hide one."""
    before = max((index for index in seen.found if index < low), default=None)
    after = min((index for index in seen.found if index >= high), default=None)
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
            and _differs(seen, one.box, here, there) > 0.2
        ]
        return tuple(sorted(lost))

    return facts._replace(taken=only(before, after), put=only(after, before))
