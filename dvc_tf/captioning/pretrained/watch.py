"""What is measured of a running camera's take: where it changes, who is in it, and what lies about."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dvc_tf.captioning.pretrained import boxes
from dvc_tf.captioning.pretrained.motion import CHANGED_LEVELS, GRID, Moment
from dvc_tf.captioning.pretrained.tracks import GOES_ON, Track, Tracker
from dvc_tf.hub.detr import Detection

Detect = Callable[[np.ndarray], list[Detection]]
Read = Callable[[Sequence[float]], Iterable[np.ndarray]]
"""From rising times to the video's frames."""

REST = 3
"""This many frames without change are a rest. Fewer are a pause within a movement."""
SLIGHT = 0.01
"""A share of the picture. Less change is noise, unless it travels or is a person's."""
AFTERGLOW = 0.03
"""Less than this share of the change within 2 s is a shadow or the exposure, and not the movement itself."""
TRAVELS = 0.08
TURNS = 0.1
"""A camera that moves the picture by this share within 3 s does more than sway, and is not idle."""
SURE = 0.97
ROOTED = 0.85
LOOK_AGAIN = 0.08
"""The detector looks again when this share has changed, but after 2 to 6 frames."""
ZOOM = 0.4
"""It also looks at this share of the shorter side, where something small moves that it has not found."""


@dataclass
class Watch:
    """T is moments. Boxes and grids are those of the picture without its `border`."""

    times: np.ndarray
    border: np.ndarray
    pictures: np.ndarray
    """[T, rows, columns, 3]"""
    changed: np.ndarray
    """[T, rows, columns], as shares of each cell. It is 0 where only a clock or noise changed."""
    pans: np.ndarray
    """[T, 2]: how far the camera has moved the picture since the first moment."""
    people: list[Track]
    found: dict[int, list[Detection]]
    """By the moments at which the detector looked."""
    peopled: bool = False
    lively: bool = False
    """Whether anybody has been seen in the take so far, and whether anything has moved in it."""

    def present(self, track: Track) -> range:
        """Nothing moves before the detector's first look, so whoever it finds was there from the start."""
        first = track.sightings[0].moment
        start = 0 if first == next(iter(self.found)) else first
        return range(start, len(self.times) if track.gone is None else track.gone)

    def change_in(self, box: np.ndarray, index: int) -> float:
        """As a share of the whole picture."""
        return float(boxes.cut(self.changed[index], box).sum()) / self.changed[index].size

    def differs(self, box: np.ndarray, first: int, second: int) -> float:
        """The share of `box` that is not the same at two moments."""
        difference = self.pictures[first].astype(np.int16) - self.pictures[second]
        difference = difference - np.median(difference, (0, 1))
        return float((np.abs(boxes.cut(difference, box)).max(-1) > CHANGED_LEVELS).mean())


def watch(
    moments: Sequence[Moment], glimpses: list[np.ndarray], read: Read, detect: Detect, earlier: Watch | None
) -> Watch:
    """`glimpses` are a few of its frames. `earlier` is the part of the take that comes just before."""
    times = np.array([moment.time for moment in moments])
    changed = _without_clocks(np.array([moment.changed for moment in moments], np.float32) / 255)
    changed[0] = 0  # It holds the cut.
    border = _border(glimpses, changed)
    changed = _inside(changed, border)
    pictures = _inside(np.array([moment.picture for moment in moments]), border)
    pans = np.cumsum([moment.pan for moment in moments], 0) / boxes.size(border)
    shares = changed.mean((1, 2))
    changed[shares < AFTERGLOW * cv2.dilate(shares[:, None], np.ones((9, 1)))[:, 0]] = 0
    for low, high in bursts(changed):
        if np.count_nonzero(changed[low:high].any((1, 2))) < 2:  # A lamp, or a new key frame's noise
            changed[low:high] = 0

    turns = np.abs(pans[2 * REST :] - pans[: -2 * REST]).max(1, initial=0) > TURNS
    changed[REST : REST + len(turns)][turns] = changed[REST : REST + len(turns)][turns].clip(1.5 * SLIGHT)

    stayed = [track.sightings[-1].box for track in earlier.people if track.gone is None] if earlier else []
    tracker, found = Tracker(), {}
    looks = sorted({0, *_looks(changed)}) if stayed else _looks(changed)
    for index, whole in zip(looks, read(times[looks].tolist()), strict=True):
        frame = boxes.cut(whole, border)
        found[index] = _detect(frame, changed[index], detect)
        tracker.add(index, frame, found[index], still=not changed[index : index + 2].any())
    seen = Watch(times, border, pictures, changed, pans, [], found)
    seen.people = [track for track in tracker.tracks if _has_stayed(track, stayed) or _is_alive(seen, track)]
    occupied = occupied_moments(seen)
    for low, high in bursts(changed):
        if not occupied[low:high].any() and _is_noise(changed[low:high]):
            changed[low:high] = 0
    seen.peopled, seen.lively = bool(seen.people), bool(changed.any())
    if earlier:
        seen.peopled, seen.lively = seen.peopled or earlier.peopled, seen.lively or earlier.lively
    return seen


def occupied_moments(seen: Watch) -> np.ndarray:
    """bool [T]: whether somebody is in view."""
    occupied = np.zeros(len(seen.times), bool)
    for track in seen.people:
        occupied[seen.present(track)] = True
    return occupied


