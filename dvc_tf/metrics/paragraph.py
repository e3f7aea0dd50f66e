"""Paragraph scores as PDVC reports them: a video's sentences make one text, and times play no part."""

import re
from collections.abc import Sequence

from dvc_tf.metrics.coco import corpus_scores
from dvc_tf.metrics.detection import Videos, scored_videos
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.metrics.tokenizer import erase_non_ascii, separate_scripts
from dvc_tf.timeline import Event

_WORDS = re.compile("[A-Za-z\x80-\U0010ffff]+")


def _words(events: Sequence[Event], unicode: bool) -> str:
    text = " ".join(event.sentence for event in events)
    return " ".join(_WORDS.findall(separate_scripts(text) if unicode else erase_non_ascii(text))).lower()


def paragraph_scores(predictions: Videos, references: Sequence[Videos], scorers: Scorers) -> dict[str, float]:
    """Each text metric, run once over all videos. A video has one reference from each file that knows it."""
    items = []
    for video in scored_videos(predictions, references):
        sides = [predictions.get(video, ()), *(file[video] for file in references if file.get(video))]
        items.append([_words(events, scorers.unicode) for events in sides])
    return corpus_scores(items, scorers)
