"""How much a score, or the gap between two systems, depends on which videos were drawn."""

import numpy as np

from dvc_tf.metrics.coco import CocoTable
from dvc_tf.metrics.table import ScoreTable

Table = ScoreTable | CocoTable

_PERCENTILES = (2.5, 97.5)
_DRAWS_AT_ONCE = 200


def _resampled(table: Table, draws: int, seed: int) -> dict[str, np.ndarray]:
    """Each metric [draws]. Tables of the same videos get the same draws from the same seed."""
    generator, size = np.random.default_rng(seed), len(table.videos)
    parts = []
    for start in range(0, draws, _DRAWS_AT_ONCE):
        picks = generator.integers(size, size=(min(_DRAWS_AT_ONCE, draws - start), size))
        parts.append(
            table.weighted_scores(np.array([np.bincount(row, minlength=size) for row in picks], float))
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def intervals(table: Table, draws: int, seed: int) -> dict[str, list[float]]:
    """The 95% percentile interval of each metric."""
    return {n: np.percentile(v, _PERCENTILES).tolist() for n, v in _resampled(table, draws, seed).items()}


def paired_comparison(table: Table, other: Table, draws: int, seed: int) -> dict[str, dict]:
    """For each metric: `table` minus `other`, its 95% interval, and a two-sided p-value for no difference."""
    ours, theirs = _resampled(table, draws, seed), _resampled(other, draws, seed)
    once, result = np.ones((1, len(table.videos))), {}
    our_scores, their_scores = table.weighted_scores(once), other.weighted_scores(once)
    for name in ours:
        gaps = ours[name] - theirs[name]
        rarer_side = int(min((gaps <= 1e-12).sum(), (gaps >= -1e-12).sum()))  # Rounding noise is a tie.
        result[name] = {
            "other": their_scores[name].item(),
            "difference": (our_scores[name] - their_scores[name]).item(),
            "interval": np.percentile(gaps, _PERCENTILES).tolist(),
            "p_value": min(1.0, 2 * (rarer_side + 1) / (draws + 1)),
        }
    return result
