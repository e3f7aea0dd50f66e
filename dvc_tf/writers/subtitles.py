"""Events as SRT and WebVTT subtitles. An event without a sentence has no cue."""

import html
import re
from collections.abc import Iterable

from dvc_tf.timeline import Event
from dvc_tf.writers.cues import clock, cues

# SRT has no escapes. An invisible word joiner keeps players from reading a time line, a tag or a style.
_SRT_MARKUP = re.compile(r"(?<=--)(?=>)|(?<=<)(?=[^<>]*>)|(?<=\{)(?=\\|\w:)|(?<=\\)(?=[Nnh])")


def srt(events: Iterable[Event]) -> str:
    blocks = []
    for number, cue in enumerate((cue for cue in cues(events) if cue.sentence), 1):
        sentence = _SRT_MARKUP.sub("\u2060", cue.sentence)
        blocks.append(f"{number}\n{_span(cue).replace('.', ',')}\n{sentence}\n\n")
    return "".join(blocks)


def vtt(events: Iterable[Event]) -> str:
    blocks = (f"{_span(c)}\n{html.escape(c.sentence, quote=False)}\n\n" for c in cues(events) if c.sentence)
    return "WEBVTT\n\n" + "".join(blocks)


def _span(cue: Event) -> str:
    return " --> ".join(clock(time, hours=True, decimals=3) for time in (cue.start, cue.end))
