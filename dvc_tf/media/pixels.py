"""A frame encoder without weights, for demos and tests."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

SIDE = 48
WIDTH = 27 + 48 + 8 + 4 + 4


def encode(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """A float32 [WIDTH] row for each RGB frame.

    A row holds a colour histogram (27), a 4 x 4 thumbnail (48), a histogram of edge directions (8), the
    area, place and spread of what stands out from the background (4), and their change since the frame
    before (4).
    """
    previous = None
    for frame in frames:
        small = Image.fromarray(frame).resize((SIDE, SIDE), Image.Resampling.BOX)
        image = np.asarray(small, np.float32) / 255
        thumbnail = image.reshape(4, SIDE // 4, 4, SIDE // 4, 3).mean((1, 3)).ravel()
        contrast = np.abs(image - np.median(image, (0, 1))).max(-1)
        contrast = np.maximum(contrast - 0.05, 0)  # Below this lies compression noise.
        moments = _moments(contrast)
        change = np.zeros(4) if previous is None else np.tanh(20 * (moments - previous))
        previous = moments
        parts = [_colours(image), thumbnail, _edges(contrast), moments, change]
        yield np.concatenate(parts).astype(np.float32)


def _colours(image: np.ndarray) -> np.ndarray:
    bins = np.minimum(image * 3, 2).astype(int) @ [9, 3, 1]
    return np.sqrt(np.bincount(bins.ravel(), minlength=27) / bins.size)


def _edges(contrast: np.ndarray) -> np.ndarray:
    down, across = np.gradient(contrast)
    bins = np.round(np.arctan2(down, across) * 4 / np.pi).astype(int) % 8
    strength = np.bincount(bins.ravel(), np.hypot(down, across).ravel(), minlength=8)
    return 4 * strength / (strength.sum() + 1)


def _moments(contrast: np.ndarray) -> np.ndarray:
    axis = np.linspace(-0.5, 0.5, SIDE)
    share = contrast / (contrast.sum() + 1e-3)
    columns, rows = share.sum(0), share.sum(1)
    x, y = columns @ axis, rows @ axis
    spread = np.sqrt(columns @ (axis - x) ** 2 + rows @ (axis - y) ** 2)
    return np.array([np.sqrt(contrast.mean()), x, y, 2 * spread])
