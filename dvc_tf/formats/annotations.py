"""Reads every annotation format. Times and text stay as they were meant; `repair` is for training."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import values
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.label_folder import Source, choose_sources
from dvc_tf.formats.labels import LABEL_FORMATS, fitting_layout, table
from dvc_tf.formats.repair import LATE_SECONDS
from dvc_tf.timeline import Timeline

HOUR = 3600
logger = logging.getLogger(__name__)


def known_layouts() -> str:
    summaries = [*(entry.SUMMARY for entry in LABEL_FORMATS.values()), "a folder of such files"]
    return "".join(f"\n  {summary}" for summary in summaries)


def layout_of(file: LabelFile) -> str:
    """Its name in `LABEL_FORMATS`, or "folder"."""
    if storage.is_folder(file.path):
        return "folder"
    if layout := fitting_layout(file):
        return layout
    cause = "its JSON is in no known layout" if file.is_json else table.why_not(file)
    raise DvcError(f"{file.path}: {cause}. Labels can be:{known_layouts()}")


def _on_the_videos_clock(file: LabelFile, video: str, found: Timeline) -> Timeline:
    """Events beyond their video's end are moved, if a known cause explains it and then they all fit."""
    times = [time for event in found.events for time in (event.start, event.end)]
    if not times:
        return found
    zero = min(times) // HOUR * HOUR
    whole_minutes = not file.is_json and all(time % 60 == 0 for time in times) and ":00" in file.text
    if not (zero > 0 or whole_minutes) or (duration := file.duration_of(video)) is None:
        return found
    end = duration + LATE_SECONDS
    if max(event.start for event in found.events) <= end:
        return found
    if zero > 0 and max(times) - zero <= end:
        cause, scale = f"counted from {zero / HOUR:02.0f}:00:00, as on an editor's timeline", 1
    elif whole_minutes and max(times) / 60 <= end and min(time for time in times if time) > end:
        cause, zero, scale = "minutes and seconds that a spreadsheet took for hours and minutes", 0, 60
    else:
        return found
    message = "%s: video %s: its times lie beyond its %g s, so they are read as %s"
    logger.warning(message, file.path, video, duration, cause)
    events = (
        replace(e, start=round((e.start - zero) / scale, 6), end=round((e.end - zero) / scale, 6))
        for e in found.events
    )
    return replace(found, events=tuple(events))


def read_file(file: LabelFile) -> dict[str, Source]:
    layout = layout_of(file)
    with values.in_file(file.path):
        if layout == "folder":
            return choose_sources(file, read_file)
        return {
            video: Source(file, video, _on_the_videos_clock(file, video, found))
            for video, found in LABEL_FORMATS[layout].read(file).items()
        }


def open_labels(path: storage.PathLike, **hints: Any) -> LabelFile:
    """Of a file with subsets, such as YouCook2's, `FILE#subset` or else the hint `split` picks one."""
    name, subset = os.fspath(path), None
    if ".json#" in name.lower() and not storage.exists(name):
        name, _, subset = name.rpartition("#")
    return LabelFile(name, subset=subset, **hints)


def read_sources(file: LabelFile) -> dict[str, Source]:
    """Each video's labels, and where they stand. There is at least one video."""
    if not (sources := read_file(file)):
        raise DvcError(f"{file.path}: it names no video")
    blank = [video for video, found in sources.items() for e in found.labels.events if not e.sentence.strip()]
    if blank and layout_of(file) != "scenes":
        message = "%s: %d events have an empty caption, the first in video %s"
        logger.warning(message, file.path, len(blank), blank[0])
    return sources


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
    file = open_labels(path, columns=columns, fps=fps, durations=durations)
    return {video: source.labels for video, source in read_sources(file).items()}
