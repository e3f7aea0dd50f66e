"""What `caption` prints: a line an event, then perhaps a summary. Several videos stand under their names."""

import re
import textwrap
from collections.abc import Iterable
from itertools import pairwise

from dvc_tf.formats import values
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.cues import clock, cues, one_line
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Statement, Timeline

SUMMARY = "the text that `caption` prints"
WIDTH = 100
HEADING = "Summary:"
NO_STATEMENTS = "Summary: nothing to tell"
UNSURE = "  (unsure)"
OUTDATED = "  (its events were corrected)"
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


def read(file: LabelFile) -> dict[str, Timeline]:
    events: dict[str, list[Event]] = {}
    summaries: dict[str, list[Statement]] = {}
    name, in_summary = file.video, False
    numbered = enumerate(map(str.strip, file.text.split("\n")), 1)
    for number, line in numbered:
        with values.at(f"line {number}"):
            if not line:
                in_summary = False
            elif in_summary or (name in summaries and _TIMES_AT_END.search(line)):
                while line.endswith(",") and (more := next(numbered, (0, ""))[1]):  # Its times go on below.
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
        name: Timeline(tuple(found), summary=tuple(summaries[name]) if name in summaries else None)
        for name, found in events.items()
    }


def text(captions: Captions) -> str:
    """One line an event, in time order: `0:03.0 - 0:09.5  a man opens the door`. Several videos are named."""
    if len(captions.videos) == 1 and not captions.several:
        return _video(captions.only()[1])
    return "\n".join(f"{one_line(name)}\n{_video(video)}" for name, video in captions.videos.items())


def _video(video: Timeline) -> str:
    return lines(video.events) + summary_lines(video.summary)


def _words(event: Event) -> str:
    words = f"  {event.sentence}".replace("\n", " ").rstrip()
    if event.in_doubt:
        return words + UNSURE
    if words.endswith(UNSURE):  # A sentence's own words get one space less than the mark.
        return words.removesuffix(UNSURE) + UNSURE[1:]
    return words


def lines(events: Iterable[Event], duration: float = 0.0) -> str:
    """Times are as wide as `duration` at least, so that lines which are printed one by one align."""
    rows = [(clock(cue.start, decimals=1), clock(cue.end, decimals=1), _words(cue)) for cue in cues(events)]
    width = max([len(clock(duration, decimals=1)), *(len(end) for _, end, _ in rows)])
    return "".join(f"{start:>{width}} - {end:>{width}}{words}\n" for start, end, words in rows)


def _statement_line(statement: Statement) -> str:
    """Times that do not fit go on below, further in, so that the eye can pass over them."""
    times = ", ".join(
        "-".join(clock(max(time, 0), decimals=1).removesuffix(".0") for time in span)
        for span in statement.spans
    )
    wrapped = textwrap.fill(
        f"[{times}]",
        WIDTH,
        initial_indent=f"  {one_line(statement.text)} ",
        subsequent_indent=" " * 6,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped + OUTDATED if statement.outdated else wrapped


def summary_lines(statements: Iterable[Statement] | None) -> str:
    """What follows a video's events: a blank line, a heading, and each statement with its times."""
    if statements is None:
        return ""
    rows = [f"{_statement_line(statement)}\n" for statement in statements]
    return f"\n{HEADING}\n{''.join(rows)}" if rows else f"\n{NO_STATEMENTS}\n"
