"""Cut a running camera's take where the activity changes, though the scene does not."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from dvc_tf.pretrained import watch
from dvc_tf.pretrained.partition import partition
from dvc_tf.pretrained.watch import REST, Watch

PRICES = {"coarse": 2.5, "normal": 1.05, "fine": 0.5}
"""By `--detail`: a cut must explain this many frames' scatter, times the log of their number (Schwarz, 1978)."""
EVENNESS = 1.0
"""How much dearer a part is for being e times longer or shorter than the take's others."""
ONSET = 0.15
"""How much cheaper a cut is for each standard deviation by which movement picks up there."""
SHORTEST = 4


def spans(seen: Watch, detail: str) -> Iterator[tuple[int, int]]:
    """The first moment of each event, and the one after its last. They cover the take."""
    moves = seen.changed.any((1, 2))
    count, done = len(moves), 0
    for low, high in watch.runs(moves | watch.occupied_moments(seen), REST):
        low, high = done if low - done < REST else low, count if count - high < REST else high
        if done < low:
            yield done, low
        for first, last in itertools.pairwise(_cuts(seen.pictures[low:high], seen.changed[low:high], detail)):
            yield low + first, low + last
        done = high
    if done < count:
        yield done, count


def _cuts(pictures: np.ndarray, changed: np.ndarray, detail: str) -> list[int]:
    """A first partition tells the take's own pace, and a second keeps near it."""
    if len(pictures) < 2 * SHORTEST:
        return [0, len(pictures)]
    rows, price = np.hstack([_layouts(pictures), _whereabouts(changed)]) / 2**0.5, PRICES[detail] * np.log(len(pictures))
    usual = len(rows) / (len(partition(rows, lambda lengths: price, SHORTEST)) - 1)
    level = cv2.GaussianBlur(np.sqrt(changed.mean((1, 2)))[:, None], (1, 13), 2)[:, 0]
    rise = np.gradient(level)
    rebates = price * ONSET * ((rise / max(rise.std(), 1e-3)).clip(-2, 2) - 1)
    return partition(rows, lambda lengths: price * (1 + EVENNESS * np.log(lengths / usual) ** 2), SHORTEST, rebates)


def _layouts(pictures: np.ndarray) -> np.ndarray:
    """How each picture differs from the mean one, whatever the light, and however large the thing that moved."""
    rows = pictures.astype(np.float32)
    rows -= rows.mean((1, 2), keepdims=True)
    rows = (rows / np.maximum(rows.std((1, 2, 3), keepdims=True), 1)).reshape(len(rows), -1)
    rows -= rows.mean(0)
    return _standard(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))


def _whereabouts(changed: np.ndarray) -> np.ndarray:
    """Where the change is, however much of it there is."""
    coarse = np.array([cv2.resize(grid, (8, 6), interpolation=cv2.INTER_AREA).ravel() for grid in changed]) + 0.002
    return _standard(np.sqrt(coarse / coarse.sum(1, keepdims=True)))


def _standard(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64) - rows.mean(0)
    return rows / np.sqrt(max(np.square(rows).sum(1).mean(), 1e-9))
