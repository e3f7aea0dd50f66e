"""The ActivityNet Captions protocol (Krishna et al., 2017) in its 2018 and 2021 forms, and SODA_c.

An empty list of predictions scores 0, and a reference video without events is left out. Either can crash the
official script. For SODA_c, each reference file is scored alone, and the results are averaged.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from dvc_tf.errors import DvcError
from dvc_tf.metrics.bleu import BLEU_NAMES
from dvc_tf.metrics.corpora import Corpora, number_texts, offsets_of
from dvc_tf.metrics.detection import MAX_PREDICTIONS, Overlaps, Videos, best_of, detection_table, overlaps
from dvc_tf.metrics.meteor.formula import meteor_score
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.metrics.soda import soda, story_ranks
from dvc_tf.metrics.table import THRESHOLDS, ScoreTable
from dvc_tf.timeline import Event

PROTOCOLS = ("2018", "2021")
TEXT_METRICS = (*BLEU_NAMES, "METEOR", "ROUGE_L", "CIDEr")
_PAIRS_AT_ONCE = 30_000


class _Row(NamedTuple):
    """A row of the score table that has predictions."""

    row: int
    name: str
    predicted: Sequence[Event]
    files: list[Sequence[Event]]  # Its events in each reference file.

    @property
    def true(self) -> list[Event]:
        return [event for events in self.files for event in events]


class _Pairs(NamedTuple):
    """A video's overlaps, and the places of its sentences among the texts."""

    found: Overlaps
    predicted: np.ndarray
    true: np.ndarray


def _chunks(videos: Sequence[_Row]) -> Iterator[Sequence[_Row]]:
    start = size = 0
    for end, video in enumerate(videos, 1):
        size += len(video.predicted) * sum(map(len, video.files))
        if size >= _PAIRS_AT_ONCE or end == len(videos):
            yield videos[start:end]
            start, size = end, 0


def _garbage(protocol: str, texts: Sequence[str]) -> str:
    """The reference of a prediction that overlaps no event. In 2021 it is any word that matches nothing."""
    if protocol == "2018":
        return "abc123!@#"
    word, everything = "qzxjkvwqzxjkvw", " ".join(texts)
    while word in everything:
        word *= 2
    return word


def _pairs(videos: Sequence[_Row], protocol: str, scorers: Scorers) -> tuple[list[str], list[_Pairs]]:
    """The distinct tokenized sentences, with the garbage reference last, and how each video uses them."""
    sides = [side for video in videos for side in (video.predicted, video.true)]
    sentences, raw_numbers = number_texts(event.sentence for side in sides for event in side)
    texts, numbers = number_texts(scorers.tokenize(sentences))
    parts = np.split(numbers[raw_numbers], offsets_of(map(len, sides))[1:-1])
    pairs = [
        _Pairs(overlaps(sides[2 * k], sides[2 * k + 1], video.name), *parts[2 * k : 2 * k + 2])
        for k, video in enumerate(videos)
    ]
    return [*texts, _garbage(protocol, texts)], pairs


def _text_scores(texts: list[str], videos: Sequence[_Pairs], scorers: Scorers) -> dict[str, np.ndarray]:
    """Each metric [videos, thresholds]. Every video and threshold is a corpus of its own."""
    groups = []
    for found, predicted, true in videos:
        tiou = np.where(found.predicted < MAX_PREDICTIONS, found.tiou(), 0.0)
        best = best_of(found.predicted, tiou, len(predicted))[:MAX_PREDICTIONS]
        met = np.stack([predicted[found.predicted], true[found.true]], 1)
        garbage = np.stack([predicted[:MAX_PREDICTIONS], np.full(len(best), len(texts) - 1)], 1)
        groups += [np.concatenate([met[tiou >= least], garbage[best < least]]) for least in THRESHOLDS]
    offsets = offsets_of(map(len, groups))
    corpora = Corpora(texts, np.concatenate(groups), np.arange(offsets[-1] + 1), offsets)
    scores = scorers.overlap_scores(corpora)
    scores["METEOR"] = meteor_score(corpora.sum_by_corpus(scorers.poolable_counts(texts, corpora.pairs)))
    return {name: values.reshape(len(videos), -1) for name, values in scores.items()}


def _soda_scores(
    texts: list[str], videos: Sequence[_Row], paired: Sequence[_Pairs], scorers: Scorers
) -> np.ndarray:
    # The published scores give METEOR the true sentence as its hypothesis.
    pairs = [np.stack([true[found.true], predicted[found.predicted]], 1) for found, predicted, true in paired]
    meteors = meteor_score(scorers.poolable_counts(texts, np.concatenate(pairs)))
    offsets = offsets_of(map(len, pairs))
    scores = np.full((len(videos), len(videos[0].files), 3), np.nan)
    for k, (video, (found, _, _)) in enumerate(zip(videos, paired, strict=True)):
        weights = found.tiou() * meteors[offsets[k] : offsets[k + 1]]
        columns, start = story_ranks(video.predicted)[found.predicted], 0
        for file, events in enumerate(video.files):
            if events:
                own = (start <= found.true) & (found.true < start + len(events))
                rows = story_ranks(events)[found.true[own] - start]
                scores[k, file] = soda(rows, columns[own], weights[own], len(events), len(video.predicted))
                start += len(events)
    return scores


def dense_table(
    predictions: Videos, references: Sequence[Videos], protocol: str, scorers: Scorers
) -> ScoreTable:
    """Every score of every video that has reference events."""
    if protocol not in PROTOCOLS:
        raise DvcError(f"unknown protocol {protocol!r}; choose {' or '.join(map(repr, PROTOCOLS))}")
    detection = detection_table(predictions, references)
    columns = {name: np.zeros((len(detection.videos), len(THRESHOLDS))) for name in TEXT_METRICS}
    sodas = np.full((len(detection.videos), len(references), 3), np.nan)
    videos = [
        _Row(row, video, predictions[video], [reference.get(video, ()) for reference in references])
        for row, video in enumerate(detection.videos)
        if predictions.get(video)
    ]
    with tqdm(total=len(videos), desc="Scoring", unit="video", disable=None, leave=False, delay=2) as bar:
        for chunk in _chunks(videos):
            rows = [video.row for video in chunk]
            texts, paired = _pairs(chunk, protocol, scorers)
            for name, values in _text_scores(texts, paired, scorers).items():
                columns[name][rows] = values
            sodas[rows] = _soda_scores(texts, chunk, paired, scorers)
            bar.update(len(chunk))
    return ScoreTable(detection.videos, columns | detection.columns, sodas)


def dense_scores(
    predictions: Videos, references: Sequence[Videos], protocol: str = "2018", *, unicode: bool = False
) -> dict[str, float]:
    """Bleu_1 to Bleu_4, METEOR, ROUGE_L, CIDEr, Recall, Precision, F1 and SODA_c, as fractions.

    Args:
        predictions: The predicted events of each video.
        references: For each reference file, the true events of each video. Ids must match exactly.
        protocol: "2018" or "2021".
        unicode: Keep text outside ASCII, which the official protocol erases.
    """
    return dense_table(predictions, references, str(protocol), Scorers(unicode)).scores()


def needs_unicode(references: Sequence[Videos]) -> bool:
    """Whether the official protocol, which erases all but ASCII, would lose over 5% of the text."""
    text = "".join(event.sentence for events in references[0].values() for event in events)
    return len(text.encode("ascii", "ignore")) < 0.95 * len(text)
