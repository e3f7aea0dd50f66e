"""Caption files read back whole: the events as labels, and all else that our own formats hold."""

import functools
import os
import re
from collections import UserDict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers import files, values
from dvc_tf.readers.annotations import read_annotation_file
from dvc_tf.readers.ids import match_ids
from dvc_tf.readers.label_file import LabelFile
from dvc_tf.readers.labels.subtitles import SUFFIXES as SUBTITLES
from dvc_tf.timeline import Event, Evidence, Statement
from dvc_tf.video.container import probe
from dvc_tf.video.sources import find_videos
from dvc_tf.writers.captions import CaptionedVideo, Captions

_PAGE_DATA = re.compile(r'<script id="captions" type="application/json">(.*)</script>')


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


def _document(path: str) -> dict[str, Any]:
    """The content of a submission, and nothing for any other file."""
    value = files.read_json(path) if files.suffix(path) == ".json" and storage.exists(path) else None
    if not isinstance(value, dict) or not isinstance(value.get("results"), dict):
        return {}
    return value if all(isinstance(events, list) for events in value["results"].values()) else {}


def _label_files(path: str) -> list[str]:
    """Of a folder, as everywhere, subtitles go before JSON."""
    if not files.is_folder(path):
        return [path]
    inside = [storage.join(path, name) for name in files.visible_files(path)]
    return [file for file in inside if files.suffix(file) in SUBTITLES] or inside


def own_drafts(path: str) -> list[str]:
    """The JSON files that dvc-tf wrote, if the captions at `path` are in such files alone."""
    documents = {file: "dvc_tf" in found for file in _label_files(path) if (found := _document(file))}
    return list(documents) if all(documents.values()) else []


def _evidence(item: dict[str, Any]) -> tuple[Evidence, ...]:
    parts = values.listed(item, "evidence")
    if not all(isinstance(part, dict) for part in parts):
        raise ValueError('"evidence" must list objects with "sentence" and "weight"')
    return tuple(Evidence(values.text(p.get("sentence")), values.number(p.get("weight"))) for p in parts)


def _speech(notes: dict[str, Any], name: str) -> tuple[Event, ...] | None:
    if not isinstance(speech := notes.get("speech", {}), dict):
        raise ValueError('"speech" must be an object')
    lines = values.listed(speech, name)
    if not all(isinstance(line, dict) for line in lines):
        raise ValueError('"speech" must list objects with "timestamp" and "text"')
    events = (Event(*values.span(s.get("timestamp")), values.text(s.get("text"), "speech")) for s in lines)
    return tuple(events) if name in speech else None


def _summary(holder: Any, key: str) -> tuple[Statement, ...] | None:
    if not isinstance(holder, dict):
        raise ValueError('"summaries" must be an object')
    if holder.get(key) is None:
        return None
    statements = []
    for item in values.listed(holder, key):
        if not isinstance(item, dict):
            raise ValueError('a summary must list objects with "text" and "timestamps"')
        text = values.text(item.get("text"), "statement")
        spans = tuple(map(values.span, values.listed(item, "timestamps")))
        statements.append(Statement(text, spans, item.get("outdated") is True))
    return tuple(statements)


def _shared(mappings: list[dict[str, Any]]) -> dict[str, Any]:
    first, *others = mappings or [{}]
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _labels(path: str, hints: dict[str, Any]) -> Captions:
    found = read_annotation_file(path, **hints).videos
    videos = {name: CaptionedVideo(v.events, v.duration, summary=v.summary) for name, v in found.items()}
    sources = _label_files(path)
    notes, headers = [], []
    for file in sources:
        if document := _document(file):
            notes.append(document.pop("dvc_tf", {}))
            for name, items in document.pop("results").items():
                with values.at(f"video {name[:200]}"):
                    pairs = zip(videos[name].events, items, strict=True)
                    events = tuple(replace(event, evidence=_evidence(item)) for event, item in pairs)
                    speech, summary = _speech(notes[-1], name), _summary(notes[-1].get("summaries", {}), name)
                    videos[name] = replace(videos[name], events=events, speech=speech, summary=summary)
            document.pop("labels", None)  # The events now carry it.
            headers.append(document)
    shared = _shared(notes)
    if trained_on := {values.text(v, "id") for own in notes for v in values.listed(own, "trained_on")}:
        shared["trained_on"] = sorted(trained_on)
    return Captions(videos, shared, _shared(headers), verbatim=files.suffix(sources[0]) in SUBTITLES)


def _page(file: LabelFile) -> Captions:
    if not (data := _PAGE_DATA.search(file.text)):
        raise ValueError("this page holds no captions as data; convert the JSON of the same video")
    view = files.parse_json(data[1], file.path)

    def events(track: str) -> tuple[Event, ...]:
        return tuple(replace(values.event(item), evidence=_evidence(item)) for item in view[track] or ())

    speech = None if view["speech"] is None else events("speech")
    summary = _summary(view, "summary")
    video = CaptionedVideo(events("found"), view["duration"], None, events("truth"), speech, summary)
    return Captions({view["name"]: video}, verbatim=True)


def read_captions(path: storage.PathLike, **hints: Any) -> Captions:
    """Any output format, any labels, or a folder of labels. `hints` are keywords of `read_annotations`."""
    file = LabelFile(os.fspath(path))
    try:
        if file.suffix == ".html":
            return _page(file)
        return _labels(file.path, hints)
    except ValueError as error:
        raise DvcError(f"{path}: {error}") from error
