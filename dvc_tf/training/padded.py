"""Batches padded to a few shapes, since XLA compiles the step again for each."""

import itertools
import math
from typing import Any

import numpy as np
import tensorflow as tf

from dvc_tf.records.schema import VideoLabels
from dvc_tf.training.batches import Batches, Source
from dvc_tf.training.shape_choice import SIZES, Work, choose_shapes, volumes

MOST_SHAPES = 12
PLANNED_BATCHES = 10_000

_AXES = {
    "features": ("rows",),
    "row_tokens": ("rows",),
    "segments": ("events",),
    "sentences": ("events",),
    "tokens": ("events", "words"),
    "proposals": ("proposals",),
    "proposal_scores": ("proposals",),
}


def most_words(labels: VideoLabels, row_tokens: np.ndarray, segments: int, moved: bool) -> np.ndarray:
    """[E]: at least the words that DaS reads for each event, from the sentences of `segments` rows."""
    words = np.maximum(np.count_nonzero(row_tokens, 1), 1)
    if moved:
        return np.full(len(labels.segments), segments * words.max())
    start, end = labels.segments.T[..., None].astype(float) / labels.duration * len(words)
    places = start + (np.arange(segments) + 0.5) / segments * (end - start)
    margin = 1e-5 * len(words)  # At a row's edge, float32 may take either neighbour.
    sides = np.clip([places - margin, places + margin], 0, len(words) - 1).astype(int)
    return words[sides].max(0).sum(1)


class PaddedBatches(Batches):
    """The same batches in the same order, in at most MOST_SHAPES shapes over all epochs.

    Args:
        work: What the shapes should keep small. Other sizes are always their largest.
        segments: For a captioner that reads the division, the rows that it samples from an event.
        moved: Whether the step captions other spans than the true events.
    """

    def __init__(self, *args: Any, work: Work, segments: int = 0, moved: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.work, self.segments, self.moved = work, segments, moved
        sizes = []
        for (number, position), examples in itertools.groupby(self._examples.tolist(), lambda x: x[:2]):
            sizes += self._sizes(self.sources[number], position, [example[2] for example in examples])
        self._examples = np.hstack([self._examples, sizes])
        plans = itertools.chain.from_iterable(map(self._plan, itertools.count()))
        needs = np.array([self._needs(plan) for plan in itertools.islice(plans, PLANNED_BATCHES)])
        # An epoch's last batch may be short, and is then a shape of its own.
        most = MOST_SHAPES - bool(len(self._examples) % self.batch_size)
        self.shapes = choose_shapes(needs, self._needs(self._examples), work, most)

    def _sizes(self, source: Source, position: int, events: list[int]) -> list[list[int]]:
        """The SIZES of a video's examples."""
        labels = source.split.labels(position)
        rows = math.ceil(labels.num_rows / (self.stride if source.prepared else 1))
        if self.one_row:
            rows = self.stride
        every = range(len(labels.tokens))
        words = np.minimum([max(map(len, labels.reference_tokens(i))) for i in every], self.max_words) + 1
        slots = np.ones_like(words)
        if source.division is not None and self.segments:
            slots = most_words(labels, source.division[labels.video_id], self.segments, self.moved)
        chosen = ([event] if event >= 0 else list(every) for event in events)
        proposals = max(len(labels.proposals), 1)
        return [[rows, len(x), words[x].max(), slots[x].max(), proposals] for x in chosen]

    @staticmethod
    def _needs(plan: np.ndarray) -> np.ndarray:
        return plan[:, -len(SIZES) :].max(0)

    def _shape(self, plan: np.ndarray) -> np.ndarray:
        if len(plan) < self.batch_size:
            return self.shapes[-1]
        return self.shapes[(self.shapes >= self._needs(plan)).all(1).argmax()]

    def _batch(self, plan: np.ndarray, epoch: int) -> dict[str, np.ndarray]:
        sizes = dict(zip(SIZES, self._shape(plan).tolist(), strict=True))
        least = {name: [sizes[axis] for axis in axes] for name, axes in _AXES.items()}
        if not self.sources[0].prepared:
            least["row_tokens"] = [math.ceil(sizes["rows"] / self.stride)]
        batch = self._stacked(plan, epoch, least)
        if "word_slots" in self.signature:
            batch["word_slots"] = np.zeros((len(plan), sizes["slots"]), np.int32)
        return batch

    @property
    def signature(self) -> dict[str, tf.TensorSpec]:
        specs = super().signature
        slots = {"word_slots": tf.TensorSpec([None, None], tf.int32)}
        return specs | slots if "row_tokens" in specs and self.segments else specs

    def survey(self, epoch: int = 0) -> tuple[int, list[float]]:
        """An epoch's shapes, and the share that they add to each part of the plain batches' `work`."""
        plans = self._plan(epoch)
        counts = np.array([len(plan) for plan in plans])
        needs, padded = (np.array([*map(sizes, plans)]) for sizes in (self._needs, self._shape))
        growth = (counts @ volumes(padded, self.work)) / (counts @ volumes(needs, self.work))
        return len(np.unique(np.c_[counts, padded], axis=0)), (growth - 1).tolist()
