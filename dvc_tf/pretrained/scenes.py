"""Cut a stream of frames into events, and choose the frames that tell each."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.pretrained.scan import Frame, change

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
VISIT_SHARE = 0.03
"""Something has come into a fixed camera's view if this share of the picture differs from the empty scene."""
FRAMES = 4
_MOTION_RANGE = 0.001, 0.15


class Scene(NamedTuple):
    start: float
    end: float
    times: tuple[float, ...]
    """Of the frames that tell it, in order."""
    row: np.ndarray
    """The mean direction of its features."""
    idle: bool = False
    """Nothing moves in it."""
    fixed: bool = False
    """It is a fixed camera's empty scene or, if not idle, all that happens between two of those."""


def make_scene(start: float, end: float, frames: Sequence[Frame], idle: bool = False) -> Scene:
    """Frames are spread evenly over the motion, so an arrival and an exit are seen, and not only the wait."""
    idle = idle or (len(frames) > 1 and not any(frame.motion for frame in frames[1:]))
    # A frame counts by how far it is from both its neighbours: it shows the hand, and not what the hand left.
    around = np.pad([frame.motion for frame in frames], (0, 1), "edge")
    weights = np.minimum(around[:-1], around[1:]).clip(*_MOTION_RANGE)
    count = 1 if idle else min(FRAMES, len(frames))
    places = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count * weights.sum())
    row = np.average([frame.row for frame in frames], 0, weights).astype(np.float32)
    times = tuple(frames[place].time for place in sorted(set(places)))
    return Scene(start, end, times, row / max(float(np.linalg.norm(row)), 1e-12), idle)


def find_scenes(frames: Iterable[Frame], count: int, duration: float, detail: str) -> Iterator[Scene]:
    """The events that cover `count` evenly spread frames, found a block at a time.

    The end of a block is segmented again with the next one, so the edge of a block is no cut.
    """
    step = duration / count
    size, stream, first = round(BLOCK_SECONDS / step), iter(frames), 0
    block: list[Frame] = []
    while first < count:
        wanted = count - first if count - first <= size * 1.25 else size  # A short remainder comes along.
        block += itertools.islice(stream, wanted - len(block))
        empty = _empty_stretches(block, max(2, round(SHORTEST_SECONDS / step)))
        cuts = best_cuts(np.stack([frame.row for frame in block]), step, PRICES[detail], empty)
        if first + len(block) < count:
            cuts = [cut for cut in cuts if cut <= size * 7 // 8]
            if cuts[-1] < size // 4:  # An event that fills most of a block is split; merging mends that.
                cuts.append(size * 3 // 4)
        for low, high in itertools.pairwise(cuts):
            end = duration if first + high == count else round((first + high) * step, 3)
            scene = make_scene(round((first + low) * step, 3), end, block[low:high], (low, high) in empty)
            yield scene._replace(fixed=(low, high) in empty or _is_visit(block, low, high, empty))
        block, first = block[cuts[-1] :], first + cuts[-1]


def _between(low: int, high: int, spans: Sequence[tuple[int, int]]) -> bool:
    return any(low == stop for _, stop in spans) and any(high == first for first, _ in spans)


def _is_visit(frames: Sequence[Frame], low: int, high: int, empty: Sequence[tuple[int, int]]) -> bool:
    """Whether the empty scene is there before and after, and behind. A slide that comes back is not."""
    if not _between(low, high, empty):
        return False
    before = frames[low - 1].thumbnail
    pictures = np.array([frame.thumbnail for frame in frames[low:high]], np.int16)
    exposure = np.median(pictures - before, (1, 2, 3), keepdims=True)  # A camera adapts to a dark coat.
    covered = np.quantile([change(before, picture) for picture in pictures - exposure], 0.25)
    return bool(covered < 0.5) and change(before, frames[high].thumbnail) < VISIT_SHARE


def best_cuts(rows: np.ndarray, step: float, price: float, kept: Sequence[tuple[int, int]] = ()) -> list[int]:
    """The edges of the partition with the least scatter inside its parts, at `price` for each.

    This is kernel temporal segmentation (Potapov et al., 2014). The price follows how fast the rows drift,
    so no length of event is assumed. Rows are `step` seconds apart, and the spans in `kept` stay as they are.
    What lies between two of those is one visit, and dearer to cut.
    """
    rows = rows.astype(np.float64) - rows.mean(0)
    lengths = np.square(rows).sum(1, keepdims=True)
    rows /= np.sqrt(np.maximum(lengths, max(lengths.mean(), LEAST_SCATTER)))  # Outliers are pulled in.
    lag = min(max(1, round(1 / step)), len(rows))
    drift = np.square(rows[lag:] - rows[:-lag]).sum() / max(2 * (len(rows) - lag), 1)
    floor = DRIFT_PER_MINUTE * len(rows) * step / 60 * ONE_PLACE / max(lengths.mean(), ONE_PLACE)
    price *= max(drift, LEAST_DRIFT, floor) / step
    sums = np.cumsum(np.pad(rows, [(1, 0), (0, 0)]), 0)
    products = sums @ sums.T
    squares, shortest = products.diagonal(), max(1, round(SHORTEST_SECONDS / step))

    cuts = [0]
    for low, high in itertools.pairwise(sorted({0, len(rows), *itertools.chain(*kept)})):
        if (low, high) in kept or high - low < 2 * shortest:
            cuts.append(high)
            continue
        best, previous = np.full(high + 1, -np.inf), np.zeros(high + 1, int)
        best[low] = 0
        cost = 4 * price if _between(low, high, kept) else price
        for stop in range(low + shortest, high + 1):
            starts = np.arange(low, stop - shortest + 1)
            explained = (squares[stop] + squares[starts] - 2 * products[stop, starts]) / (stop - starts)
            totals = best[starts] + explained - cost
            best[stop], previous[stop] = totals.max(), starts[totals.argmax()]
        edges = [high]
        while previous[edges[-1]] > low:
            edges.append(int(previous[edges[-1]]))
        cuts += edges[::-1]
    return cuts


def _empty_stretches(frames: Sequence[Frame], shortest: int) -> list[tuple[int, int]]:
    """Where a fixed camera shows its empty scene: a still picture that comes back after a visit.

    An encoder may hardly notice a passing car, or a second visitor who looks like the first. Pixels do.
    """
    edges = [0, *(i for i, frame in enumerate(frames) if frame.motion and i), len(frames)]
    rests = [(low, high) for low, high in itertools.pairwise(edges) if high - low >= shortest]
    empty = set()
    for index, rest in enumerate(rests):
        picture, visited, seen = frames[rest[0]].thumbnail, False, rest[1]
        for later in rests[index + 1 : index + 9]:
            between = [change(picture, frame.thumbnail) for frame in frames[seen : later[0]] if frame.motion]
            visited, seen = visited or max(between, default=0) >= VISIT_SHARE, later[0]
            if visited and change(picture, frames[later[0]].thumbnail) < VISIT_SHARE / 4:
                empty |= {rest, later}
                break
    # A flicker too short to be an event belongs to the stretch around it.
    joined: list[tuple[int, int]] = []
    for low, high in sorted(empty):
        previous = joined[-1][1] if joined else 0
        slight = all(
            change(frames[low].thumbnail, frame.thumbnail) < VISIT_SHARE for frame in frames[previous:low]
        )
        if slight:
            low = joined.pop()[0] if joined else 0
        joined.append((low, high))
    return joined
