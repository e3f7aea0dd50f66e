"""Cut a stream of feature rows into events, and choose the frames that stand for each."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dvc_tf.proposals.change_points import ChangePoints
from dvc_tf.structures import Video

SECONDS_PER_FRAME = 3.0
"""The shortest event, and the least video that a captioned frame must cover. It bounds the work."""
SHORT_VIDEO_FRAMES = 6
"""A short video may have this many frames captioned all the same, at most one a second."""
MAX_FRAMES = 3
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


def seconds_per_frame(duration: float) -> float:
    return min(SECONDS_PER_FRAME, max(1.0, duration / SHORT_VIDEO_FRAMES))


def choose_frames(frames: list[Frame], count: int) -> list[Frame]:
    """The most typical frame of each of `count` equal parts, without near-duplicates."""
    chosen: list[Frame] = []
    for part in np.array_split(np.arange(len(frames)), np.clip(count, 1, min(MAX_FRAMES, len(frames)))):
        rows = np.stack([frames[i].row for i in part])
        frame = frames[part[(rows @ rows.mean(0)).argmax()]]
        if not any(map(frame.repeats, chosen)):
            chosen.append(frame)
    return chosen


def find_scenes(frames: Iterable[Frame], count: int, duration: float) -> Iterator[Scene]:
    """The events that cover `count` evenly spread frames, found a block at a time.

    A block's last event is segmented again with the next block, so the edge of a block is no cut.
    """
    step, pace = duration / count, seconds_per_frame(duration)
    size = round(BLOCK_SECONDS / step)
    proposer = ChangePoints(min_seconds=pace - step / 10)
    stream, block, first = iter(frames), [], 0
    while first < count:
        # The last block takes a short remainder with it.
        wanted = count - first if count - first <= size * 1.25 else size
        block += itertools.islice(stream, wanted - len(block))
        rows = tf.constant(np.stack([frame.row for frame in block])[None])
        found = proposer.propose(Video(rows, tf.constant([len(block)]), tf.constant([len(block) * step])))
        starts = found.segments.numpy()[0, : int(found.count[0]), 0]
        cuts = [*sorted(round(start / step) for start in starts.tolist()), len(block)]
        if first + len(block) < count:  # An event that fills most of a block is split; merging mends that.
            cuts = cuts[:-1] if cuts[-2] >= size // 4 else [*cuts[:-1], size * 3 // 4]
        for low, high in itertools.pairwise(cuts):
            end = duration if first + high == count else (first + high) * step
            yield Scene(
                (first + low) * step, end, choose_frames(block[low:high], int((high - low) * step / pace))
            )
        block, first = block[cuts[-1] :], first + cuts[-1]
