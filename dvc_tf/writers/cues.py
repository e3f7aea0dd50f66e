"""What the formats that people read have in common: order, one-line sentences and clock times."""

import dataclasses
import math
import re
from collections.abc import Iterable

from dvc_tf.errors import DvcError
from dvc_tf.timeline import Event
from dvc_tf.writers.sentences import finished

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")


def one_line(text: str) -> str:
    """Line breaks and control characters become single spaces."""
    return " ".join(_CONTROLS.sub(" ", _SURROGATES.sub("\ufffd", text)).split())


def cues(events: Iterable[Event], finish: bool = False) -> list[Event]:
    """Events in time order, in whole milliseconds, at least one long, and each sentence once for a span.

    With `finish`, sentences get a capital and a full stop.
    """
    unique: dict[tuple[int, int, str], Event] = {}
    for event in events:
        if not (math.isfinite(event.start) and math.isfinite(event.end)):
            raise DvcError(f"the event {event.sentence!r} runs from {event.start} to {event.end}")
        start = max(0, round(float(event.start) * 1000))
        end = max(start + 1, round(float(event.end) * 1000))
        sentence = finished(one_line(event.sentence)) if finish else one_line(event.sentence)
        cue = dataclasses.replace(event, start=start / 1000, end=end / 1000, sentence=sentence)
        unique.setdefault((start, end, sentence), cue)
    return sorted(unique.values(), key=lambda cue: (cue.start, cue.end))


def clock(seconds: float, *, decimals: int = 0) -> str:
    """1:05, or 1:01:05 from an hour on; `decimals` adds a fraction."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    h, m, s = whole // 3600, whole // 60 % 60, whole % 60
    time = f"{h}:{m:02}:{s:02}" if h else f"{m}:{s:02}"
    return f"{time}.{fraction:0{decimals}}" if decimals else time
