"""Scores of baselines that learn nothing, on a validation split. A model is of use only above them.

Usage: python -m benchmarks.floors RECORDS [--protocol coco] [--neighbours 5] [--parts 3] [--sentence TEXT]
"""

import argparse
import json

from dvc_tf.metrics.coco import coco_items, coco_scores
from dvc_tf.metrics.dense import dense_scores
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.records.reader import Records
from dvc_tf.timeline import Event
from dvc_tf.training.batches import Source
from dvc_tf.training.floors import Floors, true_spans
from dvc_tf.training.known_events import known_events

SHOWN = ("METEOR", "CIDEr", "Bleu_4", "SODA_c", "F1")


def measure(
    folder: str, protocol: str, neighbours: int, parts: int | None, sentence: str | None
) -> dict[str, dict[str, float]]:
    records = Records(folder)
    train, split = records.split("train"), records.split("val")
    floors, references = Floors(known_events([Source(train, range(len(train)))])), split.references()
    sentence = sentence or floors.fixed_sentence()
    true_events = {
        f"true events, {neighbours} nearest training events": {
            r.video_id: floors.nearest(r, true_spans(r), neighbours) for r in split
        },
        f"true events, the fixed sentence {sentence!r}": {
            r.video_id: [Event(span.start, span.end, sentence) for span in true_spans(r)] for r in split
        },
    }
    equal = {r.video_id: floors.nearest(r, floors.equal_parts(r.duration, parts), neighbours) for r in split}
    if protocol == "coco":
        table = {name: coco_scores(coco_items(own, references)) for name, own in true_events.items()}
        table["equal parts"] = detection_scores(equal, references)
    else:
        rows = true_events | {f"equal parts, {neighbours} nearest training events": equal}
        table = {name: dense_scores(own, references) for name, own in rows.items()}
    return {name: {k: round(100 * row[k], 2) for k in SHOWN if k in row} for name, row in table.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records")
    parser.add_argument("--protocol", choices=["2018", "coco"], default="2018")
    parser.add_argument(
        "--neighbours", type=int, default=1, help="the training events to choose a sentence from"
    )
    parser.add_argument(
        "--parts", type=int, help="the number of equal parts; by default from the events' length"
    )
    parser.add_argument("--sentence", help="the fixed sentence; by default the most typical one")
    args = parser.parse_args()
    print(
        json.dumps(measure(args.records, args.protocol, args.neighbours, args.parts, args.sentence), indent=1)
    )
