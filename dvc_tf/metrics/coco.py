"""Captions of true events as one corpus, each against all its references, as COCO and MSR-VTT are scored."""

import bisect
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.batch import Batch, number_texts, offsets_of
from dvc_tf.metrics.dense import TEXT_METRICS
from dvc_tf.metrics.detection import Videos, scored_videos
from dvc_tf.metrics.meteor.formula import meteor_score
from dvc_tf.metrics.scorers import Scorers

MAX_START_GAP = 0.5  # Seconds between a true event's start and its caption's.

Item = Sequence[str]  # A caption, then its references.


def corpus_scores(items: Sequence[Item], scorers: Scorers, meteor: bool = True) -> dict[str, float]:
    """Each text metric, run once over items that are already tokenized."""
    texts, pairs = number_texts(text for own, *true in items for other in true for text in (own, other))
    batch = Batch(
        texts, pairs.reshape(-1, 2), offsets_of(len(item) - 1 for item in items), offsets_of([len(items)])
    )
    scores = scorers.overlap_scores(batch)
    if meteor:
        counts = scorers.poolable_counts(texts, batch.pairs)
        by_item = np.split(meteor_score(counts), batch.item_offsets[1:-1])
        best = batch.item_offsets[:-1] + [values.argmax() for values in by_item]
        scores["METEOR"] = meteor_score(batch.sum_by_corpus(counts[best]))
    return {name: float(scores[name][0]) for name in TEXT_METRICS if name in scores}


def _nearest(ordered: Sequence[float], value: float) -> float:
    place = bisect.bisect(ordered, value)
    return min(ordered[max(place - 1, 0) : place + 1], key=lambda other: abs(other - value))


def coco_items(predictions: Videos, references: Sequence[Videos]) -> list[Item]:
    """For each true span of the predicted videos: its caption, then its sentences from all files."""
    items: list[Item] = []
    for video in filter(predictions.get, scored_videos(predictions, references)):
        said: dict[float, dict[float, str]] = defaultdict(dict)
        for event in predictions[video]:
            said[min(event.start, event.end)].setdefault(max(event.start, event.end), event.sentence)
        true = defaultdict(list)
        for event in (event for file in references for event in file.get(video, ())):
            true[min(event.start, event.end), max(event.start, event.end)].append(event.sentence)
        starts, ends = sorted(said), {start: sorted(captions) for start, captions in said.items()}
        for (start, end), sentences in true.items():
            near = _nearest(starts, start)
            if abs(near - start) > MAX_START_GAP:
                raise DvcError(
                    f"video {video}: no caption starts at {start:g} s. The coco protocol scores true events, "
                    "as from `predict --events truth` or `caption --events`"
                )
            items.append([said[near][_nearest(ends[near], end)], *sentences])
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
    raw = list(dict.fromkeys(sentence for item in items for sentence in item))
    tokenized = dict(zip(raw, scorers.tokenize(raw), strict=True))
    return corpus_scores([[tokenized[sentence] for sentence in item] for item in items], scorers, meteor)
