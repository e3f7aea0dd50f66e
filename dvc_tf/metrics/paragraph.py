"""Paragraph scores as PDVC reports them: a video's sentences make one text, and times play no part."""

import re
from collections.abc import Sequence

import numpy as np

from dvc_tf.metrics.batch import Batch, offsets_of
from dvc_tf.metrics.dense import TEXT_METRICS
from dvc_tf.metrics.detection import Videos, scored_videos
from dvc_tf.metrics.meteor.formula import meteor_score
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.metrics.tokenizer import erase_non_ascii, separate_scripts
from dvc_tf.timeline import Event

_WORDS = re.compile("[A-Za-z\x80-\U0010ffff]+")


def _words(events: Sequence[Event], unicode: bool) -> str:
    text = " ".join(event.sentence for event in events)
    return " ".join(_WORDS.findall(separate_scripts(text) if unicode else erase_non_ascii(text))).lower()


def paragraph_scores(predictions: Videos, references: Sequence[Videos], scorers: Scorers) -> dict[str, float]:
    """Each text metric, run once over all videos. A video has one reference from each file that knows it."""
    texts: list[str] = []
    items = []
    for video in scored_videos(predictions, references):
        sides = [predictions.get(video, ()), *(file[video] for file in references if file.get(video))]
        items.append([(len(texts), len(texts) + k) for k in range(1, len(sides))])
        texts.extend(_words(events, scorers.unicode) for events in sides)
    batch = Batch(texts, np.concatenate(items), offsets_of(map(len, items)), offsets_of([len(items)]))
    counts = scorers.poolable_counts(texts, batch.pairs)
    by_item = np.split(meteor_score(counts), batch.item_offsets[1:-1])
    best = batch.item_offsets[:-1] + [scores.argmax() for scores in by_item]
    scores = scorers.overlap_scores(batch) | {"METEOR": meteor_score(batch.sum_by_corpus(counts[best]))}
    return {name: float(scores[name][0]) for name in TEXT_METRICS}
