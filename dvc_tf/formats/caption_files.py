"""Caption files read back whole: the events as labels, and all else that our own formats hold."""

import functools
from collections import UserDict
from collections.abc import Mapping
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import open_labels, read_sources
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.label_folder import Source
from dvc_tf.formats.pages.page import read_page
from dvc_tf.media.container import probe
from dvc_tf.media.sources import find_videos


class VideoFiles(UserDict[str, Any]):
    """The videos of `--videos`, as a mapping from id to duration. A video is measured only when asked for."""

    def __init__(self, given: storage.Paths | None) -> None:
        self.data = find_videos(storage.as_paths(given)) if given else {}
        self._probe = functools.cache(probe)

    @classmethod
    def named(cls, paths: Mapping[str, str]) -> "VideoFiles":
        """Of videos that already have their ids."""
        found = cls(None)
        found.data = dict(paths)
        return found

    def __getitem__(self, video: str) -> float:
        return self.of(self.data[video])

    def of(self, path: str) -> float:
        return self._probe(path).duration

    def paths(self, names: Mapping[str, object]) -> dict[str, str]:
        """The file of each of `names` that has one."""
        found = {name: self.data[video] for name, video in match_ids(names, self.data).items()}
        if self.data and not found:
            raise DvcError(
                f"no video's name fits: the captions are for {next(iter(names))!r}, "
                f"and --videos has {next(iter(self.data))!r}"
            )
        return found


def _shared(mappings: list[dict[str, Any]]) -> dict[str, Any]:
    first, *others = mappings or [{}]
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _document(file: LabelFile) -> dict[str, Any]:
    """The content of a submission, and nothing for any other file."""
    value = file.json if file.suffix == ".json" else None
    if not isinstance(value, dict) or not isinstance(value.get("results"), dict):
        return {}
    return value if all(isinstance(events, list) for events in value["results"].values()) else {}


def captions_of(sources: Mapping[str, Source]) -> Captions:
    """The notes and top-level keys are those on which the files agree."""
    read = {source.file.path: source.file for source in sources.values()}
    documents = [document for file in read.values() if (document := _document(file))]
    notes = [document.get("dvc_tf", {}) for document in documents]
    shared = _shared(notes)
    if trained_on := {video for own in notes for video in own.get("trained_on", ())}:
        shared["trained_on"] = sorted(trained_on)
    taken = ("dvc_tf", "results", "labels")  # The events now carry the last.
    headers = [{k: v for k, v in document.items() if k not in taken} for document in documents]
    return Captions({name: source.labels for name, source in sources.items()}, shared, _shared(headers))


def read_captions(path: storage.PathLike, **hints: Any) -> Captions:
    """Any output format, any labels, or a folder of labels. `hints` are keywords of `read_annotations`."""
    if storage.suffix(path) == ".html":
        return read_page(path)
    return captions_of(read_sources(open_labels(path, whole=True, **hints)))
