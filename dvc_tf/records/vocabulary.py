"""The words that a model knows, and their ids."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records.tokens import check_rules, join_pieces, piece, tokenize
from dvc_tf.storage import digests

PAD, START, END, UNKNOWN = 0, 1, 2, 3
MARKERS = ("<pad>", "<start>", "<end>", "<unknown>")
FORMAT_VERSION = 1
_FIRST = len(MARKERS)


@dataclass(frozen=True)
class Vocabulary:
    """The four markers, then words by falling count, so that a minimum count cuts off the tail.

    `counts` is parallel to `words`, with 0 for the markers. `rules` names the text rules.
    """

    words: tuple[str, ...] = field(repr=False)
    counts: tuple[int, ...] = field(repr=False)
    rules: str = "unicode"

    def __post_init__(self) -> None:
        check_rules(self.rules)
        if self.words[:_FIRST] != MARKERS or len(self.words) != len(self.counts):
            raise ValueError("a vocabulary starts with the four markers and has one count a word")

    @classmethod
    def build(cls, sentences: Iterable[str], rules: str = "unicode") -> "Vocabulary":
        counts = Counter(token for sentence in sentences for token in tokenize(sentence, rules))
        return cls._of(sorted(counts.items(), key=lambda item: (-item[1], item[0])), rules)

    @classmethod
    def _of(cls, entries: list[tuple[str, int]], rules: str) -> "Vocabulary":
        return cls(
            MARKERS + tuple(w for w, _ in entries), (0,) * _FIRST + tuple(n for _, n in entries), rules
        )

    def _entries(self) -> list[tuple[str, int]]:
        return list(zip(self.words[_FIRST:], self.counts[_FIRST:], strict=True))

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words[_FIRST:], _FIRST)}

    @cached_property
    def pieces(self) -> tuple[str, ...]:
        """What each id adds to a sentence, before `tokens.JOIN_FIXES`."""
        return ("",) * _FIRST + tuple(piece(word, self.rules) for word in self.words[_FIRST:])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for vocabularies that give every sentence the same ids."""
        return digests.short(json.dumps([self.rules, self.words]).encode())

    def cut(self, min_count: int) -> "Vocabulary":
        """Only the words seen at least `min_count` times."""
        return self._of([(word, n) for word, n in self._entries() if n >= min_count], self.rules)

    def extended(self, other: "Vocabulary") -> "Vocabulary":
        """This vocabulary with its ids kept, then the words that only `other` has. Counts add up."""
        if other.rules != self.rules:
            raise DvcError(
                f"a vocabulary made with the text rules {self.rules!r} cannot take words made with "
                f"{other.rules!r}; preprocess again with --text-rules {self.rules}"
            )
        counts = Counter(dict(self._entries()))
        counts.update(dict(other._entries()))
        return self._of(list(counts.items()), self.rules)

    def encode(self, sentence: str) -> list[int]:
        """The sentence's ids, without START and END."""
        ids = self._ids
        return [ids.get(token, UNKNOWN) for token in tokenize(sentence, self.rules)]

    def decode(self, ids: Iterable[int]) -> str:
        """The text up to the first END. Markers write nothing."""
        return join_pieces(self.pieces[i] for i in takewhile(lambda i: i != END, ids))

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "rules": self.rules,
            "words": self.words,
            "counts": self.counts,
        }

    def save(self, path: storage.PathLike) -> None:
        storage.write_json(path, self.to_json())

    @classmethod
    def from_json(cls, value: Any, path: storage.PathLike) -> "Vocabulary":
        try:
            if value["format_version"] != FORMAT_VERSION:
                raise DvcError(f"{path}: vocabulary format {value['format_version']} needs a newer dvc-tf")
            return cls(tuple(value["words"]), tuple(value["counts"]), value["rules"])
        except (KeyError, TypeError, ValueError) as error:
            raise DvcError(f"{path}: not a dvc-tf vocabulary") from error

    @classmethod
    def load(cls, path: storage.PathLike) -> "Vocabulary":
        return cls.from_json(storage.read_json(path), path)
