"""The styling in the text of SRT and WebVTT cues."""

import difflib
import html
import re
from collections.abc import Sequence

JOINER = "\u2060"
"""Invisible. It goes wherever text would be acted on and has no escape."""

_TAG = re.compile(
    r"(</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]{9,}>|\{\\[^{}]*\})", re.IGNORECASE
)
_IN_BOTH_FORMATS = re.compile(r"(</?[biu])[ .>]", re.IGNORECASE)
_TOKEN = re.compile(r"\w+|\W")
# Players take these for line breaks, drawings and styles. One of SRT also looks for time lines and tags.
_COMMANDS = re.compile(r"(?<=\\)(?=[Nnhp])|(?<=\{)(?=\\)")
_SRT_MARKUP = re.compile(r"(?<=--)(?=>)|(?<=<)(?=[^<>]*>)|(?<=\{)(?=\w:)")


def escaped(text: str, format: str) -> str:
    safe = html.escape(text, quote=False) if format == "vtt" else _SRT_MARKUP.sub(JOINER, text)
    return _COMMANDS.sub(JOINER, safe)


def _unescaped(text: str, format: str) -> str:
    text = text.replace(JOINER, "")
    return html.unescape(text) if format == "vtt" else text


def words(text: str, format: str) -> str:
    """What a viewer reads, line by line."""
    lines = (line.strip() for line in _TAG.sub("", text).split("\n"))
    return _unescaped("\n".join(line for line in lines if line), format)


def _moved(place: int, closes: bool, blocks: Sequence[tuple[str, int, int, int, int]]) -> int:
    """Where a tag stands among the new words. Words that were changed or added at a tag go inside it."""
    places = []
    for kind, old_start, old_end, start, end in blocks:
        if not old_start <= place <= old_end:
            continue
        if kind == "equal":
            places.append(start + place - old_start)
        elif place == old_end and (closes or old_end > old_start):
            places.append(end)
        else:
            places.append(start)
    return max(places, default=0) if closes else min(places, default=0)


def restyled(sentence: str, target: str, text: str, format: str) -> str:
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
        moved = max(done, _moved(place, tag.startswith("</"), blocks))
        styled += escaped("".join(new[done:moved]), target) + tag
        done = moved
    return styled + escaped("".join(new[done:]), target)
