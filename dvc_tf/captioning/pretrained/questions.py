"""Short questions about one picture, to the describer and to the encoder. Answers come with their chances."""

import functools
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained.drafts import END
from dvc_tf.captioning.pretrained.local import ANSWER, AROUND, picture_prompt, plain_tokens
from dvc_tf.captioning.pretrained.scan import unit
from dvc_tf.hub.smolvlm import Cache, SmolVlm
from dvc_tf.media.encoders import Encode, EncodeText
from dvc_tf.timeline import Evidence

MAX_TOKENS = 8


class Question(NamedTuple):
    """The answer is made to begin with `opening`, so that its next word is the one that counts."""

    text: str
    opening: str


class Questioner:
    """Questions about the same picture, one after the other, share the work of reading it."""

    def __init__(self, model: SmolVlm) -> None:
        self._model, self._end = model, model.encode(END)[0]
        self._last = threading.local()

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

    def next_words(self, picture: np.ndarray, question: Question, count: int) -> list[Evidence]:
        """The likeliest tokens with which the answer goes on, each with its chance."""
        [log_probs], _ = self._read(self._tokens(question), self._look(picture))
        tokens = np.argsort(-log_probs)[:count].tolist()
        return [Evidence(self._model.decode([token]).strip(), math.exp(log_probs[token])) for token in tokens]

    def _tokens(self, question: Question) -> list[int]:
        return plain_tokens(self._model, question.text) + self._model.encode(f"{ANSWER} {question.opening}")

    def _look(self, picture: np.ndarray) -> Cache:
        if getattr(self._last, "picture", None) is not picture:
            rows = self._model.see(picture)
            tokens = picture_prompt(self._model, len(rows)) + self._model.encode(AROUND)
            size = len(tokens)
            _, cache = self._model.read(tokens, range(size), np.tri(size, dtype=bool), None, [rows])
            self._last.picture, self._last.cache = picture, cache
        return self._last.cache

    def _read(self, tokens: Sequence[int], cache: Cache) -> tuple[np.ndarray, Cache]:
        before, size = cache[0].shape[1], len(tokens)
        visible = np.tri(size, before + size, before, dtype=bool)
        return self._model.read(tokens, range(before, before + size), visible, cache)


class Likeness:
    """A picture-and-text encoder's choice among descriptions."""

    def __init__(self, encode: Encode, encode_text: EncodeText) -> None:
        self._encode, self._meaning = encode, functools.lru_cache(256)(encode_text)

    def rows(self, pictures: Iterable[np.ndarray]) -> np.ndarray:
        return unit(np.array(list(self._encode(pictures))))

    def shares(self, rows: np.ndarray, options: Mapping[str, Sequence[str]]) -> dict[str, float]:
        """Averaged over the `rows` of some views. Each option has several wordings."""
        meanings = np.array(
            [np.mean([self._meaning(text) for text in texts], 0) for texts in options.values()]
        )
        logits = 100 * rows @ unit(meanings).T
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return dict(zip(options, (odds / odds.sum(1, keepdims=True)).mean(0).tolist(), strict=True))
