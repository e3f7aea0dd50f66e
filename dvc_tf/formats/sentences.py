"""A capital and a full stop, by the rules of the sentence's own script."""

from collections import Counter

import regex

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


def _full_stop(sentence: str) -> str:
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
