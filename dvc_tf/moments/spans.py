"""From a video's scores to its moments: the seconds that stand out, and the rows that belong with them."""

from collections.abc import Iterator

import numpy as np

from dvc_tf.moments.rows import Rows

CORE_SECONDS = 1, 2, 4, 8
ROW_NOISE = 0.08
"""What one second's score may owe to luck. That of a span falls with the root of its length."""
NEAR_SECONDS, NEAR_DROP = 5.0, 0.07
"""So near a core's middle, a row belongs with it unless it scores that much less."""
FAR_SHARE, FAR_MARGIN = 0.85, 0.04
"""Further off, it may drop by that share of the core's lead over the video's background, less the margin.

So a moment grows long only where it stands out clearly, and a fixed camera's never becomes the whole video.
"""
LEAST_LIKENESS, DROP_WEIGHT = 0.48, 3.0
"""Nor does a row belong whose cosine with the core is less. The weight trades this against a drop."""


def doubt(seconds: float) -> float:
    """What a short span's mean score loses for resting on few rows."""
    longest = CORE_SECONDS[-1]
    return ROW_NOISE * (min(max(seconds, 1), longest) ** -0.5 - longest**-0.5)


def _core(scores: np.ndarray, step: float) -> tuple[float, int, int]:
    """The best short span's mean score, first row and stop."""
    best = []
    for size in {min(max(1, round(seconds / step)), len(scores)) for seconds in CORE_SECONDS}:
        means = np.convolve(scores, np.full(size, 1 / size), "valid")
        first = int(means.argmax())
        best.append((means[first] - doubt(size * step), float(means[first]), first, first + size))
    return max(best)[1:]


def _grown(gains: np.ndarray, first: int, stop: int) -> tuple[int, int]:
    """The span round [first, stop) with the greatest sum of `gains`, so that a short cutaway ends nothing."""
    before, after = (int(np.cumsum(np.r_[0, side]).argmax()) for side in (gains[:first][::-1], gains[stop:]))
    return first - before, stop + after


def standing_out(rows: Rows, scores: np.ndarray, step: float) -> Iterator[tuple[int, int]]:
    """Spans of rows that do not overlap, the best core first. `scores` [T] are `step` seconds apart."""
    scores, middles = scores.astype(np.float64), np.arange(len(scores)) + 0.5
    background = scores[scores <= max(scores.mean(), scores.min())].mean()
    while True:
        level, first, stop = _core(scores, step)
        if level == -np.inf:
            return
        near = abs(middles - (first + stop) / 2) * step <= NEAR_SECONDS
        drop = np.maximum(FAR_SHARE * (level - background) - FAR_MARGIN, np.where(near, NEAR_DROP, -1e-3))
        fit = DROP_WEIGHT * (scores - level + drop)
        low, high = _grown(fit, first, stop)  # It can grow no further than this, so only these rows are read.
        core = rows.mean(first, stop)
        alike = rows.cosines(core[None] / (np.linalg.norm(core) or 1), low, high)[:, 0] - LEAST_LIKENESS
        first, stop = (low + i for i in _grown(np.minimum(alike, fit[low:high]), first - low, stop - low))
        scores[first:stop] = -np.inf
        yield first, stop
