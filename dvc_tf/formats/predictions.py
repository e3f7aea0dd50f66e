"""Reads a system's output: an ActivityNet submission, TimeChat's layout, or any annotation format."""

import os
import reprlib
from dataclasses import dataclass, field
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import values
from dvc_tf.formats.annotations import layout_of, read_annotation_file, read_annotations
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.proposals import read_proposals
from dvc_tf.timeline import Event


@dataclass(frozen=True)
class Predictions:
    """`sets` has one entry, or N for a file that gives every event N sentences to be scored apart."""

    sets: list[dict[str, list[Event]]]
    has_sentences: bool = True
    trained_on: tuple[str, ...] = ()
    durations: dict[str, float] = field(default_factory=dict)


def _captions(videos: dict[str, Any], path: storage.PathLike) -> dict[str, list[Event]]:
    found = {}
    for video, items in videos.items():
        try:
            if not isinstance(items, list):
                raise ValueError(f"expected a list of events, not {reprlib.repr(items)}")
            found[values.text(video, "id")] = [values.event(item) for item in items]
        except ValueError as error:
            raise DvcError(f"{path}: video {video[:200]}: {error}") from error
    return found


def _annotated(path: storage.PathLike, hints: dict[str, Any]) -> dict[str, list[Event]]:
    return {video: list(found.events) for video, found in read_annotations(path, **hints).items()}


def _notes(value: dict[str, Any], path: storage.PathLike) -> tuple[tuple[str, ...], int, dict[str, float]]:
    """Take out what dvc-tf adds to a submission: the training videos, the sentences an event, durations."""
    notes = value.pop("dvc_tf", {})
    if not isinstance(notes, dict):
        raise DvcError(f'{path}: "dvc_tf" must be an object')
    trained_on, count = notes.get("trained_on", []), notes.get("average_over", 1)
    if not isinstance(trained_on, list) or not all(isinstance(video, str) for video in trained_on):
        raise DvcError(f'{path}: "trained_on" must be a list of video ids, not {reprlib.repr(trained_on)}')
    if type(count) is not int or count < 1:
        raise DvcError(f'{path}: "average_over" must be a whole number above 0, not {reprlib.repr(count)}')
    stated = notes["durations"].items() if isinstance(notes.get("durations"), dict) else ()
    return tuple(trained_on), count, {v: seconds for v, seconds in stated if isinstance(seconds, int | float)}


def _deal(videos: dict[str, list[Event]], count: int, path: storage.PathLike) -> list[dict[str, list[Event]]]:
    """Split runs of `count` equal segments into as many sets."""
    for video, events in videos.items():
        spans = [(event.start, event.end) for event in events]
        if len(spans) % count or any(span != spans[i - i % count] for i, span in enumerate(spans)):
            raise DvcError(
                f'{path}: video {video[:200]}: "average_over" is {count}, '
                f"so each segment must be written {count} times in a row"
            )
    size = count if any(videos.values()) else 1
    return [{video: events[k::count] for video, events in videos.items()} for k in range(size)]


def _folder(path: storage.PathLike, hints: dict[str, Any]) -> Predictions:
    """With what each video's own file says of training and durations."""
    found = read_annotation_file(path, **hints)
    notes = {source.file.path: source.notes or {} for source in found.sources.values()}
    trained_on = {video for file, own in notes.items() for video in _notes({"dvc_tf": own}, file)[0]}
    durations = {name: video.duration for name, video in found.videos.items() if video.duration is not None}
    events = {name: list(video.events) for name, video in found.videos.items()}
    return Predictions([events], True, tuple(sorted(trained_on)), durations)


def read_predictions(path: storage.PathLike, proposals: bool = False, **hints: Any) -> Predictions:
    """Times and order stay as written. With `proposals`, or if no event has a sentence, read proposals."""
    file = LabelFile(os.fspath(path), proposals=proposals, **hints)
    layout = layout_of(file)
    if layout == "folder" and not proposals:
        return _folder(path, hints)
    if layout != "activitynet":
        return Predictions(
            [read_proposals(path, **hints) if proposals else _annotated(path, hints)], not proposals
        )
    value = file.json
    if not isinstance(value, dict) or not isinstance(videos := value.get("results", value), dict):
        raise DvcError(
            f'{path}: expected {{"results": {{VIDEO: [{{"timestamp": [START, END], "sentence": TEXT}}]}}}}'
        )
    trained_on, count, durations = _notes(value, path)
    items = [item for events in videos.values() if isinstance(events, list) for item in events]
    proposals |= bool(items) and not any(
        isinstance(item, dict) and ("sentence" in item or "caption" in item) for item in items
    )
    if proposals:
        found = read_proposals(path)
    elif not items and any(isinstance(video, dict) for video in videos.values()):
        found = _annotated(path, hints)
    else:
        found = _captions(videos, path)
    return Predictions(_deal(found, count, path), not proposals, trained_on, durations)
