"""Choose among an event's sentences, and say how far to trust the choice.

The likeliest sentence often holds a guess. The one that agrees best with the others keeps what they have in
common (minimum Bayes risk), and a picture-and-text encoder checks it against the frames.
"""

import collections
import math
from collections.abc import Sequence

import numpy as np

from dvc_tf.captioning.pretrained import wording
from dvc_tf.captioning.pretrained.consensus import Rarities
from dvc_tf.captioning.pretrained.describer import Request, Wishes
from dvc_tf.errors import DvcError
from dvc_tf.media.encoders import EncodeText
from dvc_tf.timeline import Evidence

# A sentence's merit is its agreement with the others in words and in meaning, each up to 1, and:
PER_LIKENESS = 2.0  # of its cosine with the frames
PER_EXTRA_WORD, USUAL_WORDS = -0.02, 7
FOR_A_NAME = -1.0  # that the user's words and the speech do not have
FOR_A_FRAGMENT, LEAST_WORDS = -1.0, 4
FOR_THE_SAME_PERSON = 0.15  # as in an earlier event that looks alike
# An adapter's sentence has its agreement by CIDEr, up to 1, and:
ADAPTED_PER_LIKENESS, SHORTLIST = 0.6, 8  # Only that many of the best are held against the frames.
PER_FAITHFULNESS = 3.0  # of its words' cosine with those of a sentence that is known to hold
# The log-odds that the chosen one has nothing wrong in it (docs/pretrained.md):
BASE, ODDS_PER_LIKENESS, ODDS_PER_AGREEMENT = -2.4, 3.6, 3.0
UNLIKE, ODDS_OF_A_LONE_DRAFT = 0.14, 11.0  # per cosine above that. These two are not fitted.
UNKNOWN_SCORE = 0.5
SHOWN_DRAFTS = 3
NO_WISHES = Wishes()

Chosen = tuple[str, float, tuple[Evidence, ...]]
"""The sentence, its score, and the commonest drafts with their shares."""


def choose(
    drafts: Sequence[str], row: np.ndarray, encode_text: EncodeText, request: Request, wishes: Wishes
) -> Chosen:
    """`row` stands for the frames. Names and odd lengths are marked down."""
    counts = collections.Counter(drafts)
    sentences, shares = list(counts), _shares(counts)
    in_words = overlaps(sentences)
    meanings = np.array([meaning(sentence, encode_text, wishes, row) for sentence in sentences])
    merits = in_words @ shares + meanings @ (shares @ meanings) + PER_LIKENESS * (meanings @ row)
    merits += [_manners(sentence, request, wishes) for sentence in sentences]
    best = int(merits.argmax())
    if len(drafts) == 1:
        score = probability(ODDS_OF_A_LONE_DRAFT * (meanings[best] @ row - UNLIKE))
        return sentences[best], score if meanings.any() else UNKNOWN_SCORE, ()
    return _rated(sentences[best], meanings[best] @ row, in_words[best] @ shares, counts)


def choose_adapted(
    drafts: Sequence[str], row: np.ndarray, encode_text: EncodeText, rarities: Rarities, known: str
) -> Chosen:
    """An adapter's drafts stand in for what the user would write, so the best one gains most CIDEr on them.

    Drafts that reword a `known` sentence gain by keeping to it.
    """
    counts = collections.Counter(drafts)
    sentences, shares = list(counts), _shares(counts)
    with_known = overlaps([known, *sentences])  # An empty one overlaps nothing.
    faithfulness, in_words = with_known[0, 1:], with_known[1:, 1:]
    merits = rarities.agreement(sentences) @ shares + PER_FAITHFULNESS * faithfulness
    shortlist = np.argsort(-merits, kind="stable")[:SHORTLIST]
    likeness = np.array([meaning(sentences[place], encode_text, NO_WISHES, row) @ row for place in shortlist])
    best = (merits[shortlist] + ADAPTED_PER_LIKENESS * likeness).argmax()
    chosen = shortlist[best]
    return _rated(sentences[chosen], likeness[best], in_words[chosen] @ shares, counts)


def _shares(counts: collections.Counter[str]) -> np.ndarray:
    return np.array(list(counts.values())) / counts.total()


def _rated(sentence: str, likeness: float, agreement: float, counts: collections.Counter[str]) -> Chosen:
    commonest = counts.most_common(SHOWN_DRAFTS)
    evidence = tuple(Evidence(text, count / counts.total()) for text, count in commonest)
    odds = BASE + ODDS_PER_LIKENESS * likeness + ODDS_PER_AGREEMENT * agreement
    return sentence, probability(odds), evidence


def _manners(sentence: str, request: Request, wishes: Wishes) -> float:
    merit, length = 0.0, len(wording.words(sentence))
    if wishes.prompt is None:
        merit += PER_EXTRA_WORD * max(length - USUAL_WORDS, 0)
        if length < LEAST_WORDS:
            merit += FOR_A_FRAGMENT
        if wording.names(sentence) - set(wording.words(f"{wishes.context or ''} {request.speech}")):
            merit += FOR_A_NAME
    person = wording.subject(request.earlier)
    if person is not None and wording.subject(sentence) == person:
        merit += FOR_THE_SAME_PERSON
    return merit


def meaning(sentence: str, encode_text: EncodeText, wishes: Wishes, like: np.ndarray) -> np.ndarray:
    """The sentence's row. One that the encoder cannot read, being long or not English, is like nothing."""
    try:
        return encode_text(sentence) if wishes.english else np.zeros_like(like)
    except DvcError:
        return np.zeros_like(like)


def probability(log_odds: float) -> float:
    return round(1 / (1 + math.exp(-log_odds)), 3)


def overlaps(sentences: Sequence[str]) -> np.ndarray:
    """[S, S]: the mean cosine of two sentences' words and of their pairs of words. Links count for little."""
    total = np.zeros((len(sentences), len(sentences)))
    for order in (1, 2):
        bags = [
            collections.Counter(zip(*(words[i:] for i in range(order)), strict=False))
            for words in map(wording.words, sentences)
        ]
        weights = {g: 0.15 + sum(w not in wording.LINK_WORDS for w in g) ** 0.5 for bag in bags for g in bag}
        vectors = np.array([[bag[gram] * weight for gram, weight in weights.items()] for bag in bags])
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        total += vectors @ vectors.T / 2
    return total
