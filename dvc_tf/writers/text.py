"""Events and summaries as lines for a terminal."""

import textwrap
from collections.abc import Iterable

from dvc_tf.text.marks import HEADING, NO_STATEMENTS, OUTDATED, UNSURE
from dvc_tf.timeline import Event, Statement
from dvc_tf.writers.captions import CaptionedVideo, Captions
from dvc_tf.writers.cues import clock, cues, one_line

WIDTH = 100


def text(captions: Captions) -> str:
    """One line an event, in time order: `0:03.0 - 0:09.5  a man opens the door`. Several videos are named."""
    if len(captions.videos) == 1 and not captions.several:
        return _video(captions.only()[1])
    return "\n".join(f"{one_line(name)}\n{_video(video)}" for name, video in captions.videos.items())


def _video(video: CaptionedVideo) -> str:
    return lines(video.events) + summary_lines(video.summary)


def _words(event: Event) -> str:
    words = f"  {event.sentence}".replace("\n", " ").rstrip()
    if event.in_doubt:
        return words + UNSURE
    return words.removesuffix(UNSURE) + UNSURE[1:] if words.endswith(UNSURE) else words


def lines(events: Iterable[Event], duration: float = 0.0) -> str:
    """Times are as wide as `duration` at least, so that lines which are printed one by one align."""
    rows = [(clock(cue.start, decimals=1), clock(cue.end, decimals=1), _words(cue)) for cue in cues(events)]
    width = max([len(clock(duration, decimals=1)), *(len(end) for _, end, _ in rows)])
    return "".join(f"{start:>{width}} - {end:>{width}}{words}\n" for start, end, words in rows)


def _statement(statement: Statement) -> str:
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
    rows = [f"{_statement(statement)}\n" for statement in statements]
    return f"\n{HEADING}\n{''.join(rows)}" if rows else f"\n{NO_STATEMENTS}\n"
