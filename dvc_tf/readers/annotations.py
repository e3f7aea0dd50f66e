"""Reads every annotation format. Times and text stay as written; `repair` prepares them for training."""

import logging
import os
import reprlib
from dataclasses import dataclass
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers import files, subtitles, values
from dvc_tf.readers.ids import short_names
from dvc_tf.readers.tables import DELIMITERS, parse_table
from dvc_tf.timeline import Annotation, Event

MODEL_LABELLED = "model-labelled"
_SUBSETS = {"train": "training", "val": "validation", "test": "testing"}
logger = logging.getLogger("dvc_tf.readers")


@dataclass(frozen=True)
class AnnotationFile:
    videos: dict[str, Annotation]
    labels: str | None = None  # MODEL_LABELLED where the file says that a model wrote it


def _list(video: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(items := video.get(key, []), list):
        raise ValueError(f'"{key}" must be a list, not {reprlib.repr(items)}')
    return items


def _annotation(video: Any, duration: Any) -> Annotation:
    if isinstance(video, list):
        events = [values.event(item) for item in video]
    elif not isinstance(video, dict):
        raise ValueError(f'expected "duration", "timestamps" and "sentences", not {reprlib.repr(video)}')
    elif video and not video.keys() & {"duration", "timestamps", "sentences", "annotations", "subset"}:
        raise ValueError(
            f'expected "duration", "timestamps" and "sentences", not {reprlib.repr(list(video))}'
        )
    else:
        duration = video.get("duration")
        spans, sentences = _list(video, "timestamps"), _list(video, "sentences")
        if len(spans) != len(sentences):
            raise ValueError(f'it has {len(spans)} "timestamps" but {len(sentences)} "sentences"')
        events = [Event(*values.span(t), values.text(s)) for t, s in zip(spans, sentences, strict=True)]
        events = events or [values.event(item) for item in _list(video, "annotations")]
    return Annotation(None if duration is None else values.seconds(duration), tuple(events))


def _subset(path: str, videos: dict[str, Any], asked: str | None, split: str | None) -> dict[str, Any]:
    subset_of = {
        name: str(v["subset"]) for name, v in videos.items() if isinstance(v, dict) and "subset" in v
    }
    present = sorted(set(subset_of.values()))
    if asked is None and len(present) < 2:
        return videos
    advice = (
        f"it has the subsets {', '.join(present)}; choose one, as in {path}#{present[-1]}" if present else ""
    )
    if (wanted := asked or split) is None:
        logger.warning("%s: reading all videos, though %s", path, advice)
        return videos
    fitting = [subset for subset in present if _SUBSETS.get(subset, subset) == _SUBSETS.get(wanted, wanted)]
    if not fitting:
        raise DvcError(f"{path}: no subset is named {wanted!r}; {advice or 'it has none'}")
    return {name: video for name, video in videos.items() if subset_of.get(name) in fitting}


def _from_json(value: Any, path: str, subset: str | None, split: str | None) -> AnnotationFile:
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        value = {name: {} for name in value}
    if not isinstance(value, dict):
        raise DvcError(f"{path}: expected an object with an entry a video, or a list of video ids")
    extra = value.pop("dvc_tf", {})
    if not isinstance(extra, dict) or not isinstance(durations := extra.get("durations", {}), dict):
        raise DvcError(f'{path}: "dvc_tf" and its "durations" must be objects')
    for wrapper in ("database", "results"):
        if isinstance(value.get(wrapper), dict) and "timestamps" not in value[wrapper]:
            value = value[wrapper]
            break
    videos = {}
    for name, video in _subset(path, value, subset, split).items():
        try:
            videos[values.text(name, "id")] = _annotation(video, durations.get(name))
        except ValueError as error:
            raise DvcError(f"{path}: video {name[:200]}: {error}") from error
    marked = str(extra.get("labels")).strip().lower() == MODEL_LABELLED
    return AnnotationFile(videos, MODEL_LABELLED if marked else None)


def _read(path: str, subset: str | None, split: str | None) -> AnnotationFile:
    kind = files.suffix(path)
    if kind in (".xlsx", ".xls", ".ods", ".numbers"):
        raise DvcError(f"{path}: cannot read a workbook; save its sheet as CSV (UTF-8)")
    if kind in subtitles.SUFFIXES or files.is_folder(path):
        return AnnotationFile(subtitles.read_subtitles(path))
    text = files.read_text(path)
    if kind == ".json" or (kind not in (".csv", ".tsv") and text.lstrip().startswith(("{", "["))):
        return _from_json(files.parse_json(text, path), path, subset, split)
    if kind == ".txt" and not any(delimiter in text for delimiter in DELIMITERS):
        ids = short_names(line.strip() for line in text.split("\n") if line.strip())
        return AnnotationFile({video: Annotation(None, ()) for video in ids.values()})
    return AnnotationFile(parse_table(text, path))


def read_annotation_file(path: storage.PathLike, split: str | None = None) -> AnnotationFile:
    """The videos of a file, and who labelled them.

    Of a file with subsets, such as YouCook2's, `FILE#subset` or else the name of `split` picks one.
    """
    name, subset = os.fspath(path), None
    if ".json#" in name.lower() and not storage.exists(name):
        name, _, subset = name.rpartition("#")
    found = _read(name, subset, split)
    if not found.videos:
        raise DvcError(f"{path}: it names no video")
    blank = [video for video, entry in found.videos.items() for e in entry.events if not e.sentence.strip()]
    if blank:
        logger.warning(
            "%s: %d events have an empty caption, the first in video %s", path, len(blank), blank[0]
        )
    return found


def read_annotations(path: storage.PathLike) -> dict[str, Annotation]:
    """Read ActivityNet, YouCook2 or submission JSON, a CSV or TSV table, subtitles, or a list of ids."""
    return read_annotation_file(path).videos