def runs(flags: np.ndarray, gap: int = 1) -> list[tuple[int, int]]:
    """The spans in which `flags` is true, or is false fewer than `gap` times in a row."""
    places = np.flatnonzero(flags)
    parts = np.split(places, np.flatnonzero(np.diff(places) > gap) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def bursts(changed: np.ndarray) -> list[tuple[int, int]]:
    return runs(changed.max((1, 2)) > 0, REST)


def path_of(changed: np.ndarray) -> np.ndarray:
    """[N, 2]: the middle of the change, at each moment that has some."""
    moved = changed[changed.any((1, 2))]
    places = [(np.arange(count) + 0.5) / count for count in GRID]
    sums = np.stack([moved.sum(1) @ places[0], moved.sum(2) @ places[1]], 1)
    return sums / moved.sum((1, 2))[:, None]


def passage(changed: np.ndarray) -> np.ndarray:
    """How far right and down one thing goes, if it goes far and fairly straight. Else zeros."""
    path = path_of(changed)
    if len(path) < 2:
        return np.zeros(2)
    gone, length = path[-1] - path[0], np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    straight = np.abs(gone).max() >= max(0.25, 0.6 * length)
    return gone if straight else np.zeros(2)


def _border(glimpses: list[np.ndarray], changed: np.ndarray) -> np.ndarray:
    """The picture between black bars. A dark margin in which something moves is the night, and no bar."""
    border = boxes.without_borders(glimpses)
    margin = np.ones(changed.shape[1:], bool)
    boxes.cut(margin, border + np.array([-1.5, -1.5, 1.5, 1.5]) / np.tile(GRID, 2))[:] = False
    return boxes.WHOLE if np.count_nonzero(changed[:, margin].any(1)) >= 2 else border


def _inside(grids: np.ndarray, border: np.ndarray) -> np.ndarray:
    return np.array(
        [cv2.resize(boxes.cut(grid, border), GRID, interpolation=cv2.INTER_NEAREST) for grid in grids]
    )


def _without_clocks(changed: np.ndarray) -> np.ndarray:
    """A clock is a low strip near the top or the bottom that changes nearly every second."""
    seconds = np.maximum(changed[1:], changed[:-1]) > 0
    if len(seconds) < 2 * REST:
        return changed
    _, _, regions, _ = cv2.connectedComponentsWithStats((seconds.mean(0) > 0.5).astype(np.uint8))
    rows = GRID[1]
    for left, top, width, height, _ in regions[1:]:
        if height <= rows / 6 and (top + height <= rows / 4 or top >= rows * 3 / 4):
            changed[:, max(top - 1, 0) : top + height + 1, max(left - 3, 0) : left + width + 3] = 0
    return changed


def _is_noise(changed: np.ndarray) -> bool:
    """Leaves, rain and blinking lights change little, and either stay where they are or leap about."""
    if changed.mean((1, 2)).max() >= SLIGHT:
        return False
    path = path_of(changed)
    for low in range(0, max(len(path) - 2, 0), REST):
        for part in (path[low : low + 2 * REST], path[low:]):
            way = np.linalg.norm(part[-1] - part[0])
            if way >= TRAVELS and way >= 0.7 * np.linalg.norm(np.diff(part, axis=0), axis=1).sum():
                return False
    return True


def _looks(changed: np.ndarray) -> list[int]:
    """The moments for the detector: around each burst, in its pauses, and as often as the picture changes."""
    looks: list[int] = []
    shares = changed.mean((1, 2))
    for low, high in bursts(changed):
        looks.append(max(low - 2, 0) // 2 * 2 if not looks else low // 2 * 2)
        for index in range(looks[-1] + 2, high, 2):
            since = shares[looks[-1] + 1 : index + 1].sum()
            if since >= LOOK_AGAIN or (since > 0 and index - looks[-1] >= 6):
                looks.append(index)
        looks += [low + stop - 1 for start, stop in runs(shares[low:high] == 0) if stop - start > 1]
        looks.append(min((high + 1) // 2 * 2, len(changed) - 1))
    return sorted(set(looks))


def _detect(frame: np.ndarray, changed: np.ndarray, detect: Detect) -> list[Detection]:
    found = detect(frame)
    if not changed.any() or boxes.size(moving := boxes.around(changed > 0)).max() > ZOOM * 0.75:
        return found
    if any(one.kind == "person" and one.score >= GOES_ON and boxes.shared(one.box, moving) for one in found):
        return found
    part = boxes.widened(moving, frame, 1.3, ZOOM)
    closer = [one._replace(box=boxes.within(one.box, part)) for one in detect(boxes.cut(frame, part))]
    return found + [one for one in closer if boxes.overlap(one.box, moving) > 0.1]


def _has_stayed(track: Track, places: list[np.ndarray]) -> bool:
    first = track.sightings[0]
    return first.moment == 0 and any(boxes.overlap(first.box, box) > 0.5 for box in places)


def _is_alive(seen: Watch, track: Track) -> bool:
    """The detector also finds people in posters, coats and shelves. Those never move or change."""
    first, last = track.sightings[0], track.sightings[-1]
    rooted = all(boxes.overlap(first.box, one.box) > ROOTED for one in track.sightings)
    if rooted and first is not last and not seen.differs(first.box, first.moment, last.moment):
        return False
    moves = [seen.change_in(one.box, one.moment) / max(boxes.area(one.box), 1e-9) for one in track.sightings]
    moving = [one.score for one, share in zip(track.sightings, moves, strict=True) if share > 0.02]
    return len(moving) >= 2 or max(moving, default=0) >= SURE
