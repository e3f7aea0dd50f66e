"""SubRip and WebVTT files as annotations: a file is a video, and a cue is an event.

pysubs2 would take WebVTT's notes and cue names for text, and join a cue with broken times to the one before.
"""

import html
import logging
import re
from itertools import pairwise
from typing import NamedTuple

from dvc_tf.readers import values
from dvc_tf.readers.label_file import LabelFile
from dvc_tf.timeline import Annotation, Event

SUMMARY = "SRT or WebVTT subtitles, YouTube's rolling ones too"
SUFFIXES = (".srt", ".vtt")
_TIMING = re.compile(r"(-?\d[\d:.,]*)\s*(?:-{1,2}>|[\u2013\u2014]>)\s*(\S+)(\s.*)?")
_LIKE_TIMING = re.compile(r"\d+:\d\d[:.,]\d[\d:.,]*\W+\d+:\d\d[\d:.,]*")
_MARKUP = re.compile(
    r"</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]{9,}>|\{\\[^{}]*\}", re.IGNORECASE
)
_COMMENT = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_FLASH_SECONDS = 0.05
logger = logging.getLogger("dvc_tf.readers")


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def fits(file: LabelFile) -> bool:
    return file.suffix in SUFFIXES


def _timing(line: str) -> re.Match[str] | None:
    found = _TIMING.fullmatch(line)
    return found if found and ":" in found[1] else None


def _cues(lines: list[str], vtt: bool) -> list[_Cue]:
    cues: list[tuple[int, re.Match[str], list[str]]] = []
    in_comment = vtt  # WebVTT opens with a header block.
    for i, line in enumerate(lines):
        opens_block = i == 0 or not lines[i - 1]
        names_next_cue = (
            i + 1 < len(lines) and _timing(lines[i + 1]) and (line.isdigit() or (vtt and opens_block))
        )
        if timing := _timing(line):
            cues.append((i + 1, timing, []))
            in_comment = False
        elif not line:
            in_comment = False
        elif in_comment or (vtt and opens_block and _COMMENT.match(line)):
            in_comment = True
        elif names_next_cue:
            continue
        elif (
            _LIKE_TIMING.fullmatch(line)
            or not cues
            or (opens_block and cues[-1][2] and (vtt or line.isdigit()))
        ):
            raise ValueError(f"line {i + 1}: expected a cue with times like 00:00:01,000 --> 00:00:02,500")
        else:
            cues[-1][2].append(line)
    found = []
    for number, timing, text in cues:
        with values.at(f"line {number}"):
            found.append(_Cue(values.seconds(timing[1]), values.seconds(timing[2]), text))
            values.text(" ".join(text))
    return found


def _words(lines: list[str]) -> str:
    return _MARKUP.sub("", " ".join(lines)).replace("\u2060", "").strip()


def _carries_over(before: _Cue, cue: _Cue) -> bool:
    """Whether a cue opens with the last line shown: above a new line, or alone for an instant."""
    scrolls = len(cue.lines) > 1 or cue.end - cue.start < _FLASH_SECONDS
    return scrolls and bool(cue.lines) and _words(cue.lines[:1]) == _words(before.lines[-1:])


def _unrolled(cues: list[_Cue]) -> list[_Cue]:
    """Each line once, if the captions roll."""
    carried = [False, *(_carries_over(*pair) for pair in pairwise(cues))]
    if not any(carried) or 3 * sum(carried) < len(cues):
        return cues
    fresh = (cue._replace(lines=cue.lines[old:]) for cue, old in zip(cues, carried, strict=True))
    return [cue for cue in fresh if cue.lines]


def read(file: LabelFile) -> dict[str, Annotation]:
    lines = [line.strip() for line in file.text.strip("\n").split("\n")]
    if not any(lines):
        logger.warning("%s: the file is empty, so its video has no events", file.path)
    if len(lines) > 2 and not any(lines[1::2]):  # CRLF converted twice doubles every line end.
        lines = lines[::2]
    vtt = lines[0].upper().startswith("WEBVTT")
    events = (
        Event(cue.start, cue.end, html.unescape(_words(cue.lines)) if vtt else _words(cue.lines))
        for cue in _unrolled(_cues(lines, vtt))
    )
    return {file.video: Annotation(None, tuple(events))}
