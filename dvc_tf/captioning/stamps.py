"""Digests that tell whether a model, its options and an input are those of an earlier run."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict

from dvc_tf import storage
from dvc_tf.captioning.inputs import Input, is_feature_file
from dvc_tf.formats.features.folder import META
from dvc_tf.formats.features.source import read_feature_file
from dvc_tf.hub import download
from dvc_tf.storage import digests

ADAPTER_FILE = "adapter.safetensors"
_MODEL_FILE = re.compile(
    r"(run|vocabulary|\w*config|tokenizer)\.json|[^/]*\.safetensors(\.index\.json)?|weights-\d+\.npz"
    r"|(\d+/)?(saved_model\.pb|(variables|assets[^/]*)/.*)"
)
_TRUTH = ("start", "end", "sentence", "score", "evidence", "labelled_by", "checked")
"""Named one by one, so that a new field of an event changes no stamp."""


def of_pretrained(name: str) -> str | None:
    """Which weights a model's id or folder stands for here. No weights are fetched for it."""
    if folder := download.own_folder(name):
        return digests.of_files(
            folder / file for file in sorted(os.listdir(folder)) if _MODEL_FILE.fullmatch(file)
        )
    return download.PINS.get(name) or download.revision_of(download.find_model(name, [download.CONFIG]))


def precision() -> list[str]:
    """What pretrained networks compute in here: those that ask for int8, and the others."""
    from dvc_tf.hub import sessions

    return [sessions.choose_precision(int8=True), sessions.choose_precision(int8=False)]


def of_models(folders: Iterable[str]) -> list[str]:
    """The files that make each run or export what it is, and not those that lie beside."""
    return [
        digests.sampled(storage.join(folder, name))
        for folder in folders
        for name in storage.list_files(folder)
        if _MODEL_FILE.fullmatch(name)
    ]


def of_input(item: Input, settings: object) -> str:
    """Content counts, not place or date. `settings` are the model and the options, as JSON values."""
    if is_feature_file(item.path):  # Its rows, since they may come from two files.
        rows, meta = read_feature_file(item.path), os.path.splitext(item.path)[0] + META
        content = [rows.shape, hashlib.sha256(rows.tobytes()).hexdigest(), item.stated]
        content.append(storage.exists(meta) and digests.sampled(meta))
    else:
        content = [digests.sampled(item.path)]
    spans = None if item.given is None else [(event.start, event.end) for event in item.given]
    truth = [{field: getattr(event, field) for field in _TRUTH} for event in item.truth]
    facts = json.dumps([settings, content, spans, truth], sort_keys=True, default=asdict)
    return hashlib.sha256(facts.encode()).hexdigest()
