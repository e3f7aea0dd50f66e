"""The chapter list that video sites take. A chapter lasts until the next, unless its line gives an end."""

import logging
import re

from dvc_tf.readers import values
from dvc_tf.readers.ids import match_ids, without_extension
from dvc_tf.readers.label_file import LabelFile
from dvc_tf.timeline import Annotation, Event

SUMMARY = "chapters in a .txt: 0:00 Title"
_TIME = r"\d+(?::\d\d){1,2}(?:\.\d+)?"
_LINE = re.compile(rf"\s*[(\[]?({_TIME})(?:(?: *[-–—] *|\t)({_TIME}))?[)\]]?:?(?:\s+(?:[-–—|]\s+)?(.*))?")
logger = logging.getLogger("dvc_tf.readers")


def fits(file: LabelFile) -> bool:
    # A list of ids may hold a name such as "10:30 gate.mp4".
    lines = (line for line in file.head if without_extension(line) == line)
    return file.suffix == ".txt" and any(found and found[3] for found in map(_LINE.fullmatch, lines))


def _duration(file: LabelFile, video: str) -> float | None:
    name = match_ids([video], file.durations or {}).get(video)
    return None if name is None else (file.durations or {}).get(name)


def read(file: LabelFile) -> dict[str, Annotation]:
    video = file.video.removesuffix(".chapters")
    starts: list[float] = []
    rest: list[tuple[float | None, str]] = []
    for number, line in file.lines():
        with values.at(f"line {number}"):
            if found := _LINE.fullmatch(line):
                start, end = values.seconds(found[1]), values.seconds(found[2]) if found[2] else None
                if starts and start < starts[-1] and rest[-1][0] is None:
                    raise ValueError("this chapter starts before the one above")
                starts.append(start)
                rest.append((end, values.text(found[3] or "")))
            elif starts:
                raise ValueError("expected a chapter, as in 1:30 Title")
            else:
                logger.warning("%s: line %d: left out as a heading", file.path, number)
    duration = _duration(file, video)
    if rest[-1][0] is None and (duration is None or duration < starts[-1]):
        known = (
            "which is not known here" if duration is None else f"but that is {duration:g} s, before it starts"
        )
        raise ValueError(
            f"video {video}: the last chapter ends at the video's duration, {known}; "
            "give its line an end, as in 9:30 - 12:00 Title"
        )
    spans = zip(starts, rest, [*starts[1:], duration or 0.0], strict=True)
    events = (
        Event(start, following if end is None else end, title) for start, (end, title), following in spans
    )
    return {video: Annotation(duration, tuple(events))}
