"""Reads a system's output: an ActivityNet submission, TimeChat's layout, or any annotation format."""

import os
from dataclasses import dataclass, field
from typing import Any

from dvc_tf import storage
from dvc_tf.formats import values
from dvc_tf.formats.annotations import layout_of, read_sources
from dvc_tf.formats.entries import parse, read_events
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.label_folder import Source
from dvc_tf.formats.labels.activitynet import Notes
from dvc_tf.formats.proposals import read_proposals, submitted, submitted_proposals
from dvc_tf.timeline import Event


@dataclass(frozen=True)
class Predictions:
    """`sets` has one entry, or N for a file that gives every event N sentences to be scored apart."""

    sets: list[dict[str, list[Event]]]
    has_sentences: bool = True
    trained_on: tuple[str, ...] = ()
    durations: dict[str, float] = field(default_factory=dict)


def _captions(videos: dict[str, Any]) -> dict[str, list[Event]]:
    found = {}
    for video, items in videos.items():
        with values.at(f"video {video[:200]}"):
            found[values.text(video, "id")] = list(read_events(items))
    return found


def _events(sources: dict[str, Source]) -> dict[str, list[Event]]:
    return {video: list(source.labels.events) for video, source in sources.items()}


def _deal(videos: dict[str, list[Event]], count: int) -> list[dict[str, list[Event]]]:
    """Split runs of `count` equal segments into as many sets."""
    for video, events in videos.items():
        spans = [(event.start, event.end) for event in events]
        if len(spans) % count or any(span != spans[i - i % count] for i, span in enumerate(spans)):
            raise ValueError(
                f'video {video[:200]}: "average_over" is {count}, '
                f"so each segment must be written {count} times in a row"
            )
    size = count if any(videos.values()) else 1
    return [{video: events[k::count] for video, events in videos.items()} for k in range(size)]


def _folder(sources: dict[str, Source]) -> Predictions:
    """With what each video's own file says of training and durations."""
    notes = {source.file.path: source.file.notes or {} for source in sources.values()}
    trained_on = {video for own in notes.values() for video in own.get("trained_on", ())}
    durations = {name: s.labels.duration for name, s in sources.items() if s.labels.duration is not None}
    return Predictions([_events(sources)], True, tuple(sorted(trained_on)), durations)


def _submission(file: LabelFile) -> Predictions:
    videos = submitted(file, '"timestamp": [START, END], "sentence": TEXT')
    notes = parse(Notes, file.json.get("dvc_tf", {}))
    items = [item for events in videos.values() if isinstance(events, list) for item in events]
    told = any(isinstance(item, dict) and ("sentence" in item or "caption" in item) for item in items)
    proposals = file.proposals or (bool(items) and not told)
    if proposals:
        found = submitted_proposals(videos)
    elif not items and any(isinstance(video, dict) for video in videos.values()):
        found = _events(read_sources(file))
    else:
        found = _captions(videos)
    durations = {video: time for video, time in notes.durations.items() if isinstance(time, int | float)}
    return Predictions(_deal(found, notes.average_over), not proposals, notes.trained_on, durations)


def read_predictions(path: storage.PathLike, proposals: bool = False, **hints: Any) -> Predictions:
    """Times and order stay as written. With `proposals`, or if no event has a sentence, read proposals."""
    file = LabelFile(os.fspath(path), proposals=proposals, **hints)
    layout = layout_of(file)
    if layout == "activitynet":
        with values.in_file(path):
            return _submission(file)
    if proposals:
        return Predictions([read_proposals(path, **hints)], has_sentences=False)
    sources = read_sources(file)
    return _folder(sources) if layout == "folder" else Predictions([_events(sources)])
