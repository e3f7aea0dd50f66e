"""Follow people from frame to frame, by where they are and by the colours that they wear."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from dvc_tf.captioning.pretrained import boxes
from dvc_tf.captioning.pretrained.scan import unit
from dvc_tf.hub.detr import Detection

STARTS, GOES_ON = 0.85, 0.7
"""The detector's least scores for a new track, and for one that is under way."""
PATIENCE = 8
"""A track ends when it has been missing for more moments than this."""
LEAST_FIT = 0.5


class Sighting(NamedTuple):
    """`colours` is of unit length; `hidden` is the share that others cover."""

    moment: int
    box: np.ndarray
    score: float
    colours: np.ndarray
    hidden: float


@dataclass(eq=False)
class Track:
    sightings: list[Sighting] = field(default_factory=list)
    gone: int | None = None
    """The first moment after the last sighting at which the detector looked."""

    def box_at(self, index: int) -> np.ndarray:
        indexes = [sighting.moment for sighting in self.sightings]
        edges = np.transpose([sighting.box for sighting in self.sightings])
        return np.array([np.interp(index, indexes, edge) for edge in edges])

    def colours(self) -> np.ndarray:
        return unit(np.mean([sighting.colours for sighting in self.sightings[-5:]], 0))


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._open: list[Track] = []

    def add(self, index: int, frame: np.ndarray, found: Sequence[Detection], still: bool) -> None:
        """Whoever is missing from a `still` picture is not merely blurred or passing behind someone."""
        people = _distinct([one for one in found if one.kind == "person" and one.score >= GOES_ON])
        seen = [
            Sighting(index, one.box, one.score, _colours(frame, one.box), _hidden(one, people))
            for one in people
        ]
        waiting = [track for track in self._open if track.gone is None or index - track.gone <= PATIENCE]
        fits = [(_fit(track, one), track, i) for track in waiting for i, one in enumerate(seen)]
        free = dict(enumerate(seen))
        for fit, track, i in sorted(fits, key=lambda entry: -entry[0]):
            if fit >= LEAST_FIT and i in free and track in waiting:
                track.sightings.append(free.pop(i))
                track.gone = None
                waiting.remove(track)
        for track in waiting:
            track.gone = track.gone or index
        new = [Track([one]) for one in free.values() if one.score >= STARTS]
        self.tracks += new
        self._open = [track for track in self._open if track.gone is None or not still] + new


def _distinct(people: Sequence[Detection]) -> list[Detection]:
    """The detector may give one person twice, or a part of one beside the whole."""
    kept: list[Detection] = []
    for one in sorted(people, key=lambda one: -one.score):
        smaller = [min(boxes.area(one.box), boxes.area(other.box)) for other in kept]
        if all(boxes.shared(one.box, o.box) < 0.75 * area for o, area in zip(kept, smaller, strict=True)):
            kept.append(one)
    return kept


def _hidden(one: Detection, people: Sequence[Detection]) -> float:
    covered = sum(boxes.shared(one.box, other.box) for other in people if other is not one)
    return min(1.0, covered / max(boxes.area(one.box), 1e-9))


def chest(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """[16, 16, 3]"""
    part = boxes.cut(frame, boxes.within(np.array([0.2, 0.2, 0.8, 0.6]), box))
    return cv2.resize(part, (16, 16), interpolation=cv2.INTER_AREA)


def _colours(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The roots of a histogram of the chest's colours, so that a dot product compares two."""
    lab = cv2.cvtColor(chest(frame, box), cv2.COLOR_RGB2Lab)
    places = (lab.reshape(-1, 3) - np.array([0, 92, 92])) / (40, 9, 9)
    weights = [np.exp(-np.square(axis.clip(0, 8)[:, None] - np.arange(9))) for axis in places.T]
    return unit(np.sqrt(np.einsum("pi,pj,pk->ijk", *weights).ravel()).astype(np.float32))


def _fit(track: Track, one: Sighting) -> float:
    """Up to 1.5. Someone who looks the same may have gone further."""
    last = track.sightings[-1].box
    reach = max(boxes.area(last), boxes.area(one.box), 1e-9) ** 0.5
    distance = float(np.linalg.norm(boxes.middle(last) - boxes.middle(one.box))) / reach
    return float(track.colours() @ one.colours) + boxes.overlap(last, one.box) / 2 - distance / 4
