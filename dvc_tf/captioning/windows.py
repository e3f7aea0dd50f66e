"""Fit clips of any length to a captioning backend's limits, and put the answers together again."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.formats.values import MAX_SECONDS
from dvc_tf.timeline import Clip, Event

OVERLAP = 0.25
"""The share of a window that the next one sees again, so that most events lie whole in some window."""
WINDOWS_PER_CALL = 8
MIN_SECONDS = 1e-6


class Backend(Protocol):
    """A run, an export or a server."""

    @property
    def description(self) -> Mapping[str, Any]: ...

    def caption(self, clips: Sequence[Clip]) -> list[list[Event]]: ...


class _Window(NamedTuple):
    clip: Clip
    start: float

    @property
    def end(self) -> float:
        return self.start + self.clip.duration


def caption_clips(backend: Backend, clips: Sequence[Clip]) -> list[list[Event]]:
    """Each clip's events. Answers to given segments keep the caller's order.

    Clips within the backend's limits go to it unchanged, in one call. The others go in windows.
    """
    limits = backend.description
    for clip in clips:
        _check(clip, limits)
    fitting = [index for index, clip in enumerate(clips) if _fits(clip, limits)]
    answers = dict(zip(fitting, backend.caption([clips[i] for i in fitting]) if fitting else (), strict=True))
    for index, clip in enumerate(clips):
        if index not in answers:
            answers[index] = (_find if clip.segments is None else _describe)(backend, clip, limits)
    return [answers[index] for index in range(len(clips))]


def check_duration(seconds: float) -> None:
    if not seconds > 0:
        raise DvcError(f"the duration must be a positive number of seconds, not {seconds}")
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        limits = f"{MIN_SECONDS:f} to {MAX_SECONDS:,.0f} seconds"
        raise DvcError(f"a duration of {seconds:g} s is beyond the limit of {limits}")


def _check(clip: Clip, limits: Mapping[str, Any]) -> None:
    shape, width = clip.features.shape, limits["feature_width"]
    if len(shape) != 2 or not shape[0]:
        raise DvcError(f"the features have shape {shape}, but must be [rows, {width}] with at least one row")
    if shape[1] != width:
        raise DvcError(f"the features are {shape[1]} wide, but the model was trained on a width of {width}")
    check_duration(clip.duration)
    if clip.segments is None and not limits.get("finds_events", True):
        raise DvcError("this model has no proposer and cannot find events; give it the spans (--events)")
    for start, end in () if clip.segments is None else clip.segments:
        if not (0 <= start < end < math.inf and start < clip.duration):
            raise DvcError(f"{start:g} to {end:g} s is not a span of a video of {clip.duration:g} s")


def _window_rows(clip: Clip, limits: Mapping[str, Any]) -> int:
    rows = len(clip.features)
    share = min((limits.get("window_seconds") or math.inf) / clip.duration, 1.0)
    return max(1, min(int(rows * share), limits.get("max_rows") or rows))


def _fits(clip: Clip, limits: Mapping[str, Any]) -> bool:
    few_segments = clip.segments is None or 0 < len(clip.segments) <= limits["max_events"]
    return few_segments and _window_rows(clip, limits) == len(clip.features)


def _cut(clip: Clip, first: int, stop: int) -> _Window:
    step = clip.duration / len(clip.features)
    return _Window(Clip(clip.features[first:stop], (stop - first) * step), first * step)


def _ask(backend: Backend, windows: Sequence[_Window]) -> list[list[Event]]:
    clips = [window.clip for window in windows]
    calls = range(0, len(clips), WINDOWS_PER_CALL)
    return [events for first in calls for events in backend.caption(clips[first : first + WINDOWS_PER_CALL])]


def _find(backend: Backend, clip: Clip, limits: Mapping[str, Any]) -> list[Event]:
    rows, size = len(clip.features), _window_rows(clip, limits)
    count = 1 + math.ceil((rows - size) / max(1, int(size * (1 - OVERLAP))))
    firsts = np.linspace(0, rows - size, count).round().astype(int).tolist()
    windows = [_cut(clip, first, first + size) for first in firsts]
    done: list[Event] = []
    previous: list[Event] = []
    seen_until = 0.0
    for window, events in zip(windows, _ask(backend, windows), strict=True):
        end = min(window.end, clip.duration)
        moved = [
            dataclasses.replace(e, start=window.start + e.start, end=min(window.start + e.end, end))
            for e in events
        ]
        earlier, previous = _reconcile(previous, moved, border=(window.start + seen_until) / 2)
        done += earlier
        seen_until = end
    return sorted(done + previous, key=lambda event: (event.start, event.end))


def _shared(first: Event, second: Event) -> float:
    return min(first.end, second.end) - max(first.start, second.start)


def _reconcile(earlier: list[Event], later: list[Event], border: float) -> tuple[list[Event], list[Event]]:
    """Settle what two neighbouring windows both saw.

    Events that meet and say the same become one. An event centred on the other window's side of `border`
    gives way if that window reports the same stretch; otherwise it stays, so nothing goes uncaptioned.
    """
    later, left = list(later), []
    for event in earlier:
        for index, other in enumerate(later):
            if other.sentence == event.sentence and _shared(event, other) >= 0:
                best = max(event, other, key=lambda e: e.score)
                start, end = min(event.start, other.start), max(event.end, other.end)
                later[index] = dataclasses.replace(best, start=start, end=end)
                break
        else:
            left.append(event)

    def is_early(event: Event) -> bool:
        return event.start + event.end < 2 * border

    def covered(event: Event, others: list[Event]) -> bool:
        rivals = (other for other in others if is_early(other) == is_early(event))
        return any(2 * _shared(event, other) > event.end - event.start for other in rivals)

    return (
        [event for event in left if is_early(event) or not covered(event, later)],
        [event for event in later if not is_early(event) or not covered(event, left)],
    )


def _describe(backend: Backend, clip: Clip, limits: Mapping[str, Any]) -> list[Event]:
    """Caption given segments in runs of neighbours, each run with a window's worth of context around it."""
    segments = np.asarray(clip.segments, np.float64).reshape(-1, 2)
    rows, size = len(clip.features), _window_rows(clip, limits)
    places = segments * rows / clip.duration
    firsts = np.minimum(np.floor(places[:, 0]), rows - 1).astype(int)
    stops = np.clip(np.ceil(places[:, 1]), firsts + 1, rows).astype(int)

    groups: list[list[int]] = []
    for index in np.lexsort((segments[:, 1], segments[:, 0])).tolist():
        group = [*groups[-1], index] if groups else []
        if 0 < len(group) <= limits["max_events"] and stops[group].max() - firsts[group[0]] <= size:
            groups[-1] = group
        else:
            groups.append([index])

    windows = []
    for group in groups:
        needed = int(stops[group].max() - firsts[group[0]])
        length = max(size, needed)
        first = int(np.clip(firsts[group[0]] - (length - needed) // 2, 0, rows - length))
        part, start = _cut(clip, first, first + length)
        spans = np.clip(segments[group] - start, 0, part.duration).astype(np.float32)
        windows.append(
            _Window(Clip(_pool(part.features, limits.get("max_rows")), part.duration, spans), start)
        )

    answers = {}
    for group, events in zip(groups, _ask(backend, windows), strict=True):
        for index, event in zip(group, events, strict=True):
            start, end = segments[index].tolist()
            answers[index] = dataclasses.replace(event, start=start, end=end)
    return [answers[index] for index in range(len(segments))]


def _pool(features: np.ndarray, limit: int | None) -> np.ndarray:
    """Average neighbouring rows, for a single segment that spans more rows than the backend takes."""
    if not limit or len(features) <= limit:
        return features
    edges = np.arange(limit + 1) * len(features) // limit
    return (np.add.reduceat(features, edges[:-1]) / np.diff(edges)[:, None]).astype(np.float32)
