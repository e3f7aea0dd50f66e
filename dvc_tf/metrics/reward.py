"""Sentence-level scores as a reward for self-critical training."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.bleu import BLEU_NAMES, bleu_counts, bleu_scores
from dvc_tf.metrics.cider import cider_of_pairs, rarities
from dvc_tf.metrics.corpora import number_texts
from dvc_tf.metrics.meteor.counts import meteor_counts
from dvc_tf.metrics.meteor.formula import meteor_score, poolable
from dvc_tf.metrics.ngrams import Ngrams, number_ngrams
from dvc_tf.metrics.tokenizer import tokenize

REWARD_METRICS = ("METEOR", "CIDEr", "CIDEr_video", *BLEU_NAMES)


def _cider_by_video(ngrams: Ngrams, pairs: np.ndarray, videos: np.ndarray) -> np.ndarray:
    numbers, offsets, keys = ngrams
    held = {
        text: np.unique(numbers[:, offsets[text] : offsets[text + 1]]) for text in set(pairs[:, 1].tolist())
    }
    scores, tally = np.zeros(len(pairs)), np.zeros((len(keys), 2), np.int64)
    for video in np.unique(videos):
        own = np.flatnonzero(videos == video)
        grams, documents = np.unique(
            np.concatenate([held[text] for text in pairs[own, 1]]), return_counts=True
        )
        rarity = np.full(len(keys), np.log(len(own)))
        rarity[grams] -= np.log(documents)
        scores[own] = cider_of_pairs(ngrams, pairs[own], rarity, tally)
    return scores


class Reward:
    """A weighted sum of sentence scores, each as the evaluator gives it: CIDEr up to 10, the others up to 1.

    Sentences go in as written, in any script. Calls are thread-safe, and memory does not grow with them.

    Args:
        weights: The weight of each of METEOR, CIDEr, CIDEr_video and Bleu_1 to Bleu_4 that is wanted.
            CIDEr_video counts document frequencies in one video's references, as the dense protocol does.
        corpus: The training sentences. Each is one document for CIDEr; other metrics do not read them.
    """

    def __init__(self, weights: Mapping[str, float], corpus: Iterable[str] = ()) -> None:
        if unknown := weights.keys() - set(REWARD_METRICS):
            raise DvcError(f"unknown reward {min(unknown)!r}; choose among {', '.join(REWARD_METRICS)}")
        self._weights = {name: weight for name, weight in weights.items() if weight}
        if not self._weights or not np.isfinite(list(self._weights.values())).all():
            raise DvcError(f"the reward needs finite weights that are not all 0, but has {dict(weights)}")
        if "CIDEr" in self._weights:
            ngrams = number_ngrams(tokenize(s, unicode=True).split() for s in corpus)
            size = len(ngrams.offsets) - 1
            if size < 2:
                raise DvcError(f"a CIDEr reward needs at least 2 training sentences, but has {size}")
            self._keys, self._rarity = ngrams.keys, rarities(ngrams, np.arange(size))
            self._unseen_rarity = np.log(size)

    def __call__(
        self, hypotheses: Sequence[str], references: Sequence[str], videos: np.ndarray | None = None
    ) -> np.ndarray:
        """The reward, float32 [N], of each hypothesis against the reference in the same place.

        For CIDEr_video, `videos` [N] numbers each pair's video; by default all are of one.
        """
        if len(hypotheses) != len(references):
            raise ValueError(f"{len(hypotheses)} hypotheses for {len(references)} references")
        sentences, numbers = number_texts([*hypotheses, *references])
        texts = [tokenize(sentence, unicode=True) for sentence in sentences]
        pairs, scores = np.ascontiguousarray(numbers.reshape(2, -1).T), {}
        if "METEOR" in self._weights:
            scores["METEOR"] = meteor_score(poolable(meteor_counts(texts, pairs)))
        if self._weights.keys() != {"METEOR"}:
            ngrams = number_ngrams(map(str.split, texts))
            if "CIDEr" in self._weights:
                scores["CIDEr"] = self._cider(ngrams, pairs)
            if "CIDEr_video" in self._weights:
                videos = np.zeros(len(pairs)) if videos is None else videos
                scores["CIDEr_video"] = _cider_by_video(ngrams, pairs, videos)
            if self._weights.keys() - scores.keys():
                scores |= bleu_scores(bleu_counts(ngrams, pairs, np.arange(len(pairs) + 1)))
        return np.asarray(sum(weight * scores[name] for name, weight in self._weights.items()), np.float32)

    def _cider(self, ngrams: Ngrams, pairs: np.ndarray) -> np.ndarray:
        places = self._keys.searchsorted(ngrams.keys).clip(max=len(self._keys) - 1)
        rarity = np.where(self._keys[places] == ngrams.keys, self._rarity[places], self._unseen_rarity)
        return cider_of_pairs(ngrams, pairs, rarity, np.zeros((len(rarity), 2), np.int64))
