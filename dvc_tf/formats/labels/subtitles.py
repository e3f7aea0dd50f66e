"""SubRip and WebVTT files, read and written: a file is a video, and a cue is an event.

The usual library, pysubs2, would take WebVTT's notes and cue names for text, and join a cue with broken
times to the one before.

Cues that were read come back as they stood, and so do WebVTT's header, styles, cue names and notes. SRT's
cues are numbered anew. Between the two formats, italics, bold and underlining carry over.
"""

import logging
import re
from itertools import pairwise
from typing import NamedTuple

from dvc_tf.formats import values
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.cues import cues, one_line, printable
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.labels.markup import JOINER, escaped, restyled, words
from dvc_tf.timeline import Cue, Event, Timeline

SUMMARY = "SRT or WebVTT subtitles, YouTube's rolling ones too"
SUFFIXES = (".srt", ".vtt")
_TIMING = re.compile(r"(-?\d[\d:.,]*)\s*(?:-{1,2}>|[\u2013\u2014]>)\s*(\S+)(\s.*)?")
_LIKE_TIMING = re.compile(r"\d+:\d\d[:.,]\d[\d:.,]*[^\w\u2060]+\d+:\d\d[\d:.,]*")
_ESCAPED = re.compile(r"[<>&{\\]")  # What the writers would not put down as it is
_COMMENT = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_SRT_TIMES = re.compile(r"(\d:\d\d[\d:.,]*\s*[-–—]+)(?=>)")
_FLASH_SECONDS = 0.05
logger = logging.getLogger(__name__)


class _Block(NamedTuple):
    start: float
    end: float
    lines: list[str]
    settings: str
    above: str


def fits(file: LabelFile) -> bool:
    return file.suffix in SUFFIXES


def _timing(line: str) -> re.Match[str] | None:
    found = _TIMING.fullmatch(line)
    return found if found and ":" in found[1] else None


def _above(notes: str, name: str) -> str:
    """A blank line parts notes from their cue, whether it has a name or not."""
    if not notes:
        return name
    return f"{notes}\n\n{name}" if name else f"{notes}\n"


def _blocks(written: list[str], vtt: bool) -> tuple[list[_Block], list[str]]:
    """The cues, and the lines outside them that belong to none."""
    lines = [line.strip() for line in written]
    cues: list[_Block] = []
    outside: list[str] = []
    preamble: list[str] = []
    in_comment = vtt  # WebVTT opens with a header block.
    name = ""
    for i, line in enumerate(lines):
        opens_block = i == 0 or not lines[i - 1]
        names_next_cue = (
            i + 1 < len(lines) and _timing(lines[i + 1]) and (line.isdigit() or (vtt and opens_block))
        )
        if timing := _timing(line):
            notes = "\n".join(outside).strip() if cues else ""
            preamble = preamble if cues else outside
            with values.at(f"line {i + 1}"):
                start, end = values.seconds(timing[1]), values.seconds(timing[2])
                above = values.text(_above(notes, name))
                cues.append(_Block(start, end, [], values.text(timing[3] or "").strip(), above))
            in_comment, outside, name = False, [], ""
        elif not line:
            in_comment = False
            outside.append("")
        elif in_comment or (vtt and opens_block and _COMMENT.match(line)):
            in_comment = True
            outside.append(written[i])
        elif names_next_cue:
            name = line
        elif (
            _LIKE_TIMING.fullmatch(line)
            or not cues
            or (opens_block and cues[-1].lines and (vtt or line.isdigit()))
        ):
            raise ValueError(f"line {i + 1}: expected a cue with times like 00:00:01,000 --> 00:00:02,500")
        else:
            cues[-1].lines.append(written[i])
            with values.at(f"line {i + 1}"):
                values.text(" ".join(cues[-1].lines))
    return cues, preamble + outside


def _words(lines: list[str]) -> str:
    return words("\n".join(lines), "srt")


def _carries_over(before: _Block, cue: _Block) -> bool:
    """Whether a cue opens with the last line shown: above a new line, or alone for an instant."""
    scrolls = len(cue.lines) > 1 or cue.end - cue.start < _FLASH_SECONDS
    return scrolls and bool(cue.lines) and _words(cue.lines[:1]) == _words(before.lines[-1:])


