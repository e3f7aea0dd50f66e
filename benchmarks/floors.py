"""Scores of baselines that learn nothing, on a validation split. A model is of use only above them.

Usage: python -m benchmarks.floors RECORDS --parts 3 [--sentence TEXT]
"""

import argparse
import json
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dvc_tf.metrics.dense import dense_scores
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoRecord
from dvc_tf.timeline import Event


def _mean_row(record: VideoRecord, start: float, end: float) -> np.ndarray:
    size = len(record.features)
    first, last = (min(int(size * time / record.duration), size - 1) for time in (start, end))
    return record.features[first : last + 1].mean(0)


def nearest_training_event(records: Records) -> Callable[[VideoRecord, float, float], str]:
    """Copies the sentence of the training event whose centred mean row has the highest cosine."""
    means: list[np.ndarray] = []
    sentences: list[str] = []
    for record in records.split("train"):
        means += [_mean_row(record, *span) for span in record.segments]
        sentences += record.sentences
    centre = np.mean(means, 0)
    keys = np.array(means) - centre
    keys /= np.linalg.norm(keys, axis=1, keepdims=True)
    return lambda record, start, end: sentences[np.argmax(keys @ (_mean_row(record, start, end) - centre))]


def measure(folder: str, parts: int, sentence: str | None) -> dict[str, dict[str, float]]:
    records = Records(folder)
    split, nearest = records.split("val"), nearest_training_event(records)
    baselines = {
        "true events, nearest training event": (lambda record: record.segments.tolist(), nearest),
        f"{parts} equal parts, nearest training event": (
            lambda record: pairwise(np.linspace(0, record.duration, parts + 1).tolist()),
            nearest,
        ),
    }
    if sentence:
        baselines["true events, one fixed sentence"] = (
            lambda record: record.segments.tolist(),
            lambda *_: sentence,
        )
    table = {}
    for name, (spans, describe) in baselines.items():
        results = {r.video_id: [Event(a, b, describe(r, a, b)) for a, b in spans(r)] for r in split}
        scores = dense_scores(results, split.references())
        table[name] = {
            key: round(100 * scores[key], 2) for key in ("METEOR", "CIDEr", "Bleu_4", "SODA_c", "F1")
        }
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records")
    parser.add_argument("--parts", type=int, required=True, help="the number of equal parts")
    parser.add_argument("--sentence", help="a fixed sentence to score too")
    args = parser.parse_args()
    print(json.dumps(measure(args.records, args.parts, args.sentence), indent=1))
