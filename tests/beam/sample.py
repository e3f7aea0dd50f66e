"""A small generated data set, and a captioner that needs no network."""

import json

import numpy as np


def write_sample(folder, videos=5):
    """Write features/, train.json and val.json, and return the first two arguments of `preprocess`."""
    random = np.random.default_rng(0)
    (folder / "features").mkdir(parents=True)
    for split, count in (("train", videos), ("val", 2)):
        annotations = {}
        for i in range(count):
            np.save(
                folder / "features" / f"{split}{i}.npy", random.standard_normal((2 + i % 5, 4), np.float32)
            )
            sentences = [f"A {split} clip.", f"Number {i} 切菜"]
            annotations[f"{split}{i}"] = {
                "duration": 10,
                "timestamps": [[0, 4], [3, 10]],
                "sentences": sentences,
            }
        (folder / f"{split}.json").write_text(json.dumps(annotations))
    return folder / "features", {split: folder / f"{split}.json" for split in ("train", "val")}


def toy_captioner(offset=0):
    """A `load_captioner` that travels to workers by value. Its tokens depend on each row alone."""
    return lambda: lambda batch: [rows.argsort(axis=1).astype("int32") + offset for rows in batch]


def content(folder):
    """Every file's bytes, by name."""
    files = (path for path in folder.iterdir() if path.name not in (".lock", ".dvc-tf"))
    return {path.name: path.read_bytes() if path.is_file() else None for path in files}
