"""From rows to moments: the seconds that fit a text best, grown over the rows that belong with them."""

import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features import arrays
from dvc_tf.formats.features.folder import META, ROWS

ROWS_AT_ONCE = 256
"""Few enough to stay in the processor's cache, where scoring them costs little beside reading them."""
CORE_SECONDS = 7.0
LEAST_LIKENESS, MOST_DROP, DROP_WEIGHT = 0.55, 0.04, 3.0
"""A row belongs with a core if their cosine is that high, and its score drops no more below the core's."""


class Moment(NamedTuple):
    video: str
    start: float
    end: float
    score: float


def _cosines(rows: np.ndarray, unit: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return rows @ unit / np.sqrt(np.vecdot(rows, rows))


def _read_scores(stream: Any, query: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's cosine with `query`, and the byte at which the rows start."""
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if shape[1:] != query.shape or shape[0] < 1 or by_column or dtype != "<f4":
        raise ValueError(f"these are not the float32 rows of {len(query)} channels that extract wrote")
    offset, buffer, parts = stream.tell(), np.empty((ROWS_AT_ONCE, len(query)), dtype), []
    for first in range(0, shape[0], ROWS_AT_ONCE):
        rows = buffer[: shape[0] - first]
        if stream.readinto(rows) != rows.nbytes:
            raise ValueError("the file is cut short")
        parts.append(_cosines(rows, query))
    if not np.isfinite(scores := np.concatenate(parts)).all():
        raise ValueError("it has rows that are blank or not finite")
    return scores, offset


def _grown(gains: np.ndarray, first: int, stop: int) -> tuple[int, int]:
    """The span round [first, stop) with the greatest sum of `gains`, so that a short cutaway ends nothing."""
    before, after = (int(np.cumsum(np.r_[0, side]).argmax()) for side in (gains[:first][::-1], gains[stop:]))
    return first - before, stop + after


class ScoredVideo:
    """Holds a score for each row, but not the rows. `best` is the score of its next moment."""

    def __init__(self, folder: str, name: str, query: np.ndarray, fps: float) -> None:
        self._name, self._stem, self._width = name, storage.join(folder, name), len(query)
        with arrays.faults_of(self._stem + ROWS), storage.open_read(self._stem + ROWS) as stream:
            self._scores, self._offset = _read_scores(stream, query)
        self._core = int(np.clip(round(CORE_SECONDS * fps), 1, len(self._scores)))
        self._find_core()

    def _find_core(self) -> None:
        sums = np.convolve(self._scores, np.ones(self._core, np.float32), "valid")
        self._first = int(sums.argmax())
        self.best = float(sums[self._first]) / self._core

    def take(self) -> Moment:
        """The best moment among the rows that no earlier one has taken."""
        first, stop = self._first, self._first + self._core
        fit = DROP_WEIGHT * (self._scores - self.best + MOST_DROP)
        low, high = _grown(fit, first, stop)  # It can grow no further than this, so only these rows are read.
        size = 4 * self._width
        data = storage.read_range(self._stem + ROWS, self._offset + low * size, (high - low) * size)
        with arrays.faults_of(self._stem + ROWS):
            rows = np.frombuffer(data, "<f4").reshape(high - low, self._width)
        core = rows[first - low : stop - low]
        centre = (core / np.linalg.norm(core, axis=1, keepdims=True)).sum(0)
        alike = _cosines(rows, centre / (np.linalg.norm(centre) or 1)) - LEAST_LIKENESS
        first, stop = (low + i for i in _grown(np.minimum(alike, fit[low:high]), first - low, stop - low))
        duration, count = self._duration(), len(self._scores)
        start, end = (min(round(duration * row / count, 3), duration) for row in (first, stop))
        moment = Moment(self._name, start, end, round(self.best, 4))
        self._scores[first:stop] = -np.inf
        self._find_core()
        return moment

    def _duration(self) -> float:
        meta = storage.read_json(self._stem + META)
        duration = meta.get("duration") if isinstance(meta, dict) else None
        if not isinstance(duration, int | float) or not 0 < duration < np.inf:
            raise DvcError(f"{self._stem + META}: it states no duration; delete it and extract again")
        return float(duration)


def best_moments(videos: Sequence[ScoredVideo], top: int) -> list[Moment]:
    heap = sorted((-video.best, index) for index, video in enumerate(videos))
    moments: list[Moment] = []
    while len(moments) < top and heap[0][0] < np.inf:
        video = videos[index := heap[0][1]]
        moments.append(video.take())
        heapq.heapreplace(heap, (-video.best, index))
    return moments
