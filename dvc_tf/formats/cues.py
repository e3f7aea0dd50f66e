"""What the formats that people read have in common: order, tidy sentences and clock times."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Iterable

import regex

from dvc_tf.errors import DvcError
from dvc_tf.timeline import Event

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LINE_BREAKS = re.compile(r"\r\n|[\n\r\u2028\u2029]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")
_FULL_STOPS = {
    r"[\p{Han}\p{Hiragana}\p{Katakana}]": "。",
    r"[\p{Thai}\p{Lao}]": "",
    r"\p{Khmer}": "។",
    r"\p{Myanmar}": "။",
    r"\p{Tibetan}": "།",
    r"[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Oriya}]+": "।",
    r"\p{Armenian}+": "։",
    r"\p{Ethiopic}+": "።",
    r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Hangul}]+": ".",
}
# A word, or a character of a script without spaces. Its group tells its script.
_UNIT = regex.compile("|".join(f"({script})" for script in _FULL_STOPS))
_URDU = regex.compile("[ےںٹڈڑہ]")
_FIRST_WORD = regex.compile(r"[\p{Quotation_Mark}¿¡]*(\p{Ll})[\p{Ll}\p{M}]*(?![\p{L}\p{M}])")
_OPEN_END = regex.compile(r"(?r)[\p{L}\p{M}\p{N}\p{Sc}%°][\p{Quotation_Mark}\p{Pe}]*$")
_ASIDE = regex.compile(r"\p{Ps}\P{Pe}*\p{Pe}")


def one_line(text: str) -> str:
    """Line breaks and control characters become single spaces."""
    return " ".join(_CONTROLS.sub(" ", _SURROGATES.sub("\ufffd", text)).split())


def printable(text: str) -> str:
    """Spaces, tabs and line breaks stay. Blank lines go, and other control characters become spaces."""
    lines = _LINE_BREAKS.split(_SURROGATES.sub("\ufffd", text))
    shown = (_CONTROLS.sub(lambda found: "\t" if found[0] == "\t" else " ", line) for line in lines)
    return "\n".join(line for line in shown if line.strip())


def _full_stop(sentence: str) -> str:
    """That of the script in which most of the sentence is written."""
    if _URDU.search(sentence):
        return "۔"
    scripts = Counter(unit.lastindex or 0 for unit in _UNIT.finditer(sentence))
    return [".", *_FULL_STOPS.values()][max(scripts, key=scripts.__getitem__, default=0)]


def finished(sentence: str) -> str:
    """`a man waves` becomes `A man waves.` A start like `iPhone`, an end like `?` and `[music]` stay."""
    if _ASIDE.fullmatch(sentence):
        return sentence
    if word := _FIRST_WORD.match(sentence):  # Title case, since Georgian has capitals but starts with none.
        sentence = sentence[: word.start(1)] + word[1].title() + sentence[word.end(1) :]
    return sentence + _full_stop(sentence) if _OPEN_END.match(sentence) else sentence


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
