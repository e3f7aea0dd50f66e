"""Scores video by video, from which the totals, groups and intervals all follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

THRESHOLDS = (0.3, 0.5, 0.7, 0.9)


def mean_scores(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


@dataclass(frozen=True)
class ScoreTable:
    """`columns` maps a metric to [videos, thresholds].

    `soda` is [videos, reference files, 3]: precision, recall and F1, or NaN for a video left out.
    """

    videos: Sequence[str]
    columns: dict[str, np.ndarray]
    soda: np.ndarray | None = None

    def weighted_scores(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric [N], for N ways [N, videos] of counting each video some number of times."""
        totals = weights.sum(axis=1)
        scores = {name: (weights * c.mean(axis=1)).sum(axis=1) / totals for name, c in self.columns.items()}
        precision, recall = scores["Precision"], scores["Recall"]
        scores["F1"] = 2 * precision * recall / np.where(precision + recall > 0, precision + recall, 1)
        if self.soda is not None:
            scores["SODA_c"] = _mean_over_files(self.soda[:, :, 2], weights)
        return scores

    def scores(self, chosen: np.ndarray | None = None) -> dict[str, float]:
        """Each metric over all videos, or over those that the mask `chosen` picks."""
        weights = np.ones(len(self.videos)) if chosen is None else chosen.astype(float)
        return {name: float(value[0]) for name, value in self.weighted_scores(weights[None]).items()}

    def by_tiou(self) -> dict[str, dict[str, float]]:
        return {
            str(threshold): ScoreTable(self.videos, {n: c[:, [k]] for n, c in self.columns.items()}).scores()
            for k, threshold in enumerate(THRESHOLDS)
        }

    def soda_parts(self, files: Sequence[int]) -> dict[str, float]:
        """SODA_c's precision, recall and F1, averaged over the reference files with these numbers."""
        assert self.soda is not None
        weights = np.ones((1, len(self.videos)))
        return {
            name: float(_mean_over_files(self.soda[:, files, k], weights)[0])
            for k, name in enumerate(("precision", "recall", "f1"))
        }


def _mean_over_files(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average [videos, files] over each file's own videos, then over the files that have any."""
    sums = np.einsum("nv,vf->nf", weights, np.nan_to_num(values))
    counts = np.einsum("nv,vf->nf", weights, np.isfinite(values))
    return (sums / np.maximum(counts, 1)).sum(axis=1) / np.maximum((counts > 0).sum(axis=1), 1)


def mean_table(tables: Sequence[ScoreTable]) -> ScoreTable:
    """The mean of several sets of predictions for the same segments."""
    first = tables[0]
    columns = {name: np.mean([table.columns[name] for table in tables], axis=0) for name in first.columns}
    sodas = [table.soda for table in tables if table.soda is not None]
    return ScoreTable(first.videos, columns, np.mean(sodas, axis=0) if sodas else None)
