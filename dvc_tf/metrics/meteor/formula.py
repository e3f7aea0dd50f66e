"""From METEOR's counts to its score.

The 23 counts come in the jar's order. Wherever there are two, the hypothesis comes before the reference:
words (2); function words (2); for each of the four stages, matched content words (2) and matched function
words (2); chunks; matched words (2).
"""

import numpy as np

NUM_COUNTS = 23
CHUNKS = 20
_STAGE_WEIGHTS = (1.0, 0.6, 0.8, 0.6)


def poolable(counts: np.ndarray) -> np.ndarray:
    """Counts [N, 23] that may be added up: a pair that matches wholly, in one chunk, has no chunk."""
    whole = (counts[:, CHUNKS] == 1) & (counts[:, 21] == counts[:, 0]) & (counts[:, 22] == counts[:, 1])
    counts = counts.copy()
    counts[whole, CHUNKS] = 0
    return counts


def meteor_score(counts: np.ndarray) -> np.ndarray:
    """The score [N] of each row of `poolable` counts, or of sums of them."""
    matched = sum(
        weight * (0.75 * counts[:, at : at + 2] + 0.25 * counts[:, at + 2 : at + 4])
        for at, weight in zip(range(4, CHUNKS, 4), _STAGE_WEIGHTS, strict=True)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = (matched / (0.75 * counts[:, :2] - 0.5 * counts[:, 2:4])).T
        fragmentation = 2 * counts[:, CHUNKS] / (counts[:, 21] + counts[:, 22])
        score = (1 - 0.6 * fragmentation**0.2) / (0.15 / precision + 0.85 / recall)
    return np.where(counts[:, 21] > 0, score, 0.0)
