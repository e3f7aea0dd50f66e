"""Cut edited video into events by how it looks, and choose the frames that tell each."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained.facts import Facts
from dvc_tf.captioning.pretrained.pace import Footage, Piece, Recut, as_it_is
from dvc_tf.captioning.pretrained.partition import partition, spread
from dvc_tf.captioning.pretrained.scan import Frame, unit

PRICES = {"coarse": 24.0, "normal": 9.0, "fine": 3.5}
"""By `--detail`: a cut must explain this many times the scatter between two frames a second apart."""
LEAST_SCATTER = 0.02
"""Of unit rows. A picture that changes less is one event, however steady its rows are."""
LEAST_DRIFT, DRIFT_PER_MINUTE = 0.1, 0.08
"""Floors under that scatter, as shares of the whole. The second gives a long video longer events."""
ONE_PLACE = 0.3
"""The scatter of footage from one place. The second floor sinks where the footage is more varied."""
SHORTEST_SECONDS = 2.0
BLOCK_SECONDS = 600.0
FRAMES = 4
_MOTION_RANGE = 0.001, 0.15


class Scene(NamedTuple):
    start: float
    end: float
    times: tuple[float, ...]
    """Of the frames that tell it, in order."""
    row: np.ndarray | None
    """The mean direction of its features. A running camera's frames are not encoded."""
    idle: bool = False
    """Nothing moves in it."""
    facts: Facts | None = None
    """What was measured, before a running camera."""

    @property
    def footage(self) -> Footage:
        return "edited" if self.facts is None else "running"


def make_scene(start: float, end: float, frames: Sequence[Frame]) -> Scene:
    """Frames are spread evenly over the motion, so an arrival and an exit are seen, and not only the wait."""
    idle = len(frames) > 1 and not any(frame.motion for frame in frames[1:])
    # A frame counts by how far it is from both its neighbours: it shows the hand, and not what the hand left.
    around = np.pad([frame.motion for frame in frames], (0, 1), "edge")
    weights = np.minimum(around[:-1], around[1:]).clip(*_MOTION_RANGE)
    count = 1 if idle else min(FRAMES, len(frames))
    row = np.average([frame.row for frame in frames], 0, weights).astype(np.float32)
    times = tuple(frames[place].time for place in spread(weights, count))
    return Scene(start, end, times, unit(row), idle)


def find_scenes(
    frames: Iterable[Frame], count: int, start: float, end: float, detail: str, recut: Recut = as_it_is
) -> Iterator[Scene]:
    """The events that cover `count` evenly spread frames, found a block at a time.

    The end of a block is segmented again with the next one, so the edge of a block is no cut.
    """
    step = (end - start) / count
    size, stream, first = round(BLOCK_SECONDS / step), iter(frames), 0
    block: list[Frame] = []
    while first < count:
        wanted = count - first if count - first <= size * 1.25 else size  # A short remainder comes along.
        block += itertools.islice(stream, wanted - len(block))
        piece = piece_of(np.stack([frame.row for frame in block]), step, PRICES[detail])
        cuts = recut("edited", piece._replace(start=start + first * step))
        if first + len(block) < count:
            cuts = [cut for cut in cuts if cut <= size * 7 // 8]
            if cuts[-1] < size // 4:  # An event that fills most of a block is split; merging mends that.
                cuts.append(size * 3 // 4)
        for low, high in itertools.pairwise(cuts):
            stop = end if first + high == count else round(start + (first + high) * step, 3)
            yield make_scene(round(start + (first + low) * step, 3), stop, block[low:high])
        block, first = block[cuts[-1] :], first + cuts[-1]


def piece_of(rows: np.ndarray, step: float, price: float) -> Piece:
    """The price of a cut follows how fast rows, `step` seconds apart, drift, so no length is assumed."""
    rows = rows.astype(np.float64) - rows.mean(0)
    lengths = np.square(rows).sum(1, keepdims=True)
    rows /= np.sqrt(np.maximum(lengths, max(lengths.mean(), LEAST_SCATTER)))  # Outliers are pulled in.
    lag = min(max(1, round(1 / step)), len(rows))
    drift = np.square(rows[lag:] - rows[:-lag]).sum() / max(2 * (len(rows) - lag), 1)
    floor = DRIFT_PER_MINUTE * len(rows) * step / 60 * ONE_PLACE / max(lengths.mean(), ONE_PLACE)
    price *= max(drift, LEAST_DRIFT, floor) / step
    cuts = partition(rows, lambda lengths: price, max(1, round(SHORTEST_SECONDS / step)))
    return Piece(rows, 0.0, step, price, cuts)
