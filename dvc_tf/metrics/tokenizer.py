"""The official preparation of a caption: Penn Treebank tokens in lower case, without punctuation.

It differs from Stanford's tokenizer in these ways:

- Stanford's peeks at the next caption, so a final "plan B." or "no." keeps or loses its dot by batch order.
  Here a neutral word always comes next: "b." keeps the dot, and "no." loses it.
- A carriage return, vertical tab or form feed becomes a space. Officially it shifts all later captions.
- No token is longer than 1000 characters, and no markup tag continues into the next caption.
- "|||" is always three words, never a field separator.
- Other unusual runs of symbols may split differently: the rules are checked against the jar's output only.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator

import regex

from dvc_tf.metrics.memo import Memo
from dvc_tf.metrics.token_rules import FUSED, RULES

_PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
_BLANKS = re.compile("[\n\r\v\f]")
_ERASED = re.compile("[\n\r\v\f\x80-\U0010ffff]")
# Where a rule might read past a space. Any other sentence can be split at its spaces first.
_CROSSES_SPACES = re.compile(r"[<\x1c-\x1f]|[\d.)]\s+[\d.]|\.\s+[A-Z]")
_PLAIN_WORD = re.compile(r" *+(?:([A-Za-z\x80-\U0010ffff]++)(?=,?\s))?", re.ASCII)
_REACH = 1000  # The characters that a rule may read. Without a limit, long junk takes quadratic time.


def erase_non_ascii(sentence: str) -> str:
    """Also blank what the official tokenizer would take for the end of a line."""
    return _ERASED.sub(" ", sentence)


def drop_punctuation(tokens: str) -> str:
    return " ".join(token for token in tokens.rstrip().split(" ") if token not in _PUNCTUATION)


@functools.cache
def _script_patterns() -> tuple[regex.Pattern, ...]:
    unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    return (
        regex.compile(r"[\p{Cf}\p{Variation_Selector}]"),
        regex.compile(r"(?![\x00-\x7f])[\p{P}\p{Z}\p{Cc}\p{Cs}]"),
        regex.compile(rf"(?![\x00-\x7f])[\p{{S}}{unspaced}]\p{{M}}*"),
    )


def separate_scripts(sentence: str) -> str:
    """Outside ASCII: blank punctuation, and make a word of each symbol or character of an unspaced script."""
    invisible, punctuation, lone = _script_patterns()
    sentence = unicodedata.normalize("NFKC", sentence).replace("’", "'")
    return lone.sub(r" \g<0> ", punctuation.sub(" ", invisible.sub("", sentence)))


def _scan(text: str) -> Iterator[str]:
    place, end = 0, len(text)
    text += "\nx\n"  # Some rules look ahead. This is a next line that none of them reacts to.
    while place < end:
        plain = _PLAIN_WORD.match(text, place)
        assert plain
        if plain[1] and plain[1].lower() not in FUSED:
            yield plain[1]
            place = plain.end()
            continue
        place = plain.start(1) if plain[1] else plain.end()
        matches = (
            (match, rule) for rule in RULES if (match := rule.pattern.match(text, place, place + _REACH))
        )
        match, rule = max(matches, key=lambda found: found[0].end())
        token = match["token"] if rule.pattern.groups else match[0]
        place += len(token)
        yield rule.rewrite(token)


def _tokens(text: str) -> str:
    return drop_punctuation(" ".join(token.replace(" ", "\xa0") for token in _scan(text) if token).lower())


_TOKENS = Memo(_tokens)


def tokenize(sentence: str, unicode: bool = False) -> str:
    """The words that the scorers see, parted by single spaces. With `unicode`, every script is kept."""
    if not (sentence.isascii() and sentence.isprintable()):
        sentence = _BLANKS.sub(" ", separate_scripts(sentence)) if unicode else erase_non_ascii(sentence)
    if _CROSSES_SPACES.search(sentence):
        return _tokens(sentence)
    return " ".join([tokens for word in sentence.split(" ") if (tokens := _TOKENS[word])])
