"""The styling in the text of SRT and WebVTT cues."""

import difflib
import html
import re
from collections.abc import Callable

JOINER = "\u2060"
"""Invisible. It goes wherever text would be acted on and has no escape."""

_TAG = re.compile(
    r"(</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]{9,}>|\{\\[^{}]*\})", re.IGNORECASE
)
_IN_BOTH_FORMATS = re.compile(r"(</?[biu])[ .>]", re.IGNORECASE)
_TOKEN = re.compile(r"\w+|\W")


def _unescaped(text: str, format: str) -> str:
    text = text.replace(JOINER, "")
    return html.unescape(text) if format == "vtt" else text


def words(text: str, format: str) -> str:
    """What a viewer reads, line by line."""
    lines = (line.strip() for line in _TAG.sub("", text).split("\n"))
    return _unescaped("\n".join(filter(None, lines)), format)


def restyled(sentence: str, escape: Callable[[str], str], target: str, text: str, format: str) -> str:
    """`sentence` for the format `target`, with the tags of a cue's `text` at the same words."""
    old: list[str] = []
    tags = []
    for index, part in enumerate(_TAG.split(text)):
        if index % 2 == 0:
            old += _TOKEN.findall(_unescaped(part, format))
        elif format == target:
            tags.append((len(old), part))
        elif shared := _IN_BOTH_FORMATS.match(part):
            tags.append((len(old), f"{shared[1].lower()}>"))
    new = _TOKEN.findall(sentence)
    blocks = difflib.SequenceMatcher(None, old, new).get_opcodes()
    styled, done = "", 0
    for place, tag in tags:
        # Words that were changed or added at a tag go inside it.
        closes = tag.startswith("</")
        places = [
            j1 + place - i1 if kind == "equal" else j2 if place == i2 > i1 or (closes and place == i2) else j1
            for kind, i1, i2, j1, j2 in blocks
            if i1 <= place <= i2
        ]
        moved = max(done, (max if closes else min)(places, default=0))
        styled += escape("".join(new[done:moved])) + tag
        done = moved
    return styled + escape("".join(new[done:]))
