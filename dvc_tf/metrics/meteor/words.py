"""What METEOR knows of each word, packed as int32 values for the compiled loops."""

import array
import functools
import re
import zlib

import numpy as np
from snowballstemmer.english_stemmer import EnglishStemmer  # Not `stemmer()`, which may pick PyStemmer.

from dvc_tf.metrics.memo import Memo
from dvc_tf.metrics.meteor.index import jar_lines, load_index
from dvc_tf.metrics.meteor.normalize import normalize, splits_at_spaces

_ENDINGS = re.findall(  # WordNet's rules for the base of a regular form. The first that gives a word counts.
    r"(\w+)>(\w*)",
    "s> ses>s xes>x zes>z ches>ch shes>sh men>man ies>y es>e es> ed>e ed> ing>e ing> er> est> er>e est>e",
)


@functools.cache
def _function_words() -> frozenset[str]:
    return frozenset(jar_lines("function/english.words"))


@functools.cache
def _irregular_bases() -> dict[str, list[str]]:
    lines = jar_lines("synonym/english.exceptions")
    bases: dict[str, list[str]] = {}
    for base, forms in zip(lines[::2], lines[1::2], strict=True):
        for form in forms.split():
            bases.setdefault(form, []).append(base)
    return bases


def _find(words: np.ndarray, word: str) -> int:
    key = word.encode()
    if len(key) > words.itemsize:  # NumPy would copy the array to a wider type.
        return -1
    place = int(words.searchsorted(np.array(key, words.dtype)))
    return place if place < len(words) and words[place] == key else -1


def _own_synsets(word: str) -> list[int]:
    index = load_index()
    place = _find(index.lemmas, word)
    if place < 0:
        return []
    return index.synsets[index.synset_offsets[place] : index.synset_offsets[place + 1]].tolist()


def _base_synsets(word: str) -> list[int]:
    if word in _irregular_bases():
        return [synset for base in _irregular_bases()[word] for synset in _own_synsets(base)]
    if len(word) > 2 and not word.endswith("ss"):
        for ending, replacement in _ENDINGS:
            if word.endswith(ending) and (synsets := _own_synsets(word[: -len(ending)] + replacement)):
                return synsets
    return []


def _key(word: str) -> int:
    """Java's string hash, by which the jar compares words. In other alphabets it collides too often."""
    if word.isascii():
        value = 0
        for code in word.encode():
            value = (31 * value + code) & 0xFFFFFFFF
    else:
        value = zlib.crc32(word.encode())
    return value - 2**32 if value >= 2**31 else value  # Signed, as in Java.


def _pack_word(word: str) -> bytes:
    """The word's key, its stem's key, 1 for a function word, its trie node or -1, and n sorted synsets.

    The synsets are preceded by n.
    """
    synsets = sorted({*_own_synsets(word), *_base_synsets(word)})
    stem = EnglishStemmer().stemWord(word) if word.isascii() else word
    head = [_key(word), _key(stem), word in _function_words(), _find(load_index().words, word), len(synsets)]
    return array.array("i", head + synsets).tobytes()


_WORDS = Memo(_pack_word)
_TOKENS = Memo(lambda token: b"".join(map(_WORDS.__getitem__, normalize(token))))


def pack_sentence(text: str) -> bytes:
    """`_pack_word` of each word of a tokenized sentence."""
    if splits_at_spaces(text):
        return b"".join(map(_TOKENS.__getitem__, text.split(" ")))
    return b"".join(map(_WORDS.__getitem__, normalize(text)))
