r"""The rules that split a sentence into tokens, and the way back.

Each token has a piece, the text that it adds to a sentence. Joining pieces and applying `JOIN_FIXES` gives
the sentence. An exported graph can do the same, since the fixes mean the same in RE2.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable

import regex

from dvc_tf.errors import DvcError

SPACE = "<space>"
"""The token for a written space next to a script that has none between its words."""

_GLUE = "\x1f"  # Ends a piece that no space may follow. It counts as white space, so no token holds it.
JOIN_FIXES = ((r"\x1f ?", ""), (" +", " "), ("^ | $", ""))

# Without spaces, punctuation is all that parts clauses, so these scripts keep theirs.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3001-\u303f\u30a0-\u30ff\uff01-\uff9f]"
)
_LETTERS = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}][[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--{_UNSPACED}]*"
_LINK = r"['&\-\u00b7\u05be\u05f3\u05f4]|(?<=\d)[.,:/\u066b\u066c](?=\d)"
_TOKEN = regex.compile(
    rf"(?V1)({_UNSPACED}\p{{M}}*)"
    rf"|(\p{{Sc}}?{_LETTERS}(?:(?:{_LINK}|\u00b0){_LETTERS})*[%\u00b0\p{{Sc}}]?|(?=[\p{{So}}\p{{Sc}}])\X)"
)
# The same for ASCII text, several times as fast.
_ASCII_TOKEN = re.compile(r"\$?[a-z0-9]+(?:(?:['&-]|(?<=\d)[.,:/](?=\d))[a-z0-9]+)*[%$]?|\$")
_IS_UNSPACED = regex.compile(_UNSPACED).match
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200e\u200f\u2060\ufeff"))
_SPELLINGS = {**_INVISIBLE, 0x2019: "'", 0x2010: "-", 0x2011: "-"}


def _unicode(sentence: str) -> list[str]:
    if sentence.isascii():
        return _ASCII_TOKEN.findall(sentence.lower())
    text = unicodedata.normalize("NFC", sentence.lower().translate(_SPELLINGS))
    tokens: list[str] = []
    end, after_unspaced = 0, False
    for match in _TOKEN.finditer(text):
        unspaced = match.lastindex == 1
        if (unspaced or after_unspaced) and tokens and text[end : match.start()].strip("\u200b"):
            tokens.append(SPACE)
        tokens.append(match[0])
        end, after_unspaced = match.end(), unspaced
    return tokens


def _das(sentence: str) -> list[str]:
    return "".join(c for c in sentence.lower() if c.isalpha() or c.isspace()).split()


def _tsrm(sentence: str) -> list[str]:
    return re.sub(r'[,:!_;\-.?/"\\]', " ", sentence.lower()).split()


RULES: dict[str, Callable[[str], list[str]]] = {"unicode": _unicode, "das": _das, "tsrm": _tsrm}


def check_rules(rules: str) -> None:
    if rules not in RULES:
        raise DvcError(f"no text rules are named {rules!r}; choose from {', '.join(RULES)}")


def tokenize(sentence: str, rules: str = "unicode") -> list[str]:
    """Split a sentence into lower-case tokens.

    `unicode` keeps the letters, marks and digits of every script, and takes scripts without spaces one
    character at a time. `das` drops all but letters. `tsrm` turns punctuation into spaces.
    """
    check_rules(rules)
    return RULES[rules](sentence)


def piece(token: str, rules: str = "unicode") -> str:
    if rules == "unicode":
        if token == SPACE:
            return "  "  # Glue may take one.
        if _IS_UNSPACED(token):
            return token + _GLUE
    return " " + token


def join_pieces(pieces: Iterable[str]) -> str:
    text = "".join(pieces)
    for pattern, replacement in JOIN_FIXES:
        text = re.sub(pattern, replacement, text)
    return text
