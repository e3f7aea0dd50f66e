"""Boxes in a picture: left, top, right and bottom, as shares of its width and height."""

import cv2
import numpy as np

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
BLACK_LEVELS = 32


def size(box: np.ndarray) -> np.ndarray:
    return np.maximum(box[2:] - box[:2], 0)


def area(box: np.ndarray) -> float:
    return float(size(box).prod())


def middle(box: np.ndarray) -> np.ndarray:
    return (box[:2] + box[2:]) / 2


def shared(first: np.ndarray, second: np.ndarray) -> float:
    """The area that lies in both."""
    return area(np.concatenate([np.maximum(first[:2], second[:2]), np.minimum(first[2:], second[2:])]))


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Intersection over union."""
    both = shared(first, second)
    return both / max(area(first) + area(second) - both, 1e-9)


def union(many: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.min(many, 0)[:2], np.max(many, 0)[2:]])


def around(mask: np.ndarray) -> np.ndarray:
    """The box around what is true in `mask` [H, W]. Something must be."""
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]) / np.tile(mask.shape[::-1], 2)


def within(box: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """A box of the part `outer`, as a box of the whole picture."""
    return np.tile(outer[:2], 2) + box * np.tile(size(outer), 2)


def cut(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A view of that part of `image` [H, W, ...], of at least one pixel."""
    height, width = image.shape[:2]
    left, top, right, bottom = np.rint(box.clip(0, 1) * [width, height, width, height]).astype(int)
    left, top = min(left, width - 1), min(top, height - 1)
    return image[top : max(bottom, top + 1), left : max(right, left + 1)]


def widened(box: np.ndarray, image: np.ndarray, factor: float, least: float) -> np.ndarray:
    """A square around `box`, as far as `image` allows, of at least the share `least` of its shorter side."""
    sides = np.array(image.shape[1::-1])
    extent = np.minimum(max((size(box) * sides).max() * factor, least * sides.min()) / sides, 1)
    corner = (middle(box) - extent / 2).clip(0, 1 - extent)
    return np.concatenate([corner, corner + extent])


def without_borders(frames: list[np.ndarray]) -> np.ndarray:
    """The picture between black bars. Bars lie on opposite sides, where a dark corner lies on one."""
    sides = frames[0][::2, ::2].shape[1::-1]  # A stream may change its size.
    alike = [cv2.resize(frame, sides, interpolation=cv2.INTER_NEAREST) for frame in frames]
    lit = np.max(alike, (0, 3)) > BLACK_LEVELS
    box = WHOLE.copy()
    for axis in (0, 1):
        lines = np.flatnonzero(lit.mean(axis) > 0.3)  # A clock may stand in a bar.
        if len(lines):
            count = lit.shape[1 - axis]
            margin = min(lines[0], count - 1 - lines[-1]) / count
            box[[axis, axis + 2]] = (margin, 1 - margin) if margin < 0.4 else (0, 1)
    return box
