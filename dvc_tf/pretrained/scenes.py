"""Cut a stream of feature rows into events, and choose the frames that stand for each."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dvc_tf.ops.structures import Video
from dvc_tf.proposals.change_points import ChangePoints

SECONDS_PER_FRAME = 3.0
"""The shortest event, and how much video pays for reading one new frame. It bounds the work."""
SHORT_VIDEO_FRAMES = 6
"""A short video may have this many frames captioned all the same, at most one a second."""
MAX_FRAMES = 3
CONTEXT_FRAMES = 6
LEAST_MERIT = 0.75
"""A further frame must be this good, relative to the best."""
BLOCK_SECONDS = 120.0
DUPLICATE_COSINE = 0.98


class Frame(NamedTuple):
    time: float
    row: np.ndarray
    """Its features, of unit length."""

    def repeats(self, other: "Frame") -> bool:
        return float(self.row @ other.row) >= DUPLICATE_COSINE


class Scene(NamedTuple):
    start: float
    end: float
    frames: list[Frame]
    """Best first."""


def seconds_per_frame(duration: float) -> float:
    return min(SECONDS_PER_FRAME, max(1.0, duration / SHORT_VIDEO_FRAMES))


def choose_frames(frames: Sequence[Frame], around: Sequence[Frame] = ()) -> list[Frame]:
    """Up to MAX_FRAMES frames from different parts of an event, best first, without near-duplicates.

    The best frame shows most purely what sets the event apart from the frames `around` it, such as the car
    and not the road. With nothing around, it is the most typical one.
    """
    rows = np.stack([frame.row for frame in frames])
    if around:
        rows = rows - np.mean([frame.row for frame in around], 0)
    merits = rows @ rows.mean(0) / np.maximum(np.linalg.norm(rows, axis=1), 1e-12)
    parts = np.array_split(np.arange(len(frames)), min(MAX_FRAMES, len(frames)))
    chosen: list[Frame] = []
    for index in sorted((part[merits[part].argmax()] for part in parts), key=lambda i: -merits[i]):
        telling = merits[index] >= LEAST_MERIT * merits.max()
        if not chosen or (telling and not any(map(frames[index].repeats, chosen))):
            chosen.append(frames[index])
    return chosen


_PROPOSER = ChangePoints(min_seconds=1.0)


@tf.function(input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([])], autograph=False)
def _starts(rows: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Where events start. Time is counted in shortest events, so that one graph serves every video."""
    found = _PROPOSER.propose(Video(rows[None], tf.shape(rows)[:1], length[None]))
    return found.segments[0, : found.count[0], 0]


def find_scenes(frames: Iterable[Frame], count: int, duration: float) -> Iterator[Scene]:
    """The events that cover `count` evenly spread frames, found a block at a time.

    The end of a block is segmented again with the next one, so the edge of a block is no cut.
    """
    step = duration / count
    size = round(BLOCK_SECONDS / step)
    shortest = max(1, round(seconds_per_frame(duration) / step))
    stream, first = iter(frames), 0
    block: list[Frame] = []
    before: list[Frame] = []
    while first < count:
        wanted = count - first if count - first <= size * 1.25 else size  # A short remainder comes along.
        block += itertools.islice(stream, wanted - len(block))
        starts = _starts(np.stack([frame.row for frame in block]), tf.constant(len(block) / shortest))
        cuts = [*sorted(round(start * shortest) for start in starts.numpy().tolist()), len(block)]
        if first + len(block) < count:
            cuts = [cut for cut in cuts if cut <= size * 7 // 8]
            if cuts[-1] < size // 4:  # An event that fills most of a block is split; merging mends that.
                cuts.append(size * 3 // 4)
        for low, high in itertools.pairwise(cuts):
            start, end = round((first + low) * step, 3), round((first + high) * step, 3)
            chosen = choose_frames(block[low:high], before + block[high : high + CONTEXT_FRAMES])
            yield Scene(start, duration if first + high == count else end, chosen)
            before = block[low:high][-CONTEXT_FRAMES:]
        block, first = block[cuts[-1] :], first + cuts[-1]
