"""How well predicted segments cover the true events, whatever their sentences."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.table import THRESHOLDS, ScoreTable
from dvc_tf.timeline import Event

Videos = Mapping[str, Sequence[Event]]
MAX_PREDICTIONS = 1000  # The official scorer ignores a video's later predictions.
MAX_OVERLAPS = 1_000_000  # Pairs of a prediction and a true event, in one video


def spans(events: Sequence[Event]) -> np.ndarray:
    """The starts and the ends, [2, events]."""
    return np.array([(event.start, event.end) for event in events], float).reshape(-1, 2).T


class Overlaps(NamedTuple):
    """The pairs of events that share some time, in the order of the predictions."""

    predicted: np.ndarray  # Places in their list
    true: np.ndarray
    predicted_spans: np.ndarray  # [2, pairs]
    true_spans: np.ndarray

    def shared(self) -> np.ndarray:
        (start, end), (true_start, true_end) = self.predicted_spans, self.true_spans
        return np.minimum(end, true_end) - np.maximum(start, true_start)

    def tiou(self) -> np.ndarray:
        """Rounded as the official scorer does, whose small constant puts an exact half below 0.5."""
        (start, end), (true_start, true_end) = self.predicted_spans, self.true_spans
        hull = np.maximum(end, true_end) - np.minimum(start, true_start)
        return self.shared() / (np.minimum(hull, true_end - true_start + end - start) + 1e-8)


def _starts_inside(outer: np.ndarray, inner: np.ndarray, side: Any, room: int, video: str) -> np.ndarray:
    """[2, pairs]: each outer span with each inner one that starts in it. `side` settles equal starts."""
    order = np.flatnonzero(inner[1] > inner[0])
    order = order[inner[0, order].argsort()]
    first = inner[0, order].searchsorted(outer[0], side)
    counts = np.maximum(inner[0, order].searchsorted(outer[1]) - first, 0)
    if counts.sum() > room:
        raise DvcError(
            f"video {video}: predictions and references overlap in more than the limit of "
            f"{MAX_OVERLAPS:,} pairs; keep fewer events, or split the video"
        )
    rows = np.repeat(np.arange(len(counts)), counts)
    return np.stack([rows, order[np.arange(len(rows)) + (first + counts - counts.cumsum())[rows]]])


def overlaps(predicted: Sequence[Event], true: Sequence[Event], video: str) -> Overlaps:
    """Time and memory grow with the pairs found. A reversed or empty span overlaps nothing."""
    ours, theirs = spans(predicted), spans(true)
    later = _starts_inside(ours, theirs, "left", MAX_OVERLAPS, video)
    earlier = _starts_inside(theirs, ours, "right", MAX_OVERLAPS - later.shape[1], video)
    pairs = np.hstack([later, earlier[::-1]])
    rows, columns = pairs[:, np.lexsort(pairs[::-1])]
    return Overlaps(rows, columns, ours[:, rows], theirs[:, columns])


def best_of(places: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The highest value at each of `size` places, or 0."""
    best = np.zeros(size)
    np.maximum.at(best, places, values)
    return best


def scored_videos(predictions: Videos, references: Sequence[Videos]) -> list[str]:
    """The videos that have an event in some reference, in a fixed order."""
    videos = sorted({video for reference in references for video, events in reference.items() if len(events)})
    if not videos:
        raise DvcError("the references hold no events; a split without labels cannot be scored")
    if not predictions:
        raise DvcError(f"the predictions hold no videos; the references have ids such as {videos[0]!r}")
    if not any(video in predictions for video in videos):
        raise DvcError(
            f"no video id matches: the predictions have ids such as {next(iter(predictions))!r}, "
            f"and the references have ids such as {videos[0]!r}"
        )
    return videos


def detection_table(predictions: Videos, references: Sequence[Videos]) -> ScoreTable:
    videos = scored_videos(predictions, references)
    recall, precision = np.zeros((2, len(videos), len(THRESHOLDS)))
    for row, video in enumerate(videos):
        predicted = predictions.get(video, ())[:MAX_PREDICTIONS]
        for reference in references:
            if predicted and reference.get(video):
                found = overlaps(predicted, reference[video], video)
                values = found.tiou()
                for scores, places, events in (
                    (recall, found.true, reference[video]),
                    (precision, found.predicted, predicted),
                ):
                    hits = best_of(places, values, len(events))[:, None] > THRESHOLDS
                    scores[row] = np.maximum(scores[row], hits.mean(axis=0))
    return ScoreTable(videos, {"Recall": recall, "Precision": precision})


def detection_scores(predictions: Videos, references: Sequence[Videos]) -> dict[str, float]:
    """Recall, Precision and F1 as fractions, averaged over the videos and the four tIoU thresholds."""
    return detection_table(predictions, references).scores()
