"""Reads what predictions are scored against, and gives each video one name across files."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import files
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.ids import match_ids
from dvc_tf.records.folder import MANIFEST
from dvc_tf.records.reader import Records
from dvc_tf.timeline import Event

T = TypeVar("T")


def read_references(path: storage.PathLike, **hints: Any) -> dict[str, Sequence[Event]]:
    videos = read_annotations(path, **hints)
    if not any(found.events for found in videos.values()):
        raise DvcError(f"{path}: it holds no events; a split without labels cannot be scored")
    return {video: found.events for video, found in videos.items()}


def read_reference_sets(name: str, **hints: Any) -> list[dict[str, Sequence[Event]]]:
    """An annotation file's events, or for RECORDS#SPLIT those of each file that the split was made from."""
    folder, _, split = name.rpartition("#")
    if not (folder and storage.exists(storage.join(folder, MANIFEST))):
        return [read_references(name, **hints)]
    if not (found := Records(folder).split(split).references()):
        raise DvcError(f"{name}: it holds no events; a split without labels cannot be scored")
    return [dict(videos) for videos in found]


def read_paragraphs(path: storage.PathLike, **hints: Any) -> dict[str, Sequence[Event]]:
    """Read JSON with one text a video, which becomes one event without times, or any annotation file."""
    value = files.read_json(path) if storage.suffix(path) == ".json" else None
    if isinstance(value, dict) and value and all(isinstance(text, str) for text in value.values()):
        return {video: [Event(0, 0, text)] for video, text in value.items()}
    return read_references(path, **hints)


def renamed(videos: Mapping[str, T], known: Collection[str], without: Collection[str] = ()) -> dict[str, T]:
    """Call each video by the name that it has in `known`, if any, and leave out those in `without`."""
    matches = match_ids(videos, known)
    return {
        name: value for video, value in videos.items() if (name := matches.get(video, video)) not in without
    }
