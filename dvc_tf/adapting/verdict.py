"""Score the adapted describer beside the no-training mode, on the videos that were held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf import progress
from dvc_tf.adapting import cache
from dvc_tf.adapting.cache import Study
from dvc_tf.adapting.labels import Label, Video
from dvc_tf.captioning.pretrained import choice
from dvc_tf.captioning.pretrained.adapted import Adapted
from dvc_tf.captioning.pretrained.pace import Footage
from dvc_tf.captioning.pretrained.scan import unit
from dvc_tf.media.encoders import EncodeText
from dvc_tf.metrics.coco import coco_scores

MOST_REFERENCES = 5
"""Of an event's sentences, this many stand for its meaning."""
VAGUER = 0.03
"""Sentences that tell events apart less often by this share have won their words by saying less."""
SPREAD = 0.25
"""By about this much one event's share differs between two sentences by chance."""
LUCK = 2.0
"""Rewording tends to invent, so it must gain this share over the root of the events: half, on 16 of them."""


class Comparison(NamedTuple):
    video: Video
    label: Label
    footage: Footage
    before: str
    after: str


class Scores(NamedTuple):
    """`telling` is how often a sentence is nearer in meaning to its own label than to another event's."""

    words: float
    telling: float


class Verdict(NamedTuple):
    """On that many `events`. `metric` names the score of the words. A running camera's are `reworded`."""

    events: int
    metric: str
    before: Scores
    after: Scores
    reworded: bool = False

    @property
    def has_gained_words(self) -> bool:
        luck = LUCK / self.events**0.5 if self.reworded else 0.0
        return self.after.words > self.before.words * (1 + luck)

    @property
    def has_gained(self) -> bool:
        leeway = max(VAGUER, SPREAD / self.events**0.5)
        return self.has_gained_words and self.after.telling >= self.before.telling - leeway


def compare(
    folder: str, held: Sequence[tuple[Video, Study]], adapted: Adapted, footage: Sequence[Footage]
) -> list[Comparison]:
    events = [
        (video, *pair) for video, study in held for pair in zip(video.labels, study.lessons, strict=True)
    ]
    comparisons = []
    for video, label, lesson in progress.bar("Testing", len(events), events, unit="event"):
        told = None
        if lesson.stem and lesson.footage in footage:
            seen = cache.read_seen(folder, lesson.stem)
            told = adapted.tell(seen.prompt(), seen.row, lesson.nobody, lesson.known)
        after = told.sentence if told else lesson.before
        comparisons.append(Comparison(video, label, lesson.footage, lesson.before, after))
    return comparisons


def judge(comparisons: Sequence[Comparison], encode_text: EncodeText) -> Verdict:
    varied = len({one.label.sentences for one in comparisons}) > 1
    metric = "CIDEr" if varied else "ROUGE_L"  # CIDEr gives no weight to a word that every label has.
    like = encode_text("a")

    def meaning(*sentences: str) -> np.ndarray:
        rows = [choice.meaning(text, encode_text, choice.NO_WISHES, like) for text in sentences]
        return unit(np.sum(rows, 0))

    wanted = np.array([meaning(*one.label.sentences[:MOST_REFERENCES]) for one in comparisons])

    def of(sentences: Sequence[str]) -> Scores:
        items = [[own, *one.label.sentences] for own, one in zip(sentences, comparisons, strict=True)]
        words = coco_scores(items, meteor=False)
        likeness = (np.array([meaning(sentence) for sentence in sentences]) @ wanted.T).round(5)
        wins = (np.sign(likeness.diagonal()[:, None] - likeness) + 1) / 2
        rivals = ~np.eye(len(wins), dtype=bool)
        return Scores(words[metric], float(wins[rivals].mean()) if rivals.any() else 0.5)

    before, after = of([one.before for one in comparisons]), of([one.after for one in comparisons])
    return Verdict(len(comparisons), metric, before, after, comparisons[0].footage == "running")
