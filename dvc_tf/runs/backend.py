"""The inference function on NumPy arrays, for live systems and stored runs."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models.padding import pad_stack
from dvc_tf.records.schema import VideoRecord
from dvc_tf.runs import recipes
from dvc_tf.runs.pipeline import Mode, Pipeline
from dvc_tf.runs.run import Run
from dvc_tf.serving import execution, protocol
from dvc_tf.timeline import Clip, Event

T = TypeVar("T")
BATCH_VALUES, BATCH_EVENTS, BATCH_DRAFTS = 2**23, 192, 8192
USUAL_EVENTS = 8
LEAST_MAX_EVENTS, LEAST_MAX_ROWS = 32, 4096
WINDOW_FACTOR = 1.5
"""Videos longer than this times the longest training video are captioned in windows."""


def to_clip(record: VideoRecord) -> Clip:
    """A record with its true events."""
    return Clip(record.features, record.duration, record.segments)


def chunks(
    items: Iterable[T], clip_of: Callable[[T], Clip], events: int = USUAL_EVENTS, most: int = BATCH_EVENTS
) -> Iterator[list[T]]:
    """Batches of about `most` events at most, in order. A clip without segments counts as `events`."""
    batch: list[T] = []
    largest = load = 0
    for item in items:
        clip = clip_of(item)
        own = events if clip.segments is None else min(len(clip.segments), most)
        if batch and (
            max(largest, clip.features.size) * (len(batch) + 1) > BATCH_VALUES or load + own > most
        ):
            yield batch
            batch, largest, load = [], 0, 0
        batch.append(item)
        largest, load = max(largest, clip.features.size), load + own
    if batch:
        yield batch


def pad_clips(clips: Sequence[Clip], scores: Sequence[np.ndarray] | None = None) -> tuple[np.ndarray, ...]:
    """The fields of a `Video`, then those of `Events`."""
    segments = [
        np.zeros((0, 2), np.float32) if c.segments is None else np.asarray(c.segments, np.float32)
        for c in clips
    ]
    return (
        pad_stack([np.asarray(clip.features, np.float32) for clip in clips]),
        np.array([len(clip.features) for clip in clips], np.int32),
        np.array([clip.duration for clip in clips], np.float32),
        pad_stack(segments),
        pad_stack(scores or [np.ones(len(spans), np.float32) for spans in segments]),
        np.array([len(spans) for spans in segments], np.int32),
    )


def input_specs(width: int) -> list[tf.TensorSpec]:
    """The shapes of what `pad_clips` returns."""
    video = [tf.TensorSpec([None, None, width]), tf.TensorSpec([None], tf.int32), tf.TensorSpec([None])]
    return [
        *video,
        tf.TensorSpec([None, None, 2]),
        tf.TensorSpec([None, None]),
        tf.TensorSpec([None], tf.int32),
    ]


def _tidy(event: Event, duration: float) -> Event:
    """float32's 5.300000190734863 is 5.3, and never lies beyond the duration."""
    start, end, score = (float(str(np.float32(value))) for value in (event.start, event.end, event.score))
    return dataclasses.replace(event, start=min(start, duration), end=min(end, duration), score=score)


class LiveModel:
    """Calls a pipeline in batches. Each mode is traced once, when first used."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._weights = sum(math.prod(x.shape) for s in pipeline.systems for x in s.variables.values())
        self._functions = {
            mode: tf.function(
                lambda *x, mode=mode: pipeline(Video(*x[:3]), Events(*x[3:]), mode),
                input_specs(pipeline.first.feature_width),
                autograph=False,
            )
            for mode in Mode
        }

    def _run(
        self, mode: Mode, clips: Sequence[Clip], scores: Sequence[np.ndarray] | None = None
    ) -> list[list[Event]]:
        with execution.calls_for(self._weights):
            tensors = self._functions[mode](*pad_clips(clips, scores))
        outputs = {name: x.numpy() for name, x in tensors.items()}
        return [
            [_tidy(e, clip.duration) for e in protocol.to_events(outputs, i)] for i, clip in enumerate(clips)
        ]

    def batches(self, items: Iterable[T], clip_of: Callable[[T], Clip]) -> Iterator[list[T]]:
        """As many items as the model takes at once, in order."""
        most = min(BATCH_EVENTS, BATCH_DRAFTS // self.pipeline.decoding.drafts)
        return chunks(items, clip_of, max(self.pipeline.first.selector.max_events, USUAL_EVENTS), most)

    def caption(self, clips: Sequence[Clip]) -> list[list[Event]]:
        """Each clip's events: its own segments if it has them, or else those that the model finds."""
        results: list[list[Event]] = [[] for _ in clips]
        for mode in (Mode.FIND, Mode.GIVEN):
            chosen = [i for i, clip in enumerate(clips) if (clip.segments is None) == (mode is Mode.FIND)]
            for batch in self.batches(chosen, clips.__getitem__):
                for i, events in zip(batch, self._run(mode, [clips[i] for i in batch]), strict=True):
                    results[i] = events
        return results

    def caption_candidates(self, clips: Sequence[Clip], scores: Sequence[np.ndarray]) -> list[list[Event]]:
        """The events that the selector chooses among each clip's segments, which have these scores."""
        return self._run(Mode.SELECT, clips, scores)


def _check_members(runs: Sequence[Run]) -> None:
    first = runs[0]
    for run in runs[1:]:
        if run.system.vocabulary.fingerprint != first.system.vocabulary.fingerprint:
            sizes = f"{len(run.system.vocabulary)} against {len(first.system.vocabulary)} entries"
            raise DvcError(f"{run.folder}: its vocabulary differs from that of {first.folder} ({sizes})")
        first.info.check_features(first.folder, run.info.feature_width, run.info.feature_origin, run.folder)


class RunModel(LiveModel):
    """One stored run, or several as an ensemble. The arguments are `Run`'s."""

    def __init__(
        self, folders: Sequence[storage.PathLike], overrides: recipes.Overrides = (), allow_code: bool = False
    ) -> None:
        if not folders:
            raise DvcError("no run was given")
        changes = dict(recipes.pairs(overrides))
        self.runs = [
            Run(folder, changes if i == 0 else (), allow_code=allow_code) for i, folder in enumerate(folders)
        ]
        _check_members(self.runs)
        self.trained_on = tuple(sorted({video for run in self.runs for video in run.info.enlarged_with}))
        info = self.runs[0].info
        max_rows = max(4 * info.extent.rows, LEAST_MAX_ROWS)
        systems = [run.system for run in self.runs]
        super().__init__(Pipeline(systems, max(info.extent.events, LEAST_MAX_EVENTS), max_rows=max_rows))
        self.description: dict[str, Any] = {
            "format_version": protocol.FORMAT_VERSION,
            "feature_width": info.feature_width,
            "feature_origin": info.feature_origin,
            "max_events": self.pipeline.max_events,
            "max_rows": max_rows,
            "window_seconds": WINDOW_FACTOR * info.extent.seconds,
            "finds_events": systems[0].proposer is not None,
            "seconds_per_row": info.extent.seconds_per_row,
        }
