"""Choose the constants of the cuts, and judge each video by constants that the other videos have chosen."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dvc_tf import progress
from dvc_tf.adapting.cache import Study
from dvc_tf.adapting.labels import Video
from dvc_tf.captioning.pretrained import pace
from dvc_tf.captioning.pretrained.pace import Footage, Pace
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.timeline import Event

PRICES, EVENNESS, TRUST = (0.25, 0.5, 1.0, 2.0), (0.0, 0.5, 1.5, 4.0), (0.1, 0.3, 1.0)
LEAST_VIDEOS_FOR_A_PROPOSER = 20
LUCK = 0.05
"""A smaller gain in F1 does not hold on other videos."""
LEAST_SHARE = 0.2
"""The cuts are learnt for a kind of footage that has this share of the labels."""


class Paced(NamedTuple):
    """`before` and `after` are the F1 of that many `videos`."""

    pace: Pace
    footage: list[Footage]
    proposer: list[np.ndarray]
    videos: int
    before: float
    after: float

    @property
    def has_gained(self) -> bool:
        return self.after > self.before + LUCK


def events_of(
    study: Study, footage: Sequence[Footage], own: Pace | None, odds: Sequence[np.ndarray]
) -> list[Event]:
    """What `caption` would find, before it merges any. Without its `own` pace: with no training."""
    found = study.found
    for place, (kind, piece) in enumerate(study.pieces):
        if own is not None and kind in footage:
            edges = piece.start + piece.step * np.array(own.cuts(piece, odds[place] if odds else None))
            outside = [span for span in found if not edges[0] < (span[0] + span[1]) / 2 < edges[-1]]
            found = outside + [(start, end, False) for start, end in itertools.pairwise(edges.tolist())]
    if own is not None and own.skip_idle:
        edited = [
            (piece.start, piece.start + piece.step * len(piece.rows))
            for kind, piece in study.pieces
            if kind == "edited"
        ]
        found = [span for span in found if not span[2] or any(low <= span[0] < high for low, high in edited)]
    return [Event(start, end) for start, end, _ in sorted(found)]


def _scores(video: Video, found: list[Event]) -> tuple[float, float]:
    truth = [Event(label.start, label.end) for label in video.labels]
    scores = detection_scores({video.name: found}, [{video.name: truth}])
    return scores["Recall"], scores["Precision"]


def _f1(scores: np.ndarray) -> np.ndarray:
    """Of recalls and precisions [..., videos, 2]."""
    means = scores.mean(-2)
    return 2 * means.prod(-1) / np.maximum(means.sum(-1), 1e-9)


def fit(studied: Sequence[tuple[Video, Study]]) -> Paced | None:
    """None where too few videos are labelled throughout."""
    studied = [(video, study) for video, study in studied if video.whole]
    if len(studied) < 2:
        return None
    kinds = [lesson.footage for _, study in studied for lesson in study.lessons]
    footage = sorted(kind for kind in set(kinds) if kinds.count(kind) >= LEAST_SHARE * len(kinds))
    proposer = _proposer([pair for pair in studied if not pair[0].held_out], footage, len(studied))
    lengths = [label.end - label.start for video, _ in studied for label in video.labels]
    usual = round(float(np.mean(lengths)), 2)
    grid = itertools.product(PRICES, EVENNESS, (0.0, *TRUST) if proposer else (0.0,))
    paces = [Pace(usual, *constants) for constants in grid]
    if "running" in footage:
        paces += [replace(own, skip_idle=True) for own in paces]

    columns, untrained = [], []
    for video, study in progress.bar("Cutting", len(studied), studied, unit="video", delay=2):
        odds = [pace.boundary_odds(proposer, piece) for _, piece in study.pieces if proposer]
        columns.append([_scores(video, events_of(study, footage, own, odds)) for own in paces])
        untrained.append(_scores(video, events_of(study, footage, None, odds)))
    table = np.array(columns).transpose(1, 0, 2)  # [paces, videos, 2]

    # The proposer has seen all the others.
    judged = [place for place, (video, _) in enumerate(studied) if video.held_out or not proposer]
    fair = [table[_f1(np.delete(table, place, 1)).argmax(), place] for place in judged]
    before, after = float(_f1(np.array(untrained)[judged])), float(_f1(np.array(fair)))
    best = paces[int(_f1(table).argmax())]
    return Paced(best, footage, proposer if best.trust else [], len(judged), before, after)


def _proposer(
    training: Sequence[tuple[Video, Study]], footage: Sequence[Footage], videos: int
) -> list[np.ndarray]:
    """Only if some of the `videos` are left to judge it."""
    examples = [
        (piece, [time for label in video.labels for time in label[:2]])
        for video, study in training
        for kind, piece in study.pieces
        if kind in footage and len(piece.rows) > 1
    ]
    if not (examples and LEAST_VIDEOS_FOR_A_PROPOSER <= len(training) < videos):
        return []
    from dvc_tf.adapting import proposer

    return proposer.train(examples)
