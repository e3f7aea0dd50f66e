"""Average recall against the average number of proposals, as in the ActivityNet proposal task.

Unlike in the official script, equal scores keep their file order, and videos outside the references use up
none of the 100 proposals a video.
"""

from collections.abc import Sequence

import numpy as np

from dvc_tf.metrics.detection import Overlaps, Videos, overlaps, scored_videos

_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_MOST = 100
_REPORTED = (1, 5, 10, 50, 100)


def _tiou(found: Overlaps) -> np.ndarray:
    """This task's scorer rounds otherwise than the captioning one, which shows on a threshold."""
    (start, end), (true_start, true_end), shared = found.predicted_spans, found.true_spans, found.shared()
    return shared / ((end - start) + (true_end - true_start) - shared)


def _curve(proposals: Videos, reference: Videos) -> np.ndarray:
    """Average recall at 1 to 100 proposals a video. Every video keeps the same share of its own proposals."""
    videos = [video for video, events in reference.items() if events]
    sizes = np.array([len(proposals.get(video, ())) for video in videos])
    budget = _MOST * float(len(videos))
    kept = np.minimum((sizes * (budget / max(sizes.sum(), 1))).astype(int), sizes)
    shares = np.arange(1, _MOST + 1) / _MOST * (budget / max(kept.sum(), 1))
    found = np.zeros(_MOST)
    for video, size in zip(videos, kept, strict=True):
        if size:
            ranked = sorted(proposals[video], key=lambda event: -event.score)[:size]
            pairs = overlaps(ranked, reference[video], video)
            pair, threshold = (_tiou(pairs)[:, None] >= _THRESHOLDS).nonzero()
            _, first = np.unique(pairs.true[pair] * len(_THRESHOLDS) + threshold, return_index=True)
            first_hits = np.sort(pairs.predicted[pair[first]])
            found += first_hits.searchsorted((size * shares).astype(int))
    return found / (len(_THRESHOLDS) * sum(len(reference[video]) for video in videos))


def average_recall(proposals: Videos, references: Sequence[Videos]) -> dict[str, float]:
    """AR@N and the area under its curve, as fractions. Reference files are scored alone and averaged."""
    scored_videos(proposals, references)
    curve = np.mean([_curve(proposals, file) for file in references if any(file.values())], axis=0)
    return {f"AR@{n}": float(curve[n - 1]) for n in _REPORTED} | {"AUC": float(np.trapezoid(curve) / _MOST)}
