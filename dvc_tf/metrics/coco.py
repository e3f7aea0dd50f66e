"""Captions of true events as one corpus, each against all its references, as COCO and MSR-VTT are scored.

Reference events with the same start and end, in any file, are one event. Each needs a caption that starts
within MAX_START_GAP seconds of it. Videos without predictions are left out.
"""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.bleu import bleu_counts, bleu_scores
from dvc_tf.metrics.cider import cider_of_items
from dvc_tf.metrics.corpora import Corpora, number_texts, offsets_of
from dvc_tf.metrics.dense import TEXT_METRICS
from dvc_tf.metrics.detection import Videos, scored_videos
from dvc_tf.metrics.meteor.formula import meteor_score
from dvc_tf.metrics.ngrams import number_ngrams
from dvc_tf.metrics.rouge import rouge_scores
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.timeline import Event

MAX_START_GAP = 0.5  # Seconds between a true event's start and its caption's.

Item = Sequence[str]  # A caption, then its references.


def _corpus(items: Sequence[Item]) -> Corpora:
    texts, pairs = number_texts(text for own, *true in items for other in true for text in (own, other))
    return Corpora(
        texts, pairs.reshape(-1, 2), offsets_of(len(item) - 1 for item in items), offsets_of([len(items)])
    )


def _best_meteor_counts(corpora: Corpora, scorers: Scorers) -> np.ndarray:
    """Each item's counts against the reference that gives it the highest METEOR."""
    counts = scorers.poolable_counts(corpora.texts, corpora.pairs)
    by_item = np.split(meteor_score(counts), corpora.item_offsets[1:-1])
    return counts[corpora.item_offsets[:-1] + [values.argmax() for values in by_item]]


def _tokenized(items: Sequence[Item], scorers: Scorers) -> list[Item]:
    raw = list(dict.fromkeys(sentence for item in items for sentence in item))
    tokenized = dict(zip(raw, scorers.tokenize(raw), strict=True))
    return [[tokenized[sentence] for sentence in item] for item in items]


def corpus_scores(items: Sequence[Item], scorers: Scorers, meteor: bool = True) -> dict[str, float]:
    """Each text metric, run once over items that are already tokenized."""
    corpora = _corpus(items)
    scores = scorers.overlap_scores(corpora)
    if meteor:
        scores["METEOR"] = meteor_score(corpora.sum_by_corpus(_best_meteor_counts(corpora, scorers)))
    return {name: float(scores[name][0]) for name in TEXT_METRICS if name in scores}


def _nearest(ordered: Sequence[float], value: float) -> float:
    place = bisect.bisect(ordered, value)
    return min(ordered[max(place - 1, 0) : place + 1], key=lambda other: abs(other - value))


def _video_items(video: str, captions: Sequence[Event], references: Sequence[Videos]) -> list[Item]:
    said: dict[float, dict[float, str]] = defaultdict(dict)
    for event in captions:
        said[min(event.start, event.end)].setdefault(max(event.start, event.end), event.sentence)
    true = defaultdict(list)
    for event in (event for file in references for event in file.get(video, ())):
        true[min(event.start, event.end), max(event.start, event.end)].append(event.sentence)
    starts, ends = sorted(said), {start: sorted(own) for start, own in said.items()}
    items: list[Item] = []
    for (start, end), sentences in true.items():
        near = _nearest(starts, start)
        if abs(near - start) > MAX_START_GAP:
            raise DvcError(
                f"video {video}: no caption starts at {start:g} s. The coco protocol scores true events, "
                "as from `predict --events truth` or `caption --events`"
            )
        items.append([said[near][_nearest(ends[near], end)], *sentences])
    return items


def coco_items(predictions: Videos, references: Sequence[Videos]) -> list[Item]:
    """For each true span of the predicted videos: its caption, then its sentences from all files."""
    videos = filter(predictions.get, scored_videos(predictions, references))
    items = [item for video in videos for item in _video_items(video, predictions[video], references)]
    if not items:
        raise DvcError("no video of the references has a caption")
    return items


def coco_scores(
    items: Sequence[Item], scorers: Scorers | None = None, *, meteor: bool = True
) -> dict[str, float]:
    """Bleu_1 to Bleu_4, METEOR, ROUGE_L and CIDEr, as fractions. Text outside ASCII is kept.

    Args:
        items: For each event, its caption and then its references, as raw text. `coco_items` makes them.
        scorers: In place of the built-in ones.
        meteor: False leaves out METEOR, which takes most of the time.
    """
    scorers = scorers or Scorers(unicode=True)
    return corpus_scores(_tokenized(items, scorers), scorers, meteor)


class CocoTable:
    """The built-in scores' sums for each predicted video, which can be resampled.

    CIDEr's word weights stay those of the whole corpus. Several `sets` of predictions are averaged.
    """

    def __init__(self, sets: Sequence[Videos], references: Sequence[Videos]) -> None:
        self.videos = [v for v in scored_videos(sets[0], references) if sets[0].get(v)]
        self._sums = [self._by_video(predictions, references) for predictions in sets]

    def _by_video(self, predictions: Videos, references: Sequence[Videos]) -> list[np.ndarray]:
        groups = [_video_items(video, predictions[video], references) for video in self.videos]
        scorers = Scorers(unicode=True)
        corpora = _corpus(_tokenized([*chain(*groups)], scorers))
        ngrams = number_ngrams(map(str.split, corpora.texts))
        cider = cider_of_items(ngrams, corpora.pairs, corpora.item_offsets, corpora.corpus_offsets)
        by_item = (
            bleu_counts(ngrams, corpora.pairs, corpora.item_offsets),
            _best_meteor_counts(corpora, scorers),
            np.stack([rouge_scores(corpora), cider, np.ones_like(cider)], 1),
        )
        return [np.add.reduceat(values, offsets_of(map(len, groups))[:-1]) for values in by_item]

    def weighted_scores(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric [N], for N ways [N, videos] of counting each video some number of times."""
        rows = []
        for bleu, meteor, means in ([weights @ part for part in sums] for sums in self._sums):
            rouge, cider = means[:, :2].T / means[:, 2]
            rows.append(
                bleu_scores(bleu) | {"METEOR": meteor_score(meteor), "ROUGE_L": rouge, "CIDEr": cider}
            )
        return {name: np.mean([row[name] for row in rows], 0) for name in TEXT_METRICS}
