"""Reads every annotation format. Times and text stay as written; `repair` prepares them for training."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers import files
from dvc_tf.readers.ids import video_names
from dvc_tf.readers.label_file import LabelFile
from dvc_tf.readers.labels import LABEL_FORMATS, subtitles, table
from dvc_tf.timeline import Annotation

# A folder's labels are its files of the first of these kinds that it holds.
_FOLDER_KINDS = (subtitles.SUFFIXES, (".json",), (".csv", ".tsv", ".xlsx"), (".txt",))
logger = logging.getLogger("dvc_tf.readers")


@dataclass(frozen=True)
class AnnotationFile:
    videos: dict[str, Annotation]
    layout: str  # Its name in LABEL_FORMATS, or "folder"


def known_layouts() -> str:
    summaries = [*(entry.SUMMARY for entry in LABEL_FORMATS.values()), "a folder of such files"]
    return "".join(f"\n  {summary}" for summary in summaries)


def layout_of(file: LabelFile) -> str:
    if files.is_folder(file.path):
        return "folder"
    for name, entry in LABEL_FORMATS.items():
        if entry.fits(file):
            return name
    cause = "its JSON is in no known layout" if file.is_json else table.why_not(file)
    raise DvcError(f"{file.path}: {cause}. Labels can be:{known_layouts()}")


def _read_folder(folder: LabelFile) -> dict[str, Annotation]:
    visible = files.visible_files(folder.path)
    names = next(
        filter(None, ([n for n in visible if files.suffix(n) in kind] for kind in _FOLDER_KINDS)), []
    )
    if not names:
        raise ValueError(f"the folder holds no file of labels ({' '.join(sum(_FOLDER_KINDS, ()))})")
    inside = [
        replace(folder, path=storage.join(folder.path, n), video=v) for n, v in video_names(names).items()
    ]
    drafts = [f for f in inside if f.suffix == ".json" and isinstance(f.json, dict) and "results" in f.json]
    if 0 < len(drafts) < len(inside):
        other = next(file.path for file in inside if file not in drafts)
        logger.warning(
            "%s: left out %d files that hold no captions, such as %s",
            folder.path,
            len(inside) - len(drafts),
            other,
        )
    videos: dict[str, Annotation] = {}
    sources: dict[str, str] = {}
    for file in drafts or inside:
        for video, found in read_file(file).videos.items():
            if sources.setdefault(video, file.path) != file.path:
                raise ValueError(f"video {video}: both {sources[video]} and {file.path} caption it; keep one")
            videos[video] = found
    return videos


def read_file(file: LabelFile) -> AnnotationFile:
    layout = layout_of(file)
    try:
        return AnnotationFile(
            _read_folder(file) if layout == "folder" else LABEL_FORMATS[layout].read(file), layout
        )
    except ValueError as error:
        raise DvcError(f"{file.path}: {error}") from error


def read_annotation_file(path: storage.PathLike, split: str | None = None, **hints: Any) -> AnnotationFile:
    """Of a file with subsets, such as YouCook2's, `FILE#subset` or else the name of `split` picks one.

    `hints` are the keywords of `read_annotations`.
    """
    name, subset = os.fspath(path), None
    if ".json#" in name.lower() and not storage.exists(name):
        name, _, subset = name.rpartition("#")
    found = read_file(LabelFile(name, subset=subset, split=split, **hints))
    if not found.videos:
        raise DvcError(f"{path}: it names no video")
    blank = [video for video, entry in found.videos.items() for e in entry.events if not e.sentence.strip()]
    if blank:
        logger.warning(
            "%s: %d events have an empty caption, the first in video %s", path, len(blank), blank[0]
        )
    return found


def read_annotations(
    path: storage.PathLike,
    *,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
    durations: Mapping[str, float] | None = None,
) -> dict[str, Annotation]:
    """Read a file in any of `LABEL_FORMATS`, or a folder of them.

    Args:
        path: The file or folder.
        columns: A table's own names for some of video, start, end, sentence, score and duration.
        fps: The rate of times that are frames or timecodes.
        durations: Seconds by video id, for the end of a last chapter.
    """
    return read_annotation_file(path, columns=columns, fps=fps, durations=durations).videos
