"""What the no-training mode keeps of each sampled frame."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from dvc_tf.media.encoders import BATCH, Encode

THUMBNAIL = 64, 36
KEPT_SIDE = 960
CHANGED_LEVELS = 16
"""A thumbnail's pixel has changed if a colour moves by more than this, which is above a camera's noise."""
STILL_SHARE = 0.002
"""Two pictures are the same if no more than this share has changed, such as a clock in a corner."""


class Frame(NamedTuple):
    time: float
    row: np.ndarray
    """Its features, of unit length."""
    thumbnail: np.ndarray
    motion: float
    """The share of the picture that has changed since the last frame that moved; 0 in a still picture."""


def unit(rows: np.ndarray) -> np.ndarray:
    """A row, or each of several, at unit length."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def shrunk(pixels: np.ndarray) -> np.ndarray:
    """A very large frame, reduced by a whole factor to no less than any describer reads."""
    factor = max(pixels.shape) // KEPT_SIDE
    return pixels if factor < 2 else np.asarray(Image.fromarray(pixels).reduce(factor))


def change(first: np.ndarray, second: np.ndarray) -> float:
    """The share of two thumbnails that differs, or 0 if they are the same picture."""
    share = float((np.abs(first.astype(np.int16) - second).max(-1) > CHANGED_LEVELS).mean())
    return share if share > STILL_SHARE else 0.0


def scan(frames: Iterable[tuple[float, np.ndarray]], encode: Encode) -> Iterator[Frame]:
    """A picture that has not moved keeps its row, so a fixed camera costs little and has no noise."""
    moved: list[np.ndarray] = []
    waiting: list[tuple[float, np.ndarray, float, bool]] = []
    anchor, row = None, np.zeros(0)

    def flush() -> Iterator[Frame]:
        nonlocal row
        rows = encode(moved)
        for time, thumbnail, motion, new in waiting:
            if new:
                row = unit(next(rows))
            yield Frame(time, row, thumbnail, motion)
        moved.clear()
        waiting.clear()

    for time, pixels in frames:
        pixels = shrunk(pixels)
        thumbnail = np.asarray(Image.fromarray(pixels).resize(THUMBNAIL, Image.Resampling.BOX))
        motion = 0.0 if anchor is None else change(anchor, thumbnail)
        if new := anchor is None or motion > 0:
            anchor = thumbnail
            moved.append(pixels)
        waiting.append((time, thumbnail, motion, new))
        if len(waiting) == BATCH:
            yield from flush()
    yield from flush()
