"""What `caption` prints: a line an event, then perhaps a summary. Several videos stand under their names."""

import re
from itertools import pairwise

from dvc_tf.readers import values
from dvc_tf.readers.label_file import LabelFile
from dvc_tf.text.marks import HEADING, NO_STATEMENTS, OUTDATED, UNSURE
from dvc_tf.timeline import Annotation, Event, Statement

SUMMARY = "the text that `caption` prints"
_EVENT = re.compile(r"(\d+(?::\d\d)+\.\d)\s[-–—]\s+(\d+(?::\d\d)+\.\d)(?:\s\s(.*))?")
_SPAN = r"[\d:.]+-[\d:.]+"
_TIMES_AT_END = re.compile(r"\[\d+:\d\d[\d:.]*-[\d:., -]+(\]|,$)")  # Of a statement that someone set apart
_STATEMENT = re.compile(rf"(.*?) ?\[((?:{_SPAN}(?:, {_SPAN})*)?)(?:\]({re.escape(OUTDATED)})?|,)")


def fits(file: LabelFile) -> bool:
    if file.suffix != ".txt":
        return False
    return any(
        _EVENT.fullmatch(line) or line == NO_STATEMENTS or (line == HEADING and _STATEMENT.fullmatch(below))
        for line, below in pairwise(map(str.strip, [*file.head, ""]))
    )


def _event(line: str) -> Event | None:
    if found := _EVENT.fullmatch(line.removesuffix(UNSURE)):
        return Event(
            *values.span([found[1], found[2]]), values.text(found[3] or ""), unsure=line.endswith(UNSURE)
        )
    if re.search(r"^\d+:\d\d\S*\s+[-–—]|\d:\d\d\.\d\W+\d+:\d\d\.\d", line):
        raise ValueError("expected an event, as in 0:03.0 - 0:09.5, two spaces and a sentence")
    return None


def _statement(line: str) -> Statement:
    found = _STATEMENT.fullmatch(line)
    if not found or line.endswith(","):
        raise ValueError("expected a statement of the summary, as in A man comes in. [0:03-0:09.5]")
    spans = tuple(values.span(span.split("-")) for span in re.findall(_SPAN, found[2]))
    return Statement(values.text(found[1], "statement"), spans, bool(found[3]))


def read(file: LabelFile) -> dict[str, Annotation]:
    events: dict[str, list[Event]] = {}
    summaries: dict[str, list[Statement]] = {}
    name, in_summary = file.video, False
    lines = enumerate(map(str.strip, file.text.split("\n")), 1)
    for number, line in lines:
        with values.at(f"line {number}"):
            if not line:
                in_summary = False
            elif in_summary or (name in summaries and _TIMES_AT_END.search(line)):
                while line.endswith(",") and (more := next(lines, (0, ""))[1]):  # Its times go on below.
                    line += f" {more}"
                summaries[name].append(_statement(line))
            elif line in (HEADING, NO_STATEMENTS):
                events.setdefault(name, [])
                summaries.setdefault(name, [])
                in_summary = line == HEADING
            elif event := _event(line):
                events.setdefault(name, []).append(event)
            else:
                events.setdefault(name := line, [])
    return {
        name: Annotation(None, tuple(found), tuple(summaries[name]) if name in summaries else None)
        for name, found in events.items()
    }
