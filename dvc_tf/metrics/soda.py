"""SODA_c (Fujita et al., 2020): the best matching of predictions to events that keeps the story's order."""

from collections.abc import Sequence

import numpy as np

from dvc_tf.timeline import Event


def story_order(events: Sequence[Event]) -> np.ndarray:
    return np.argsort([event.start for event in events], kind="stable")


def soda(weights: np.ndarray) -> tuple[float, float, float]:
    """Precision, recall and F1, given tIoU x METEOR [events, predictions] with both in story order."""
    events, predictions = weights.shape
    best = np.zeros(predictions + 1)
    for row in weights:
        best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + row))
    return best[-1] / predictions, best[-1] / events, 2 * best[-1] / (predictions + events)
