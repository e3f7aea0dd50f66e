"""Which file takes each video's corrections. Our own JSON is changed in place, and other labels never."""

import functools
import logging
import os
from dataclasses import replace
from typing import Any

from dvc_tf import storage
from dvc_tf.editor.draft import Draft
from dvc_tf.errors import DvcError
from dvc_tf.formats import places
from dvc_tf.formats.annotations import read_sources
from dvc_tf.formats.caption_files import captions_of, read_captions
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.label_file import REVIEWED, TABLES, LabelFile
from dvc_tf.formats.label_folder import reviewed_path
from dvc_tf.formats.labels import subtitles
from dvc_tf.formats.outputs import render

logger = logging.getLogger("dvc_tf.review")

_CORRECTS = "corrects"
"""The note in which a reviewed file names the labels that it was made from."""
_KINDS = (*TABLES, ".json", ".jsonl", ".txt", *subtitles.SUFFIXES, ".html")


def drafts(source: str, hints: dict[str, Any]) -> dict[str, tuple[str, Draft]]:
    """Each video's name in its draft, and that draft. Labels that are not our JSON share one beside them."""
    if _is_our_json(source):
        draft = _in_place(source)
        return {name: (name, draft) for name in draft.captions.videos}
    path = _corrections_path(source, hints)
    if os.path.exists(path):
        if not _is_our_json(path):
            raise DvcError(f"{path}: the corrections would go here, but dvc-tf did not write it; rename it")
        logger.warning("Going on with %s. To start again from %s, remove it.", path, source)
    sources = read_sources(LabelFile(source, whole=True, **hints)) if os.path.isdir(source) else {}
    own = {video: s for video, s in sources.items() if s.file.notes is not None and s.file.path != path}

    def read() -> Captions:
        if os.path.exists(path) and (other := _noted_source(path)) not in (None, _name(source)):
            raise DvcError(f"{path}: it corrects {other}, not {source}; rename it to {other}{REVIEWED}")
        if not sources:
            return read_captions(path) if os.path.exists(path) else read_captions(source, **hints)
        # A folder is read together with its corrections.
        now = read_sources(LabelFile(source, whole=True, **hints))
        return captions_of({video: found for video, found in now.items() if video not in own})

    def read_first(_: Captions) -> Captions:
        return captions_of(sources) if sources else read_captions(source, **hints)

    def write(captions: Captions) -> Captions:
        return _save(path, False, replace(captions, notes={**captions.notes, _CORRECTS: _name(source)}))

    draft_of = functools.cache(_in_place)
    owners = {video: (found.name, draft_of(found.file.path)) for video, found in own.items()}
    if not own or len(own) < len(sources):
        rest = Draft(source, path, read, read_first, write)
        owners |= {name: (name, rest) for name in rest.captions.videos}
    return {video: owners[video] for video in sources or owners}


def _name(path: str) -> str:
    return os.path.basename(os.path.abspath(path))


def _is_our_json(path: str) -> bool:
    return os.path.isfile(path) and LabelFile(path).notes is not None


def _corrections_path(source: str, hints: dict[str, Any]) -> str:
    """NAME.reviewed.json, unless that belongs to a namesake: then NAME.EXTENSION.reviewed.json."""
    short, long = reviewed_path(source), source + REVIEWED
    if subset := source.partition(".json#")[2]:
        return f"{short.removesuffix(REVIEWED)}.{subset}{REVIEWED}"
    if os.path.isdir(source):
        return short
    return long if os.path.exists(long) or _owner(short, source, hints) != _name(source) else short


def _owner(reviewed: str, source: str, hints: dict[str, Any]) -> str:
    """The name of the labels whose corrections are at `reviewed`, or will be: `source` or a namesake."""
    candidates = [source, *_namesakes(source)]
    if not _is_our_json(reviewed):
        return _name(min(candidates, key=_precedence))
    if (noted := _noted_source(reviewed)) or len(candidates) == 1:
        return noted or _name(source)
    corrected = _marks(reviewed, {})  # Older files do not say, so their events must.
    return _name(max(candidates, key=lambda labels: len(corrected & _marks(labels, hints))))


def _namesakes(source: str) -> list[str]:
    """The other labels beside a file that differ from it only in their extension, or are a folder."""

    def is_labels(path: str) -> bool:
        try:
            if os.path.isdir(path):
                return any(storage.suffix(name) in _KINDS for name in storage.visible_files(path))
            return storage.suffix(path) in _KINDS and not _is_our_json(path)
        except DvcError:
            return False

    folder, stem = os.path.split(os.path.splitext(os.path.abspath(source))[0])
    names = os.listdir(folder) if os.path.isdir(folder) else []
    others = [name for name in names if stem in (name, os.path.splitext(name)[0]) and name != _name(source)]
    return [path for name in sorted(others) if is_labels(path := os.path.join(folder, name))]


def _precedence(labels: str) -> tuple[int, str]:
    """Who gets the short name while it is free, so that two reviews at once agree."""
    suffix = storage.suffix(labels)
    return -1 if os.path.isdir(labels) else (*_KINDS, suffix).index(suffix), _name(labels)


def _noted_source(reviewed: str) -> str | None:
    """The name of the labels that a reviewed file says it corrects, if they still lie beside it."""
    notes = LabelFile(reviewed).notes
    if not isinstance(notes, dict) or not isinstance(name := notes.get(_CORRECTS), str):
        return None
    labels = os.path.join(os.path.dirname(os.path.abspath(reviewed)), name)
    return name if os.path.exists(labels) and _name(reviewed_path(labels)) == _name(reviewed) else None


def _marks(labels: str, hints: dict[str, Any]) -> set[tuple[object, ...]]:
    """What corrections mostly leave as it was: the videos, and their times, sentences and styling."""
    try:
        videos = read_captions(labels, **hints).videos
    except DvcError:
        return set()
    marks: set[tuple[object, ...]] = {(name,) for name in videos}
    for name, video in videos.items():
        marks |= {(name, mark) for e in video.events for mark in (e.start, e.end, e.sentence, e.cue) if mark}
    return marks


def _backup(path: str, captions: Captions) -> str | None:
    """The file names its first version, so a new draft under an old name gets a backup of its own."""
    real = os.fspath(places.followed(path))
    backup = real.removesuffix(os.path.basename(real)) + str(captions.notes.get("original"))
    return backup if backup.startswith(f"{real}.orig") and os.path.exists(backup) else None


def _in_place(path: str) -> Draft:
    def read_first(captions: Captions) -> Captions:
        backup = _backup(path, captions)
        return read_captions(backup) if backup else captions

    read, write = functools.partial(read_captions, path), functools.partial(_save, path, True)
    return Draft(path, path, read, read_first, write)


def _save(path: str, in_place: bool, captions: Captions) -> Captions:
    real = os.fspath(places.followed(path))
    if in_place and not _backup(path, captions):
        original = os.path.basename(storage.back_up(real, ".orig"))
        captions = replace(captions, notes={**captions.notes, "original": original})
    elif not storage.is_ours(real, by_person=True):  # Another program may have added what we do not read.
        storage.back_up(real)
    places.write_output(path, render(captions, "json"), by_person=True)
    return captions
