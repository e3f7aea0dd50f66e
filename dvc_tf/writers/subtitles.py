"""Events as SRT and WebVTT subtitles. A cue that was read from subtitles is written as it stood there."""

import html
import re
from collections.abc import Callable

from dvc_tf.text.markup import JOINER, restyled, words
from dvc_tf.timeline import Event
from dvc_tf.writers.captions import Captions
from dvc_tf.writers.cues import cues, one_line, printable

# Players take these for line breaks, drawings and styles. One of SRT also looks for time lines and tags.
_COMMANDS = re.compile(r"(?<=\\)(?=[Nnhp])|(?<=\{)(?=\\)")
_SRT_MARKUP = re.compile(r"(?<=--)(?=>)|(?<=<)(?=[^<>]*>)|(?<=\{)(?=\w:)")
_SRT_TIMES = re.compile(r"(\d:\d\d[\d:.,]*\s*[-–—]+)(?=>)")


def _srt_escape(text: str) -> str:
    return _COMMANDS.sub(JOINER, _SRT_MARKUP.sub(JOINER, text))


def _vtt_escape(text: str) -> str:
    return _COMMANDS.sub(JOINER, html.escape(text, quote=False))


def _without_times(text: str) -> str:
    return text.replace("-->", "--&gt;")


def _stamp(seconds: float, mark: str) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{thousandths:03}"


def _text(event: Event, format: str, escape: Callable[[str], str]) -> str:
    if event.cue is None:
        return escape(event.sentence)
    text = printable(event.cue.text)
    if event.cue.format == format and printable(words(text, format)).strip(" \t") == event.sentence:
        return text
    return restyled(event.sentence, escape, format, text, event.cue.format)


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


def _block(*lines: str) -> str:
    return "\n".join(filter(None, lines)) + "\n\n"


def srt(captions: Captions) -> str:
    blocks = []
    for number, event in enumerate(_shown(captions), 1):
        times = f"{_stamp(event.start, ',')} --> {_stamp(event.end, ',')}{_settings(event, 'srt')}"
        text = _SRT_TIMES.sub(rf"\1{JOINER}", _text(event, "srt", _srt_escape))
        blocks.append(_block(str(number), times, text))
    return "".join(blocks)


def vtt(captions: Captions) -> str:
    blocks = [_block(_without_times(captions.only()[1].preamble or "WEBVTT"))]
    for number, event in enumerate(_shown(captions), 1):
        above = event.cue.above if event.cue and event.cue.format == "vtt" else str(number)
        times = f"{_stamp(event.start, '.')} --> {_stamp(event.end, '.')}{_settings(event, 'vtt')}"
        blocks.append(_block(_without_times(above), times, _without_times(_text(event, "vtt", _vtt_escape))))
    return "".join(blocks)
