"""What the formats that people read have in common: order, printable sentences and clock times."""

import dataclasses
import math
import re
from collections.abc import Iterable

from dvc_tf.errors import DvcError
from dvc_tf.formats.sentences import finished
from dvc_tf.timeline import Event

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LINE_BREAKS = re.compile(r"\r\n|[\n\r\u2028\u2029]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")


def one_line(text: str) -> str:
    """Line breaks and control characters become single spaces."""
    return " ".join(_CONTROLS.sub(" ", _SURROGATES.sub("\ufffd", text)).split())


def printable(text: str) -> str:
    """Spaces, tabs and line breaks stay. Blank lines go, and other control characters become spaces."""
    lines = _LINE_BREAKS.split(_SURROGATES.sub("\ufffd", text))
    shown = (_CONTROLS.sub(lambda found: "\t" if found[0] == "\t" else " ", line) for line in lines)
    return "\n".join(line for line in shown if line.strip())


def cues(events: Iterable[Event], finish: bool = False) -> list[Event]:
    """Events in time order, in whole milliseconds. Only a model's are tidied.

    Those are on one line, at least a millisecond long, and said once for a span. With `finish`, they get a
    capital and a full stop.
    """
    found: list[Event] = []
    said: set[tuple[int, int, str]] = set()
    for event in events:
        if not (math.isfinite(event.start) and math.isfinite(event.end)):
            raise DvcError(f"the event {event.sentence!r} runs from {event.start} to {event.end}")
        start = max(0, round(float(event.start) * 1000))
        end = max(start, round(float(event.end) * 1000))
        sentence = printable(event.sentence).strip(" \t")
        if event.labelled_by == "model":
            end = max(start + 1, end)
            sentence = finished(one_line(sentence)) if finish else one_line(sentence)
            if (start, end, sentence) in said:
                continue
            said.add((start, end, sentence))
        found.append(dataclasses.replace(event, start=start / 1000, end=end / 1000, sentence=sentence))
    return sorted(found, key=lambda cue: (cue.start, cue.end if cue.labelled_by == "model" else math.inf))


def clock(seconds: float, *, decimals: int = 0) -> str:
    """1:05, or 1:01:05 from an hour on; `decimals` adds a fraction."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    h, m, s = whole // 3600, whole // 60 % 60, whole % 60
    time = f"{h}:{m:02}:{s:02}" if h else f"{m}:{s:02}"
    return f"{time}.{fraction:0{decimals}}" if decimals else time
