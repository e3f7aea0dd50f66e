"""The three jobs that every protocol needs done, and the built-in way of doing them."""

from collections.abc import Sequence

import numpy as np

from dvc_tf.metrics.bleu import bleu_counts, bleu_scores
from dvc_tf.metrics.cider import cider_of_items
from dvc_tf.metrics.corpora import Corpora
from dvc_tf.metrics.meteor.counts import meteor_counts
from dvc_tf.metrics.meteor.formula import poolable
from dvc_tf.metrics.ngrams import number_ngrams
from dvc_tf.metrics.rouge import rouge_scores
from dvc_tf.metrics.tokenizer import tokenize


class Scorers:
    """The built-in scorers. With `unicode`, text outside ASCII is kept, which is not official."""

    def __init__(self, unicode: bool = False) -> None:
        self.unicode = unicode

    def close(self) -> None:
        """Stop any program that the scorers started. The built-in ones start none."""

    def tokenize(self, sentences: Sequence[str]) -> list[str]:
        return [tokenize(sentence, self.unicode) for sentence in sentences]

    def meteor_counts(self, texts: Sequence[str], pairs: np.ndarray) -> np.ndarray:
        return meteor_counts(texts, pairs)

    def overlap_scores(self, corpora: Corpora) -> dict[str, np.ndarray]:
        """BLEU 1 to 4, ROUGE-L and CIDEr of each corpus."""
        ngrams = number_ngrams(map(str.split, corpora.texts))
        cider = cider_of_items(ngrams, corpora.pairs, corpora.item_offsets, corpora.corpus_offsets)
        return {
            **bleu_scores(corpora.sum_by_corpus(bleu_counts(ngrams, corpora.pairs, corpora.item_offsets))),
            "ROUGE_L": corpora.mean_by_corpus(rouge_scores(corpora)),
            "CIDEr": corpora.mean_by_corpus(cider),
        }

    def poolable_counts(self, texts: Sequence[str], pairs: np.ndarray) -> np.ndarray:
        """METEOR's counts, ready to be added up. A pair that comes again is not aligned again."""
        codes, places = np.unique(pairs[:, 0] * len(texts) + pairs[:, 1], return_inverse=True)
        return poolable(self.meteor_counts(texts, np.stack(np.divmod(codes, len(texts)), axis=1)))[places]
