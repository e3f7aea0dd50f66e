"""METEOR's own word splitting, which it applies on top of the tokenizer's.

The official protocol never shows it text outside ASCII. Here such characters count as letters.
"""

import functools
import re

from dvc_tf.metrics.meteor.index import jar_lines

_LETTER = "A-Za-z\x80-\U0010ffff"
_HAS_LETTER = re.compile(f"[{_LETTER}]")
# Each rule is one pass, and is tried only if the text holds its first element.
_RULES = [
    (mark, re.compile(pattern), replacement)
    for mark, pattern, replacement in [
        ("", rf"[^{_LETTER}0-9\s.'`,-]", r" \g<0> "),
        ("..", r"\.\.+", r" \g<0> "),
        (",", r"([^0-9]),([^0-9])", r"\1 , \2"),
        (",", r"([0-9]),([^0-9])", r"\1 , \2"),
        (",", r"([^0-9]),([0-9])", r"\1 , \2"),
        ("`", "`", "'"),
        ("''", "''", ' " '),
        ("--", "--", "-"),
        ("-", rf"([{_LETTER}0-9.])-([{_LETTER}0-9])", r"\1 \2"),
        ("'", rf"([^{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        ("'", rf"([^{_LETTER}0-9])'([{_LETTER}])", r"\1 ' \2"),
        ("'", rf"([{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        ("'", rf"([{_LETTER}])'([{_LETTER}])", r"\1 '\2"),
        ("'", r"([0-9])'s", r"\1 's"),
    ]
]


@functools.cache
def _prefixes() -> dict[str, bool]:
    """The abbreviations that keep their dot, and whether they do so only before a number."""
    rows = [line.split() for line in jar_lines("nonbreaking/english.prefixes")]
    return {row[0]: len(row) > 1 for row in rows if row and not row[0].startswith("#")}


def _settle_dot(word: str, following: str) -> str:
    body = word[:-1]
    if not word.endswith(".") or not body.strip("."):
        return word
    if "." in body and _HAS_LETTER.search(body):
        return word.replace(".", "")
    first = following[:1]
    if first.islower() or (body in _prefixes() and (not _prefixes()[body] or first.isdigit())):
        return word
    return body + " ."


def splits_at_spaces(text: str) -> bool:
    """Whether normalizing the parts between the spaces one by one is sure to give the same words."""
    return not ("." in text or "' " in text or ", " in text or "`" in text or "\xa0" in text)


def normalize(text: str) -> list[str]:
    text = " " + text.replace("\xa0", " ") + " "
    for mark, pattern, replacement in _RULES:
        if mark in text:
            text = pattern.sub(replacement, text)
    if "." in text:
        words = text.split()
        text = " ".join(map(_settle_dot, words, [*words[1:], ""]))
    return text.lower().split()
