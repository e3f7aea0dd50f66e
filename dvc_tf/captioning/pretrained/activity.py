"""Cut a running camera's take where the activity changes, though the scene does not."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from dvc_tf.captioning.pretrained import boxes, passing, watch
from dvc_tf.captioning.pretrained.pace import Piece, Recut, as_it_is
from dvc_tf.captioning.pretrained.partition import partition
from dvc_tf.captioning.pretrained.watch import REST, Watch

PRICES = {"coarse": 2.5, "normal": 1.2, "fine": 0.6}
"""By `--detail`: a cut must explain this many frames' scatter, times the log of their number."""
HORIZON = 150
"""More frames do not raise the price, or the same work would get longer events in a longer video."""
EVENNESS = 1.0
"""How much dearer a part is for being e times longer or shorter than the take's others."""
ONSET = 0.15
"""How much cheaper a cut is for each standard deviation by which movement picks up there."""
SHORTEST = 4
OUT_OF_SIGHT = 10
"""Where there are people, a rest takes this many frames: the detector loses someone who crouches or hides."""


def spans(seen: Watch, detail: str, recut: Recut = as_it_is) -> Iterator[tuple[int, int]]:
    """The first moment of each event, and the one after its last. They cover the take."""
    places = _places(seen)
    active = (seen.changed + places).any((1, 2))
    count, done = len(active), 0
    for low, high in _visits(seen, active):
        if done < low:
            yield done, low
        cuts = [0, high - low]
        if piece := _piece(seen.pictures[low:high], seen.changed[low:high], places[low:high], detail):
            step = float(seen.times[1] - seen.times[0])
            cuts = recut("running", piece._replace(start=float(seen.times[low]) - step / 2, step=step))
        for first, last in itertools.pairwise(cuts):
            yield low + first, low + last
        done = high
    if done < count:
        yield done, count


def _visits(seen: Watch, active: np.ndarray) -> list[tuple[int, int]]:
    """The spans between rests. Where there are people, a short rest counts only before an arrival."""
    rest = OUT_OF_SIGHT if seen.people else REST
    visits: list[tuple[int, int]] = []
    for low, high in watch.runs(active, REST):
        end = visits[-1][1] if visits else 0
        arrival = any(passing.arrives(seen, track, low, low + OUT_OF_SIGHT) for track in seen.people)
        if low - end < (REST if arrival else rest):
            low = visits.pop()[0] if visits else 0
        visits.append((low, len(active) if len(active) - high < rest else high))
    return visits


def _places(seen: Watch) -> np.ndarray:
    """[T, rows, columns]: 1 where somebody's box covers the cell."""
    places = np.zeros_like(seen.changed)
    for track in seen.people:
        for index in seen.present(track):
            boxes.cut(places[index], track.box_at(index))[:] = 1
    return places


def _piece(pictures: np.ndarray, changed: np.ndarray, places: np.ndarray, detail: str) -> Piece | None:
    """Cut by where people are, if most of the change is theirs. Anything else that passes by is one event."""
    if len(pictures) < 2 * SHORTEST:
        return None
    theirs = places[1:] + places[:-1] > 0  # Where they are, and where they have just been
    if changed[1:][theirs].sum() >= changed[1:].sum() / 2:
        rows = _standard(places.reshape(len(places), -1))
    elif watch.passage(changed).any():
        return None
    else:
        rows = np.hstack([_layouts(pictures), _whereabouts(changed)]) / 2**0.5
    price = PRICES[detail] * np.log(min(len(rows), HORIZON))
    # A first partition tells the take's own pace, and a second keeps near it.
    usual = len(rows) / (len(partition(rows, lambda lengths: price, SHORTEST)) - 1)
    level = cv2.GaussianBlur(np.sqrt(changed.mean((1, 2)))[:, None], (1, 13), 2)[:, 0]
    rise = np.gradient(level)
    rebates = price * ONSET * ((rise / max(rise.std(), 1e-3)).clip(-2, 2) - 1)
    cuts = partition(
        rows, lambda lengths: price * (1 + EVENNESS * np.log(lengths / usual) ** 2), SHORTEST, rebates
    )
    return Piece(rows, 0.0, 1.0, float(price), cuts)


def _layouts(pictures: np.ndarray) -> np.ndarray:
    """How each picture differs from the mean one, whatever the light and the mover's size."""
    rows = pictures.astype(np.float32)
    rows -= rows.mean((1, 2), keepdims=True)
    rows = (rows / np.maximum(rows.std((1, 2, 3), keepdims=True), 1)).reshape(len(rows), -1)
    rows -= rows.mean(0)
    return _standard(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))


def _whereabouts(changed: np.ndarray) -> np.ndarray:
    """Where the change is, however much of it there is."""
    coarse = (
        np.array([cv2.resize(grid, (8, 6), interpolation=cv2.INTER_AREA).ravel() for grid in changed]) + 0.002
    )
    return _standard(np.sqrt(coarse / coarse.sum(1, keepdims=True)))


def _standard(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64) - rows.mean(0)
    return rows / np.sqrt(max(np.square(rows).sum(1).mean(), 1e-9))
