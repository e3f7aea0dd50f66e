"""Which reviewed file belongs to which labels, where several have one name but for their extension."""

import os
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.formats.label_file import REVIEWED, TABLES, LabelFile
from dvc_tf.formats.label_folder import reviewed_path
from dvc_tf.formats.labels import subtitles

_KINDS = (*TABLES, ".json", ".jsonl", ".txt", *subtitles.SUFFIXES, ".html")


def file_name(path: str) -> str:
    return os.path.basename(os.path.abspath(path))


def is_our_json(path: str) -> bool:
    return os.path.isfile(path) and LabelFile(path).notes is not None


def corrections_path(source: str, hints: dict[str, Any]) -> str:
    """NAME.reviewed.json, unless that belongs to a namesake: then NAME.EXTENSION.reviewed.json."""
    short, long = reviewed_path(source), source + REVIEWED
    if subset := source.partition(".json#")[2]:
        return f"{short.removesuffix(REVIEWED)}.{subset}{REVIEWED}"
    if os.path.isdir(source):
        return short
    return long if os.path.exists(long) or _owner(short, source, hints) != file_name(source) else short


def corrections_of(source: str, hints: dict[str, Any]) -> str | None:
    """The file beside local labels that holds their corrections, if there is one."""
    if ".json#" not in source and not any(map(os.path.isfile, (reviewed_path(source), source + REVIEWED))):
        return None
    path = corrections_path(source, hints)
    if not os.path.isfile(path) or is_our_json(source):
        return None
    return None if os.path.isdir(source) and noted_source(path) not in (None, file_name(source)) else path


def _owner(reviewed: str, source: str, hints: dict[str, Any]) -> str:
    """The name of the labels whose corrections are at `reviewed`, or will be: `source` or a namesake."""
    if os.path.isfile(reviewed) and (noted := noted_source(reviewed)):
        return noted
    candidates = [source, *_namesakes(source)]
    if len(candidates) == 1 or not is_our_json(reviewed):
        return file_name(min(candidates, key=_precedence))
    corrected = _marks(reviewed, {})  # Older files do not say, so their events must.
    return file_name(max(candidates, key=lambda labels: len(corrected & _marks(labels, hints))))


def _namesakes(source: str) -> list[str]:
    """The other labels beside a file that differ from it only in their extension, or are a folder."""

    def is_labels(path: str) -> bool:
        try:
            if os.path.isdir(path):
                return any(storage.suffix(name) in _KINDS for name in storage.visible_files(path))
            return storage.suffix(path) in _KINDS and not is_our_json(path)
        except DvcError:
            return False

    folder, stem = os.path.split(os.path.splitext(os.path.abspath(source))[0])
    names = os.listdir(folder) if os.path.isdir(folder) else []
    others = [
        name for name in names if stem in (name, os.path.splitext(name)[0]) and name != file_name(source)
    ]
    return [path for name in sorted(others) if is_labels(path := os.path.join(folder, name))]


def _precedence(labels: str) -> tuple[int, str]:
    """Who gets the short name while it is free, so that two reviews at once agree."""
    suffix = storage.suffix(labels)
    return -1 if os.path.isdir(labels) else (*_KINDS, suffix).index(suffix), file_name(labels)


def noted_source(reviewed: str) -> str | None:
    """The name of the labels that a reviewed file says it corrects, if they still lie beside it."""
    if (name := LabelFile(reviewed).corrects) is None:
        return None
    labels = os.path.join(os.path.dirname(os.path.abspath(reviewed)), name)
    return (
        name if os.path.exists(labels) and file_name(reviewed_path(labels)) == file_name(reviewed) else None
    )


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
