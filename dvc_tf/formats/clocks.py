"""Times that were not counted in the video's own seconds: an editor's timeline, and a spreadsheet's hours."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace

from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.repair import LATE_SECONDS
from dvc_tf.timeline import Timeline

HOUR = 3600
_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
logger = logging.getLogger(__name__)


def typed_minutes(cells: Iterable[str]) -> dict[str, str]:
    """The cells that a spreadsheet changed, and what was typed.

    It takes 24:30 for hours and minutes, and from 24:00 on it saves them with seconds: 24:30:00.
    """
    clocks = [found for cell in cells if (found := _CLOCK.fullmatch(cell))]
    with_seconds = [found for found in clocks if found[3] and found[3].strip("0.,")]
    late = [found for found in clocks if found[3] and int(found[1]) >= 24]
    if not late or any(int(found[1]) >= 10 for found in with_seconds):  # A day of footage
        return {}
    if all(found[3] for found in clocks):
        raise ValueError(
            f"{late[0][0]} is {late[0][1]} hours, or minutes and seconds that a spreadsheet took for hours; "
            "write the times in seconds, or type them as 0:MM:SS"
        )
    return {found[0]: f"{found[1]}:{found[2]}" for found in late}


def on_the_videos_clock(file: LabelFile, video: str, found: Timeline) -> Timeline:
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
    elif whole_minutes and max(times) / 60 <= end and min(filter(None, times)) > end:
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
