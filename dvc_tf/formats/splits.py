"""From annotation files to splits: merging several files, and holding videos out."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, cast

from dvc_tf import storage
from dvc_tf.formats.annotations import layout_of, open_labels, read_sources
from dvc_tf.formats.ids import match_ids
from dvc_tf.timeline import Event, Timeline


@dataclass(frozen=True)
class TrueEvent(Event):
    """An event with the sentences that it has besides its first."""

    others: tuple[str, ...] = ()


@dataclass(frozen=True)
class AnnotatedSplit:
    videos: dict[str, Timeline]
    references: list[dict[str, list[Event]]]  # Each labelled file's events, as written
    held_out_from: str | None = None

    def true_events(self, video: str) -> tuple[TrueEvent, ...]:
        return cast(tuple[TrueEvent, ...], self.videos[video].events)

    def only(self, ids: Collection[str], held_out_from: str | None = None) -> "AnnotatedSplit":
        references = [{v: file[v] for v in match_ids(file, ids)} for file in self.references]
        videos = {video: found for video, found in self.videos.items() if video in ids}
        return AnnotatedSplit(videos, [file for file in references if file], held_out_from)


def _span(event: Event) -> tuple[float, float]:
    return round(event.start, 3), round(event.end, 3)


def _repeats_events(layout: str, videos: dict[str, Timeline]) -> bool:
    """Whether equal spans are one event. In the public JSON sets a few are not: they happen at once.

    So in that layout they are one only if the file has, on average, two sentences or more for each span.
    """
    spans = [(video, _span(event)) for video, found in videos.items() for event in found.events]
    return layout != "activitynet" or 2 * len(set(spans)) <= len(spans)


def _joined(first: Event, *others: Event) -> TrueEvent:
    """It is a model's if any of its sentences is, and checked if all are."""
    authors = {event.labelled_by for event in (first, *others)} - {None}
    return TrueEvent(
        first.start,
        first.end,
        first.sentence,
        labelled_by="model" if "model" in authors else next(iter(authors), None),
        checked=all(event.checked for event in (first, *others)),
        others=tuple(event.sentence for event in others if event.sentence.strip()),
    )


def read_split(name: str, paths: Sequence[storage.PathLike], **hints: Any) -> AnnotatedSplit:
    """The first file that has events for a video gives its true events. Every file is a reference.

    Later sentences for the same span, in that file or another, join the event.
    """
    durations: dict[str, float | None] = {}
    events: dict[str, list[list[Event]]] = defaultdict(list)
    references = []
    for path in paths:
        file = open_labels(path, split=name, **hints)
        videos = {video: source.labels for video, source in read_sources(file).items()}
        known, repeats = match_ids(videos, durations), _repeats_events(layout_of(file), videos)
        for video, annotation in videos.items():
            key = known.get(video, video)
            if durations.get(key) is None:
                durations[key] = annotation.duration
            by_span = {_span(group[0]): group for group in reversed(events[key])}
            is_first = not by_span
            for event in annotation.events:
                if _span(event) in by_span and (repeats or not is_first):
                    by_span[_span(event)].append(event)
                elif is_first:
                    by_span[_span(event)] = [event]
                    events[key].append(by_span[_span(event)])
        if any(annotation.events for annotation in videos.values()):
            references.append({video: list(annotation.events) for video, annotation in videos.items()})
    joined = {
        v: Timeline(tuple(_joined(*same) for same in events[v]), seconds) for v, seconds in durations.items()
    }
    return AnnotatedSplit(joined, references)


def held_out_ids(ids: Collection[str], share: float) -> set[str]:
    """`share` of two or more ids: at least one, never all. The choice depends on the ids alone."""
    ranked = sorted(ids, key=lambda video: hashlib.sha256(video.encode()).digest())
    return set(ranked[: min(max(round(share * len(ids)), 1), len(ids) - 1)])
