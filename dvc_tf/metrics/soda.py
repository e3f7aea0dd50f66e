"""SODA_c (Fujita et al., 2020): the best matching of predictions to events that keeps the story's order."""

from collections.abc import Sequence

import numpy as np

from dvc_tf.metrics.cache import compiled
from dvc_tf.timeline import Event


def story_ranks(events: Sequence[Event]) -> np.ndarray:
    return np.argsort([event.start for event in events], kind="stable").argsort()


@compiled
def _heaviest_chain(columns: np.ndarray, weights: np.ndarray, size: int) -> float:
    """The greatest sum of weights along rising columns. `best` is a Fenwick tree of maxima by column."""
    best = np.zeros(size + 1)
    for pair in range(len(columns)):
        before, node = 0.0, columns[pair]
        while node > 0:
            before, node = max(before, best[node]), node & (node - 1)
        node = columns[pair] + 1
        while node <= size:
            best[node] = max(best[node], before + weights[pair])
            node += node & -node
    return best.max()


def soda(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, events: int, predictions: int
) -> tuple[float, float, float]:
    """Precision, recall and F1, given each overlap's story ranks (event, prediction) and tIoU x METEOR."""
    order = np.lexsort([-columns, rows])  # Falling columns keep a chain from using an event twice.
    total = _heaviest_chain(columns[order], weights[order], predictions)
    return total / predictions, total / events, 2 * total / (predictions + events)
