"""Short questions to SmolVLM about one picture. Its answers come with their chances."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.hub.smolvlm import PICTURE, Cache, SmolVlm
from dvc_tf.pretrained.local import ANSWER, AROUND, END, plain_tokens

MAX_TOKENS = 8


class Question(NamedTuple):
    """The answer is made to begin with `opening`, so that its next word is the one that counts."""

    text: str
    opening: str


class Questioner:
    """Questions about the same picture, one after the other, share the work of reading it."""

    def __init__(self, model: SmolVlm) -> None:
        self._model, self._end = model, model.encode(END)[0]
        self._seen: tuple[np.ndarray | None, Cache] = None, []

    def choose(self, picture: np.ndarray, question: Question, words: Sequence[str]) -> np.ndarray:
        """The chance that the answer goes on with each of `words`, as far as its first token tells."""
        [log_probs], _ = self._read(self._tokens(question), self._look(picture))
        return np.exp(log_probs[[self._model.encode(f" {word}")[0] for word in words]])

    def finish(self, picture: np.ndarray, question: Question, least: float) -> list[tuple[str, float]]:
        """The likeliest answer's words, each with the chance of the answer so far, while that is `least`."""
        tokens, cache, chance = self._tokens(question), self._look(picture), 1.0
        words: list[tuple[str, float]] = []
        for _ in range(MAX_TOKENS):
            [log_probs], cache = self._read(tokens, cache)
            tokens = [int(log_probs.argmax())]
            piece = self._model.decode(tokens)
            if tokens == [self._end] or piece.strip() in (".", ","):
                return [*words, (".", chance)]
            chance *= math.exp(log_probs.max())
            if words and not piece.startswith(" "):
                piece = words.pop()[0] + piece
            if chance < least:
                break
            words.append((piece.strip(), chance))
        return words

    def chance(self, picture: np.ndarray, question: Question, text: str) -> float:
        """The chance that the answer goes on with `text`."""
        answer = self._model.encode(f" {text}")
        log_probs, _ = self._read(self._tokens(question) + answer[:-1], self._look(picture), len(answer))
        return math.exp(log_probs[np.arange(len(answer)), answer].sum())

    def _tokens(self, question: Question) -> list[int]:
        return plain_tokens(self._model, question.text) + self._model.encode(f"{ANSWER} {question.opening}")

    def _look(self, picture: np.ndarray) -> Cache:
        seen, cache = self._seen
        if seen is not picture:
            rows, encode = self._model.see(picture), self._model.encode
            tokens = encode(f"<|im_start|>User:{AROUND}<global-img>") + [PICTURE] * len(rows) + encode(AROUND)
            size = len(tokens)
            _, cache = self._model.read(tokens, range(size), np.tri(size, dtype=bool), None, [rows])
            self._seen = picture, cache
        return cache

    def _read(self, tokens: Sequence[int], cache: Cache, last: int = 1) -> tuple[np.ndarray, Cache]:
        before, size = cache[0].shape[1], len(tokens)
        visible = np.tri(size, before + size, before, dtype=bool)
        return self._model.read(tokens, range(before, before + size), visible, cache, last=last)
