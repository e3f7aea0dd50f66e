"""Numbers, times and captions as people write them. Each function raises ValueError with the cause."""

import contextlib
import math
import re
import reprlib
from collections.abc import Iterable, Iterator, Set
from typing import Any, Literal

from dvc_tf.errors import DvcError

Author = Literal["model", "person"]

MAX_CAPTION_CHARACTERS = 10_000
MAX_SECONDS = 1e7
AUTHORS: dict[str, Author] = {"model": "model", "person": "person"}

_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,5}):(\d{1,2})(?:[.,](\d+))?")
_TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{1,3})")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ ,.'\u2019\u00a0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_TWO_READINGS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_UNIT = re.compile(r"(?<=[\d ])(s|secs?|seconds?)$", re.IGNORECASE)


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Say where in its file a ValueError arose."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


@contextlib.contextmanager
def in_file(path: object) -> Iterator[None]:
    """Report a ValueError as a fault of that file."""
    try:
        yield
    except ValueError as error:
        raise DvcError(f"{path}: {error}") from error


def _trimmed(text: str) -> str:
    return _UNIT.sub("", text.strip()).strip().removeprefix("'").replace("\u2212", "-")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell shows beyond doubt: "12,5" does, "1,250" does not."""
    marks: set[str] = set()
    for text in map(_trimmed, cells):
        if grouped := _GROUPED.fullmatch(text):
            marks.update(grouped[2] or "")
        elif _NUMBER.fullmatch(text):
            marks.update(mark for mark in ".," if mark in text)
    return marks


def number(value: Any, marks: Set[str] = frozenset()) -> float:
    """A finite number, perhaps as text. `marks` has the `decimal_marks` of the rest of the file."""
    written = value
    if isinstance(value, str):
        text = _trimmed(value)
        if unclear := _TWO_READINGS.fullmatch(text):
            if marks != {unclear[1]} and (marks or unclear[1] == ","):
                raise ValueError(
                    f"{text!r} could be {text.replace(',', '.')} or {text.replace(unclear[1], '')}; "
                    "use a decimal point throughout, and no thousands separator"
                )
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{reprlib.repr(written)} is not a number")
    if abs(value) > 1e38 or math.isnan(value):
        raise ValueError(f"{reprlib.repr(written)} is not a finite number")
    return float(value)


def frame_rate(fps: float | None) -> float:
    if fps is None:
        raise ValueError("its times count frames; give the video's frame rate with --fps")
    return fps


def _timecode(code: re.Match[str], fps: float) -> float:
    """SMPTE's H:MM:SS:FF. A semicolon marks drop-frame counting, which skips numbers in 9 minutes of 10."""
    minutes, nominal = 60 * int(code[1]) + int(code[2]), round(fps)
    if int(code[5]) >= nominal:
        raise ValueError(f"{code[0]!r} has more frames than a second at --fps {fps:g}")
    skipped = nominal // 15 * (minutes - minutes // 10) if code[4] == ";" and fps != nominal else 0
    return ((60 * minutes + int(code[3])) * nominal + int(code[5]) - skipped) / fps


def seconds(
    value: Any, marks: Set[str] = frozenset(), per_second: float = 1, fps: float | None = None
) -> float:
    """A number of seconds (or of 1 / `per_second`), a clock time (1:02:03.5 or 2:03), or a timecode."""
    if type(value) is float and per_second == 1 and -MAX_SECONDS <= value <= MAX_SECONDS:
        return value
    if isinstance(value, str) and (code := _TIMECODE.fullmatch(_trimmed(value))):
        time = _timecode(code, frame_rate(fps))
    elif isinstance(value, str) and ":" in value:
        clock = _CLOCK.fullmatch(_trimmed(value))
        if not clock or int(clock[3]) > 59 or (clock[1] and int(clock[2]) > 59):
            raise ValueError(f"{reprlib.repr(value)} is not a time; write seconds, M:SS or H:MM:SS.mmm")
        whole = int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + int(clock[3])
        time = float(f"{whole}.{clock[4] or 0}")
    else:
        if per_second != 1 and not marks:
            marks = {""}  # In milliseconds or frames, 1.250 is no likelier than 1250: it is refused.
        time = number(value, marks) / per_second
    if abs(time) > MAX_SECONDS:
        raise ValueError(f"{reprlib.repr(value)} is beyond the limit of {MAX_SECONDS:,.0f} seconds")
    return time


def text(value: Any, what: str = "caption") -> str:
    if not isinstance(value, str):
        raise ValueError(f"the {what} is {reprlib.repr(value)}, not text")
    if len(value) > MAX_CAPTION_CHARACTERS:
        raise ValueError(f"the {what} is longer than the limit of {MAX_CAPTION_CHARACTERS:,} characters")
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise ValueError(f"the {what} holds half of a character (a lone surrogate)")
    return value


def listed(item: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(items := item.get(key, []), list):
        raise ValueError(f'"{key}" must be a list, not {reprlib.repr(items)}')
    return items


def span(value: Any, per_second: float = 1) -> tuple[float, float]:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError(f"expected times as [start, end], not {reprlib.repr(value)}")
    return seconds(value[0], per_second=per_second), seconds(value[1], per_second=per_second)
