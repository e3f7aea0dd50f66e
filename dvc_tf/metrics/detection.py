"""How well predicted segments cover the true events, whatever their sentences."""

from collections.abc import Mapping, Sequence

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.table import THRESHOLDS, ScoreTable
from dvc_tf.timeline import Event

Videos = Mapping[str, Sequence[Event]]
MAX_PREDICTIONS = 1000  # The official scorer ignores a video's later predictions.


def spans(events: Sequence[Event]) -> np.ndarray:
    """The starts and the ends, [2, events]."""
    return np.array([(event.start, event.end) for event in events], float).reshape(-1, 2).T


def tiou(predicted: Sequence[Event], true: Sequence[Event]) -> np.ndarray:
    """Temporal IoU [predicted, true], rounded just as the official scorer rounds it.

    Its small constant puts an overlap of exactly one half below 0.5.
    """
    (start, end), (true_start, true_end) = spans(predicted)[:, :, None], spans(true)
    with np.errstate(all="ignore"):
        shared = np.minimum(end, true_end) - np.maximum(start, true_start)
        hull = np.maximum(end, true_end) - np.minimum(start, true_start)
        union = np.minimum(hull, true_end - true_start + end - start)
        return np.where(shared > 0, shared / (union + 1e-8), 0.0)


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
                hits = tiou(predicted, reference[video])[:, :, None] > THRESHOLDS
                recall[row] = np.maximum(recall[row], hits.any(axis=0).mean(axis=0))
                precision[row] = np.maximum(precision[row], hits.any(axis=1).mean(axis=0))
    return ScoreTable(videos, {"Recall": recall, "Precision": precision})


def detection_scores(predictions: Videos, references: Sequence[Videos]) -> dict[str, float]:
    """Recall, Precision and F1 as fractions, averaged over the videos and the four tIoU thresholds."""
    return detection_table(predictions, references).scores()
