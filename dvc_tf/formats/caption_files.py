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
from dvc_tf.formats import files, values
from dvc_tf.formats.annotations import read_annotation_file
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.label_folder import Source
from dvc_tf.media.container import probe
from dvc_tf.media.sources import find_videos
from dvc_tf.timeline import Event, Evidence, Statement, Timeline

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


def _document(file: LabelFile) -> dict[str, Any]:
    """The content of a submission, and nothing for any other file."""
    value = file.json if file.suffix == ".json" else None
    if not isinstance(value, dict) or not isinstance(value.get("results"), dict):
        return {}
    return value if all(isinstance(events, list) for events in value["results"].values()) else {}


def _preamble(holder: Any, key: str) -> str:
    if not isinstance(holder, dict) or not isinstance(preamble := holder.get(key, ""), str):
        raise ValueError("the header of a WebVTT file must be text")
    return preamble


def _video(source: Source, document: dict[str, Any]) -> Timeline:
    _, name, labels = source
    if not document:
        return Timeline(labels.events, labels.duration, summary=labels.summary, preamble=labels.preamble)
    notes = document.get("dvc_tf", {})
    pairs = zip(labels.events, document["results"][name], strict=True)
    with values.at(f"video {name[:200]}"):
        return Timeline(
            tuple(replace(event, evidence=_evidence(item)) for event, item in pairs),
            labels.duration,
            speech=_speech(notes, name),
            summary=_summary(notes.get("summaries", {}), name),
            preamble=_preamble(notes.get("preambles", {}), name),
            corrected=source.edited,
        )


def read_sources(path: str, **hints: Any) -> dict[str, Source]:
    """Each video of a file or a folder of labels, and where it stands."""
    return read_annotation_file(path, line_breaks=True, **hints).sources


def captions_of(sources: Mapping[str, Source]) -> Captions:
    """The notes and top-level keys are those on which the files agree."""
    read = {source.file.path: source.file for source in sources.values()}
    documents = {path: _document(file) for path, file in read.items()}
    videos = {name: _video(source, documents[source.file.path]) for name, source in sources.items()}
    notes = [document.get("dvc_tf", {}) for document in documents.values() if document]
    taken = ("dvc_tf", "results", "labels")  # The events now carry the last.
    headers = [
        {k: v for k, v in document.items() if k not in taken} for document in documents.values() if document
    ]
    shared = _shared(notes)
    if trained_on := {values.text(v, "id") for own in notes for v in values.listed(own, "trained_on")}:
        shared["trained_on"] = sorted(trained_on)
    return Captions(videos, shared, _shared(headers))


def _page(file: LabelFile) -> Captions:
    if not (data := _PAGE_DATA.search(file.text)):
        raise ValueError("this page holds no captions as data; convert the JSON of the same video")
    view = files.parse_json(data[1], file.path)

    def events(track: str) -> tuple[Event, ...]:
        return tuple(replace(values.event(item), evidence=_evidence(item)) for item in view[track] or ())

    speech = None if view["speech"] is None else events("speech")
    summary, preamble = _summary(view, "summary"), _preamble(view, "preamble")
    video = Timeline(events("found"), view["duration"], None, events("truth"), speech, summary, preamble)
    return Captions({view["name"]: video})


def read_captions(path: storage.PathLike, **hints: Any) -> Captions:
    """Any output format, any labels, or a folder of labels. `hints` are keywords of `read_annotations`."""
    file = LabelFile(os.fspath(path))
    try:
        if file.suffix == ".html":
            return _page(file)
        return captions_of(read_sources(file.path, **hints))
    except ValueError as error:
        raise DvcError(f"{path}: {error}") from error
