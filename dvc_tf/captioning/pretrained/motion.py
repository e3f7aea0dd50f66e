"""What moves before a camera, from pixels alone. Changing light and a moving camera do not count."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from dvc_tf.captioning.pretrained import boxes

RATE = 2.0
"""Frames a second."""
PIXELS = 192 * 108
"""Frames are compared at about this size, at which a thing of 20 pixels in 1080p still shows."""
GRID = 32, 24
"""The columns and rows in which change is kept."""
CHANGED_LEVELS = 16
"""A pixel has changed if a colour moves by more than this, which is above a camera's noise."""
TEXTURE_LEVELS = 5
"""A part of the picture with less contrast than this cannot tell whether it is still the same."""
ANCHOR_FRAMES = 8
"""Where nothing changes, frames are compared with one up to this old, so that slow movers show."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_INNER = np.array([0.02, 0.02, 0.98, 0.98])
_UNMOVED = np.eye(2, 3)


class Moment(NamedTuple):
    time: float
    picture: np.ndarray
    """uint8 [rows, columns, 3]: the frame on the grid."""
    changed: np.ndarray
    """uint8 [rows, columns]: how much of each cell has changed since the frame before, up to 255."""
    lost: float
    """The share of the picture's pattern that the frame before does not have. A cut loses most of it."""
    pan: tuple[float, float]
    """How far the camera has moved the picture right and down, as shares of its width and height."""


def watch(frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[Moment]:
    anchor, age = None, 0
    for time, frame in frames:
        if anchor is None:
            scale = math.sqrt(PIXELS / (frame.shape[0] * frame.shape[1]))
            size = max(GRID[0], round(frame.shape[1] * scale)), max(GRID[1], round(frame.shape[0] * scale))
        small = cv2.GaussianBlur(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), (3, 3), 0.6)
        before = small if anchor is None else anchor
        move = _camera_move(before, small)
        steady = small.copy()  # What the camera has only now turned to cannot have changed.
        cv2.warpAffine(before, move, size, steady, borderMode=cv2.BORDER_TRANSPARENT)
        changed = _changed(steady, small)
        lost = _lost(steady, small)
        if move is not _UNMOVED:  # Borders and burnt-in text stay where they are.
            changed &= _changed(before, small)
        pan = move @ (size[0] / 2, size[1] / 2, 1) / size - 0.5
        age += 1
        if anchor is None or changed.any() or age >= ANCHOR_FRAMES or move is not _UNMOVED:
            anchor, age = small, 0
        yield Moment(time, _on_grid(small), _on_grid(changed * np.uint8(255)), lost, tuple(pan.tolist()))


def _on_grid(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, GRID, interpolation=cv2.INTER_AREA)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _camera_move(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The affine map [2, 3] that points all over the picture agree on. One large mover is not enough."""
    height, width = after.shape[:2]
    points = np.mgrid[6 : width - 5 : 12, 6 : height - 5 : 12].reshape(2, -1).T.astype(np.float32)
    first, second = _pattern(before), _pattern(after)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, None, winSize=(11, 11), maxLevel=3)
    points, moved = points[found[:, 0] == 1], moved[found[:, 0] == 1]
    if len(points) < 8:
        return _UNMOVED
    move, agree = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=0.7, maxIters=200)
    if move is None:
        return _UNMOVED
    points, moved = points[agree[:, 0] == 1], moved[agree[:, 0] == 1]
    widespread = (
        len(points) >= max(8, len(agree) / 4) and (np.ptp(points, axis=0) > (width / 2, height / 2)).all()
    )
    return move if widespread and np.linalg.norm(moved - points, axis=1).mean() > 0.15 else _UNMOVED


def _pattern(image: np.ndarray) -> np.ndarray:
    """Grey, without the brightness of each neighbourhood."""
    grey = _grey(image)
    return cv2.addWeighted(grey, 1, cv2.blur(grey, (21, 21)), -1, 128)


def _changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """bool [H, W]. An edge may be half a pixel off."""
    edges = [cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _NEIGHBOURS) for image in (before, after)]
    allowed = CHANGED_LEVELS + 0.4 * np.minimum(*edges).astype(np.float32)
    changed = np.abs(after.astype(np.float32) - before) > allowed
    if changed.any():
        changed &= np.abs(after - _relit(before, after)) > allowed
    mask = changed.any(-1).astype(np.uint8)
    return (mask == 1) & (cv2.filter2D(mask, -1, _NEIGHBOURS) >= 3)  # Lone pixels are noise.


def _relit(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`before` in the light of `after`: one contrast for the picture, and a brightness for each region."""
    old, new = (_grey(image)[::4, ::4].ravel().astype(np.float32) for image in (before, after))
    weights = np.ones_like(old)
    for _ in range(4):  # Least absolute deviations, so that what moves has little say.
        x, y = old - np.average(old, weights=weights), new - np.average(new, weights=weights)
        gain = float(((weights * x) @ y + 1) / ((weights * x) @ x + 1))
        weights = 1 / np.maximum(np.abs(y - gain * x), 2)
    scaled = np.float32(np.clip(gain, 0.1, 10)) * before
    rest = (after - scaled)[::3, ::3]
    middle = np.median(rest, (0, 1))
    regions = cv2.medianBlur((rest - middle + 128).clip(0, 255).astype(np.uint8), 15)
    return (scaled + cv2.resize(regions, after.shape[1::-1]) + (middle - 128)).clip(0, 255)


def _lost(before: np.ndarray, after: np.ndarray) -> float:
    """Of the tiles that have a pattern in either frame, the share in which the two do not correlate."""
    lit = np.maximum(before, after).max(-1) > boxes.BLACK_LEVELS
    if lit.mean() > 0.25:  # The edges of black bars outlast every cut.
        before, after = (
            boxes.cut(image, boxes.within(_INNER, boxes.around(lit))) for image in (before, after)
        )
    first, second = (_pattern(image).astype(np.float32) - 128 for image in (before, after))

    def tiles(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, (8, 6), interpolation=cv2.INTER_AREA)

    energies = tiles(first * first), tiles(second * second)
    textured = np.maximum(*energies) > TEXTURE_LEVELS**2
    correlation = tiles(first * second) / np.sqrt((energies[0] + 1) * (energies[1] + 1))
    return float((correlation[textured] < 0.5).mean()) if textured.any() else 0.0
