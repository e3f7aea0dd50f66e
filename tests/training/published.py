"""A few videos in the layouts of ActivityNet's published files."""

import json

from benchmarks import activitynet

SENTENCES = ["A man's dog runs far.", "The cat sleeps."]


def write(folder, kind, train=12, val=5):
    """The folders of features and of annotations. Each video has two events, and lasts 10 s or more."""
    features, captions = folder / "features", folder / "captions"
    features.mkdir(), captions.mkdir()
    for file, name, count in [("train", "train", train), ("val_1", "val", val), ("val_2", "val", val - 1)]:
        labels = {
            f"v_{name}{i}": {"duration": 10 + i, "timestamps": [[0, 4], [5, 10]], "sentences": SENTENCES}
            for i in range(count)
        }
        (captions / f"{file}.json").write_text(json.dumps(labels))
    durations = activitynet.read_durations(captions)
    if kind == "c3d":
        activitynet.write_c3d(durations, features, 5)
    else:
        activitynet.write_tsn(durations, features, False, {"resnet": 3, "bn": 2})
    return features, captions
