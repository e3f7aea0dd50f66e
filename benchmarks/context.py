"""How much an event's context tells about its sentence, on a set whose sentences repeat. No network is used.

A ridge regression picks a training sentence from an event's mean features, with and without each kind of
context. It is scored on the validation split, and on all videos with each ninth held out in turn.

Usage: python -m benchmarks.context RECORDS
"""

import argparse
import json

import numpy as np

from dvc_tf.metrics.bootstrap import paired_comparison
from dvc_tf.metrics.dense import dense_table
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.records.reader import Records
from dvc_tf.timeline import Event
from dvc_tf.training.known_events import mean_row

RIDGE, FOLDS = 0.3, 9
WEIGHTS = {"none": 0.0, "other events": 1.0, "own previous sentence": 0.15, "true previous sentence": 0.15}
"""Of each context, beside the event's 1. They and RIDGE were chosen on CaptainCook4D's training videos."""


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _inputs(context: str, means: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One video's rows for the regression. The other events are the one before, the one after, and all."""
    if context == "other events":
        padded, whole = np.pad(means, [(1, 1), (0, 0)]), _unit(means.mean(0, keepdims=True))
        extra = np.hstack([padded[:-2], padded[2:], whole.repeat(len(means), 0)]) / 3**0.5
    else:
        extra = np.pad(labels[:-1], [(1, 0), (0, 0)])
    return np.hstack([means, WEIGHTS[context] * extra])


def _picks(
    context: str, means: dict[str, np.ndarray], labels: dict[str, np.ndarray], held_out: list[str]
) -> dict[str, np.ndarray]:
    """For each video that is held out, its events' sentence numbers by a regression on all the others."""
    rows = {video: _inputs(context, means[video], labels[video]) for video in means}
    inputs, targets = (np.vstack([x[video] for video in x if video not in held_out]) for x in (rows, labels))
    weights = inputs.T @ np.linalg.solve(inputs @ inputs.T + RIDGE * np.eye(len(inputs)), targets)
    if context == "own previous sentence":
        as_input = WEIGHTS[context] * np.eye(targets.shape[1])
        for own in (rows[video] for video in held_out):
            for event in range(1, len(own)):
                own[event, -len(as_input) :] = as_input[(own[event - 1] @ weights).argmax()]
    return {video: (rows[video] @ weights).argmax(1) for video in held_out}


def _with_gain(gain: dict) -> str:
    low, high = gain["interval"]
    score = gain["other"] + gain["difference"]
    return f"{100 * score:.1f}, a gain of {100 * gain['difference']:.1f} [{100 * low:.1f}, {100 * high:.1f}]"


def measure(folder: str) -> dict[str, dict[str, str]]:
    """METEOR with each context, and its gain over none with a 95% interval."""
    records, truth, means = Records(folder), {}, {}
    for record in (record for split in ("train", "val") for record in records.split(split)):
        spans = record.segments.tolist()
        events = sorted((start, end, record.references(i)[0]) for i, (start, end) in enumerate(spans))
        truth[record.video_id] = [Event(*event) for event in events]
        rows = [mean_row(record.features, record.duration, start, end) for start, end, _ in events]
        means[record.video_id] = np.array(rows)
    centre = np.vstack([means[video] for video in records.split("train").ids]).mean(0)
    means = {video: _unit(own - centre) for video, own in means.items()}
    sentences = np.unique([event.sentence for events in truth.values() for event in events])
    labels = {video: np.array([sentences == e.sentence for e in own], float) for video, own in truth.items()}

    splits = {"val": [list(records.split("val").ids)], "all": [[*truth][i::FOLDS] for i in range(FOLDS)]}
    result = {}
    for name, folds in splits.items():
        tables = {}
        for context in WEIGHTS:
            said = {
                video: [Event(e.start, e.end, sentences[i]) for e, i in zip(truth[video], picks, strict=True)]
                for fold in folds
                for video, picks in _picks(context, means, labels, fold).items()
            }
            tables[context] = dense_table(said, [{v: truth[v] for v in said}], "2018", Scorers(False))
        result[name] = {
            context: _with_gain(paired_comparison(table, tables["none"], 1000, 0)["METEOR"])
            for context, table in tables.items()
        }
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records")
    print(json.dumps(measure(parser.parse_args().records), indent=1))
