"""What an earlier command left in a table's folder."""

import contextlib
import json
import posixpath
from collections.abc import Sequence
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records.reader import Records
from dvc_tf.runs.recipes import RUN_FILE
from dvc_tf.storage import digests


def _object(path: str) -> dict[str, Any]:
    """Empty for a file that is missing, damaged or of another kind."""
    with contextlib.suppress(DvcError):
        if storage.exists(path) and isinstance(found := storage.read_json(path), dict):
            return found
    return {}


def runs_trained_on(records: Records, out: storage.PathLike) -> list[str]:
    files = [storage.join(out, x) for x in storage.list_files(out) if posixpath.basename(x) == RUN_FILE]
    own = [x for x in files if _object(x).get("records_fingerprint") == records.manifest.fingerprint]
    return [x[: -len(RUN_FILE) - 1] for x in own]


def origin(runs: Sequence[str], records: str, split: str, events: str) -> list[str]:
    """All that a file of predictions follows from."""
    files = [
        storage.join(run, x)
        for run in runs
        for x in storage.list_files(run)
        if x == RUN_FILE or x.endswith(".npz")
    ]
    return [*map(digests.sampled, files), Records(records).manifest.fingerprint, split, events]


def stamp(document: dict[str, Any], made_from: Sequence[str]) -> str:
    """It covers the predictions too, so that a file that was edited does not pass."""
    return digests.short(json.dumps([made_from, document.get("results")]).encode())


def predictions(path: str, made_from: Sequence[str]) -> dict[str, Any] | None:
    """The file's content, if that is still what it would be."""
    document = _object(path)
    notes = document.get("dvc_tf")
    return document if isinstance(notes, dict) and notes.get("stamp") == stamp(document, made_from) else None
