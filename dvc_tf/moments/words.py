"""Exact words, in any script. Case, accents and punctuation do not count."""

import functools
import unicodedata
import zlib
from collections.abc import Callable, Iterable
from importlib import resources
from typing import NamedTuple

import numpy as np
import regex

PHRASE, ALL_WORDS, SOME_NAME = 3.0, 2.0, 1.0
"""How exactly a sentence holds a text. One with only some of its names lies between the last two."""
RUN = 3
"""In a script without spaces, so many characters in a row count as a word."""

# Korean has spaces, but its particles join the word before.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_CHARACTER = rf"[[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]"
_OTHER = rf"\p{{N}}+|\p{{So}}|[[\p{{L}}\p{{M}}]--[{_UNSPACED}\ufe0f]]+"
_TOKEN = regex.compile(rf"(?V1){_CHARACTER}|{_OTHER}")
_WORD = regex.compile(rf"(?V1)({_CHARACTER}+)|{_OTHER}")
_IGNORED = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{Mn}+|[\u00ad\u200c\u200d]|(?<=\d),(?=\d{3}\b)"
)
_LATIN, _FOREIGN = (
    regex.compile(r"\p{Latin}"),
    regex.compile(r"(?V1)[[\p{L}\p{M}]--[\p{Latin}\p{Inherited}]]+"),
)
_SMALL_WORDS = frozenset(
    regex.findall(
        r"\w+",
        "a an the of in on at to and or then is are was were be been being has have had with his her its "
        "their it they he she i we you him them for from by into as that this there who which while when "
        "where after before some s t",
    )
)


@functools.cache
def everyday_sentences() -> list[str]:
    """What videos commonly show, in plain words."""
    return resources.files(__package__).joinpath("everyday.txt").read_text("utf-8").splitlines()


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text)))


def _number(token: str) -> int:
    """Its last bit tells of a capital."""
    return zlib.crc32(token.casefold().encode()) & ~1 | token[0].isupper()


def tokens(text: str) -> list[int]:
    """A number for each word, and for each character of a script without spaces."""
    return [_number(token) for token in _TOKEN.findall(_plain(text))]


def english(text: str) -> str:
    """What the encoders can read of a text. To them all texts in another script mean much the same."""
    latin, foreign = len(_LATIN.findall(text)), sum(map(len, _FOREIGN.findall(text)))
    return " ".join(_FOREIGN.sub(" ", text).split()) if latin > foreign else ""


class Term(NamedTuple):
    """A word of a text. A usual word of English is a name only in a sentence that also has its capital."""

    tokens: tuple[int, ...]
    is_name: bool
    needs_capital: bool = False


def _term(word: str, is_known: Callable[[str], bool]) -> Term:
    own = tuple(tokens(word))
    if word.isnumeric():
        return Term(own, len(word) > 1)
    if word.casefold() in " ".join(everyday_sentences()).split():
        return Term(own, False)
    if len(word) > 2 and not (_LATIN.match(word) and is_known(word)):
        return Term(own, True)
    return Term(own, word[0].isupper(), needs_capital=True)


def terms(text: str, is_known: Callable[[str], bool]) -> list[Term]:
    """The words that tell something. `is_known` says whether one is a usual word of English."""
    found = []
    for word in _WORD.finditer(_plain(text)):
        if word[1]:
            own = tuple(tokens(word[0]))
            found += [Term(own[at : at + RUN], len(own) > 1) for at in range(max(1, len(own) - RUN + 1))]
        elif word[0].casefold() not in _SMALL_WORDS:
            found.append(_term(word[0], is_known))
    return list(dict.fromkeys(found))


class Concordance:
    """All sentences' `tokens` in a row, and the `counts` of each sentence's."""

    def __init__(self, tokens: np.ndarray, counts: np.ndarray) -> None:
        self._tokens, self._ends = tokens, np.cumsum(counts, dtype=np.int64)

    def _holding(self, run: Iterable[int], capital: bool = False) -> np.ndarray:
        """The sentences in which a run of tokens starts or ends: subtitles break a phrase anywhere."""
        first, *rest = run
        starts = self._tokens[: max(0, len(self._tokens) - len(rest))]
        places = np.flatnonzero((starts if capital else starts | 1) == first | 1)
        for step, token in enumerate(rest, 1):
            places = places[self._tokens[places + step] | 1 == token | 1]
        held = np.zeros(len(self._ends), bool)
        for step in {0, len(rest)}:
            held[np.searchsorted(self._ends, places + step, "right")] = True
        return held

    def match(self, text: str, is_known: Callable[[str], bool]) -> tuple[np.ndarray, np.ndarray]:
        """Each sentence's share of the text's words, rare ones counting most, and its exactness."""
        wanted, count = terms(text, is_known), len(self._ends)
        share, named, total, all_names = np.zeros(count), np.zeros(count), 0.0, 0.0
        for term in wanted:
            held = self._holding(term.tokens)
            weight = np.log((count + 1) / (held.sum() + 0.5))
            share[held] += weight
            total += weight
            if term.is_name:
                named[self._holding(term.tokens, capital=True) if term.needs_capital else held] += weight
                all_names += weight
        exact = np.where(named > 0, SOME_NAME + (ALL_WORDS - SOME_NAME) * named / (all_names or 1), 0)
        if wanted:
            exact[share == total] = ALL_WORDS
        if phrase := tokens(text):
            exact[self._holding(phrase)] = PHRASE
        return share / (total or 1), exact