def _unrolled(cues: list[_Block]) -> list[_Block] | None:
    """Each line once, if the captions roll."""
    carried = [False, *(_carries_over(*pair) for pair in pairwise(cues))]
    if not any(carried) or 3 * carried.count(True) < len(cues):
        return None
    fresh = (
        cue._replace(lines=cue.lines[1:]) if old else cue for cue, old in zip(cues, carried, strict=True)
    )
    return [cue for cue in fresh if cue.lines]


def _as_written(cue: _Block, format: str, number: int) -> Cue | None:
    """None if the sentence alone is written the same."""
    text, above = "\n".join(cue.lines), cue.above if format == "vtt" else ""
    plain = text and text == words(text, format) and not _ESCAPED.search(text) and not cue.settings
    if plain and (format == "srt" or above == str(number)):
        return None
    return Cue(format, text, cue.settings, above)


def read(file: LabelFile) -> dict[str, Timeline]:
    lines = file.text.strip("\n").split("\n")
    if not file.text.strip():
        logger.warning("%s: the file is empty, so its video has no events", file.path)
    if len(lines) > 2 and not "".join(lines[1::2]).strip():  # CRLF converted twice doubles every line end.
        lines = lines[::2]
    format = "vtt" if lines[0].strip().upper().startswith("WEBVTT") else "srt"
    cues, others = _blocks(lines, format == "vtt")
    unrolled = _unrolled(cues)
    events = []
    for number, cue in enumerate(unrolled or cues, 1):
        sentence = words("\n".join(cue.lines), format)
        if not file.whole:
            sentence = sentence.replace("\n", " ")
        events.append(
            Event(cue.start, cue.end, sentence, cue=None if unrolled else _as_written(cue, format, number))
        )
    preamble = re.sub(r"\n{3,}", "\n\n", "\n".join(others)).strip()
    return {file.video: Timeline(tuple(events), preamble="" if preamble == "WEBVTT" else preamble)}


def _without_times(text: str) -> str:
    return text.replace("-->", "--&gt;")


def _stamp(seconds: float, mark: str) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{thousandths:03}"


def _text(event: Event, format: str) -> str:
    if event.cue is None:
        return escaped(event.sentence, format)
    text = printable(event.cue.text)
    if event.cue.format == format and printable(words(text, format)).strip(" \t") == event.sentence:
        return text
    return restyled(event.sentence, format, text, event.cue.format)


def _settings(event: Event, format: str) -> str:
    settings = one_line(event.cue.settings) if event.cue and event.cue.format == format else ""
    return f" {_without_times(settings)}".rstrip()


def _shown(captions: Captions) -> list[Event]:
    """An event without a sentence has no cue, unless it was an empty one."""
    return [
        event
        for event in cues(captions.only()[1].events, finish=True)
        if event.sentence or (event.cue and not words(event.cue.text, event.cue.format).strip())
    ]


def _paragraph(*lines: str) -> str:
    return "\n".join(line for line in lines if line) + "\n\n"


def srt(captions: Captions) -> str:
    blocks = []
    for number, event in enumerate(_shown(captions), 1):
        times = f"{_stamp(event.start, ',')} --> {_stamp(event.end, ',')}{_settings(event, 'srt')}"
        text = _SRT_TIMES.sub(rf"\1{JOINER}", _text(event, "srt"))
        blocks.append(_paragraph(str(number), times, text))
    return "".join(blocks)


def vtt(captions: Captions) -> str:
    blocks = [_paragraph(_without_times(captions.only()[1].preamble or "WEBVTT"))]
    for number, event in enumerate(_shown(captions), 1):
        above = event.cue.above if event.cue and event.cue.format == "vtt" else str(number)
        times = f"{_stamp(event.start, '.')} --> {_stamp(event.end, '.')}{_settings(event, 'vtt')}"
        blocks.append(_paragraph(_without_times(above), times, _without_times(_text(event, "vtt"))))
    return "".join(blocks)
