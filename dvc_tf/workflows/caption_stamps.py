"""Digests that tell whether a model, its options and an input are those of an earlier run."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from dvc_tf import storage
from dvc_tf.readers.features import read_feature_file
from dvc_tf.video.folder import META
from dvc_tf.workflows.caption_inputs import Input, is_feature_file

SAMPLES, SAMPLE_BYTES = 64, 2**18
_MODEL_FILE = re.compile(
    r"(run|vocabulary|\w*config|tokenizer)\.json|[^/]*\.safetensors(\.index\.json)?|weights-\d+\.npz"
    r"|(\d+/)?(saved_model\.pb|(variables|assets[^/]*)/.*)"
)


def of_models(folders: Iterable[str]) -> list[str]:
    """The files that make each run, export or pretrained model what it is, and not those that lie beside."""
    return [
        of_file(storage.join(folder, name))
        for folder in folders
        for name in storage.list_files(folder)
        if _MODEL_FILE.fullmatch(name)
    ]


def of_file(path: str) -> str:
    """All of a file of up to 16 MiB counts. Of a larger one its size does, and that much spread over it."""
    with storage.open_read(path) as file:
        file.seek(0, os.SEEK_END)
        size = file.tell()
        digest = hashlib.sha256(str(size).encode())
        count = min(SAMPLES, 1 + size // SAMPLE_BYTES)
        for offset in np.linspace(0, max(0, size - SAMPLE_BYTES), count).round().astype(int).tolist():
            file.seek(offset)
            digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()


def of_input(item: Input, settings: object) -> str:
    """Content counts, not place or date. `settings` are the model and the options, as JSON values."""
    if is_feature_file(item.path):  # Its rows, since they may come from two files.
        rows, meta = read_feature_file(item.path), os.path.splitext(item.path)[0] + META
        content = [rows.shape, hashlib.sha256(rows.tobytes()).hexdigest(), item.duration]
        content.append(storage.exists(meta) and of_file(meta))
    else:
        content = [of_file(item.path)]
    spans = item.given and [(event.start, event.end) for event in item.given.events]
    facts = json.dumps([settings, content, spans, item.truth], sort_keys=True, default=asdict)
    return hashlib.sha256(facts.encode()).hexdigest()
