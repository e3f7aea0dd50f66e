"""A tiny generated data set, whose features show each event's words."""

import json

import numpy as np
import pytest

from dvc_tf.records.schema import VideoRecord
from dvc_tf.records.vocabulary import Vocabulary
from tests.records.in_memory import write_records

WIDTH = 6
SENTENCES = ("a dog runs far", "the cat sleeps", "a bird sings in the tree", "猫在睡觉")
SMALL = {
    "units": 16,
    "text.min_count": 1,
    "text.max_words": 6,
    "stages.*.batch_size": 4,
    "stages.*.sequences": 2,
}


def sweep(names, *fast):
    """Test cases, of which only these are in the fast suite."""
    return [pytest.param(name, marks=() if name in fast else pytest.mark.slow) for name in names]


def videos(name, count, sentences=SENTENCES, width=WIDTH):
    """(id, duration, features, segments, sentences) of each."""
    random = np.random.default_rng(len(name))
    for number in range(count):
        rows = int(random.integers(8, 14))
        edges = [0, rows // 2, rows] if number % 3 else [1, rows - 1]
        kinds = random.integers(len(sentences), size=len(edges) - 1)
        features = random.normal(0, 0.2, (rows, width)).astype(np.float32)
        for kind, start, end in zip(kinds, edges, edges[1:], strict=False):
            features[start:end, kind] += 2
        segments = np.float32([[2 * a, 2 * b - 0.5] for a, b in zip(edges, edges[1:], strict=False)])  # noqa: RUF007
        yield f"{name}{number}", 2.0 * rows, features, segments, tuple(sentences[kind] for kind in kinds)


def records(folder, sentences=SENTENCES, width=WIDTH, **sizes):
    vocabulary = Vocabulary.build(sentences)

    def record(video, duration, features, segments, own):
        tokens = tuple(np.int32(vocabulary.encode(sentence)) for sentence in own)
        proposals = np.float32([*(segments + 0.25), [0, duration]])
        scores = np.linspace(0.9, 0.1, len(proposals), dtype=np.float32)
        return VideoRecord(video, duration, features, segments, own, tokens, proposals, scores)

    sizes = sizes or {"train": 9, "val": 5}
    splits = {
        name: [record(*video) for video in videos(name, n, sentences, width)] for name, n in sizes.items()
    }
    write_records(folder, splits, vocabulary)
    return folder


def files(folder, **sizes):
    """The same as users hold it: features/<id>.npy and <split>.json."""
    (folder / "features").mkdir(exist_ok=True)
    for name, count in sizes.items():
        annotations = {}
        for video, duration, features, segments, sentences in videos(name, count):
            np.save(folder / "features" / f"{video}.npy", features)
            annotations[video] = {
                "duration": duration,
                "timestamps": segments.tolist(),
                "sentences": sentences,
            }
        (folder / f"{name}.json").write_text(json.dumps(annotations))
