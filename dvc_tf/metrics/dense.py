"""The ActivityNet Captions protocol (Krishna et al., 2017) in its 2018 and 2021 forms, and SODA_c."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from dvc_tf.errors import DvcError
from dvc_tf.metrics.batch import Batch, number_texts, offsets_of
from dvc_tf.metrics.bleu import BLEU_NAMES
from dvc_tf.metrics.detection import MAX_PREDICTIONS, Videos, detection_table, tiou
from dvc_tf.metrics.meteor.formula import meteor_score
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.metrics.soda import soda, story_order
from dvc_tf.metrics.table import THRESHOLDS, ScoreTable
from dvc_tf.timeline import Event

PROTOCOLS = ("2018", "2021")
TEXT_METRICS = (*BLEU_NAMES, "METEOR", "ROUGE_L", "CIDEr")
_PAIRS_AT_ONCE = 30_000


class _Video(NamedTuple):
    row: int
    predicted: Sequence[Event]
    files: list[Sequence[Event]]  # Its events in each reference file.

    @property
    def true(self) -> list[Event]:
        return [event for events in self.files for event in events]


class _Overlap(NamedTuple):
    """A video's tIoU [predicted, true], and the places of its sentences among the texts."""

    tiou: np.ndarray
    predicted: np.ndarray
    true: np.ndarray


def _chunks(videos: Sequence[_Video]) -> Iterator[Sequence[_Video]]:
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


def _overlaps(videos: Sequence[_Video], protocol: str, scorers: Scorers) -> tuple[list[str], list[_Overlap]]:
    """The distinct tokenized sentences, with the garbage reference last, and how each video uses them."""
    sides = [side for video in videos for side in (video.predicted, video.true)]
    sentences, raw_numbers = number_texts(event.sentence for side in sides for event in side)
    texts, numbers = number_texts(scorers.tokenize(sentences))
    parts = np.split(numbers[raw_numbers], offsets_of(map(len, sides))[1:-1])
    overlaps = [_Overlap(tiou(*sides[i : i + 2]), *parts[i : i + 2]) for i in range(0, len(sides), 2)]
    return [*texts, _garbage(protocol, texts)], overlaps


def _text_scores(texts: list[str], overlaps: Sequence[_Overlap], scorers: Scorers) -> dict[str, np.ndarray]:
    """Each metric [videos, thresholds]. Every video and threshold is a corpus of its own."""
    pairs, sizes = [], []
    for overlap in overlaps:
        hits = overlap.tiou[:MAX_PREDICTIONS] >= np.reshape(THRESHOLDS, (-1, 1, 1))
        hits = np.concatenate([hits, ~hits.any(axis=2, keepdims=True)], axis=2)
        _, rows, columns = hits.nonzero()
        pairs.append(np.stack([overlap.predicted[rows], np.append(overlap.true, len(texts) - 1)[columns]], 1))
        sizes.extend(hits.sum(axis=(1, 2)))
    batch = Batch(texts, np.concatenate(pairs), np.arange(sum(sizes) + 1), offsets_of(sizes))
    scores = scorers.overlap_scores(batch)
    scores["METEOR"] = meteor_score(batch.sum_by_corpus(scorers.poolable_counts(texts, batch.pairs)))
    return {name: values.reshape(len(overlaps), -1) for name, values in scores.items()}


def _soda_scores(
    texts: list[str], videos: Sequence[_Video], overlaps: Sequence[_Overlap], scorers: Scorers
) -> np.ndarray:
    cells = [overlap.tiou.nonzero() for overlap in overlaps]
    # The published scores give METEOR the true sentence as its hypothesis.
    pairs = [np.stack([o.true[j], o.predicted[i]], 1) for o, (i, j) in zip(overlaps, cells, strict=True)]
    meteors = meteor_score(scorers.poolable_counts(texts, np.concatenate(pairs)))
    offsets = offsets_of(map(len, pairs))
    scores = np.full((len(videos), len(videos[0].files), 3), np.nan)
    for k, video in enumerate(videos):
        weights = overlaps[k].tiou.copy()
        weights[cells[k]] *= meteors[offsets[k] : offsets[k + 1]]
        weights, start = weights[story_order(video.predicted)].T, 0
        for file, events in enumerate(video.files):
            if events:
                scores[k, file] = soda(weights[start + story_order(events)])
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
        _Video(row, predictions[video], [reference.get(video, ()) for reference in references])
        for row, video in enumerate(detection.videos)
        if predictions.get(video)
    ]
    with tqdm(total=len(videos), desc="Scoring", unit="video", disable=None, leave=False, delay=2) as bar:
        for chunk in _chunks(videos):
            rows = [video.row for video in chunk]
            texts, overlaps = _overlaps(chunk, protocol, scorers)
            for name, values in _text_scores(texts, overlaps, scorers).items():
                columns[name][rows] = values
            sodas[rows] = _soda_scores(texts, chunk, overlaps, scorers)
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
