"""Reads every annotation format. Times and text stay as they were meant; `repair` is for training."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.clocks import on_the_videos_clock
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.label_folder import Source, choose_sources
from dvc_tf.formats.labels import LABEL_FORMATS, table
from dvc_tf.timeline import Timeline

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AnnotationFile:
    videos: dict[str, Timeline]
    layout: str  # Its name in LABEL_FORMATS, or "folder"
    sources: dict[str, Source] = field(repr=False)  # Where each video's labels stand


def known_layouts() -> str:
    summaries = [*(entry.SUMMARY for entry in LABEL_FORMATS.values()), "a folder of such files"]
    return "".join(f"\n  {summary}" for summary in summaries)


def layout_of(file: LabelFile) -> str:
    if storage.is_folder(file.path):
        return "folder"
    for name, entry in LABEL_FORMATS.items():
        if entry.fits(file):
            return name
    cause = "its JSON is in no known layout" if file.is_json else table.why_not(file)
    raise DvcError(f"{file.path}: {cause}. Labels can be:{known_layouts()}")


def read_file(file: LabelFile) -> AnnotationFile:
    layout = layout_of(file)
    try:
        if layout == "folder":
            sources = choose_sources(file, lambda inside: read_file(inside).videos)
        else:
            sources = {
                video: Source(file, video, on_the_videos_clock(file, video, found))
                for video, found in LABEL_FORMATS[layout].read(file).items()
            }
    except ValueError as error:
        raise DvcError(f"{file.path}: {error}") from error
    return AnnotationFile({video: source.labels for video, source in sources.items()}, layout, sources)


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
    if blank and found.layout != "scenes":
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
) -> dict[str, Timeline]:
    """Read a file in any of `LABEL_FORMATS`, or a folder of them.

    Args:
        path: The file or folder.
        columns: A table's own names for some of video, start, end, sentence, score and duration.
        fps: The rate of times that are frames or timecodes.
        durations: Seconds by video id, for the end of a last chapter and for times on another clock.
    """
    return read_annotation_file(path, columns=columns, fps=fps, durations=durations).videos
