"""The folder that `extract` writes: origin.json, and <id>.npy with <id>.meta.json for each video.

A video's meta file is written last and marks it as finished.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.readers.arrays import is_whole_npy
from dvc_tf.readers.files import visible_files
from dvc_tf.video import features

FORMAT_VERSION = 1
ORIGIN, ROWS, META = "origin.json", ".npy", ".meta.json"
_SAMPLE_BYTES = 65536


def read_origin(folder: str) -> dict[str, Any] | None:
    """How the features in `folder` were made, or None if it holds none."""
    if not any(name.endswith(ROWS) and "/" not in name for name in visible_files(folder)):
        return None
    path = storage.join(folder, ORIGIN)
    if not storage.exists(path):
        raise DvcError(
            f"{folder}: it holds .npy files that `dvc-tf extract` did not write; choose a new folder"
        )
    origin = storage.read_json(path)
    try:
        features.check_origin(origin)
    except DvcError as error:
        raise DvcError(f"{path}: {error}") from error
    return origin


def write_origin(folder: str, origin: Mapping[str, Any]) -> None:
    """Record `origin`, unless the folder holds features of another."""
    stored = read_origin(folder)
    if stored is not None and not features.same_features(stored, origin):
        old, new = (f"{o['encoder']} at {o['fps']:g} fps" for o in (stored, origin))
        other = "other weights of that name" if old == new else new
        raise DvcError(
            f"{folder}: its features come from {old}, and cannot be mixed with {other}; choose a new folder"
        )
    # An id can be found anywhere, so it stays.
    if stored is None or not download.is_hub_id(stored["encoder"]):
        storage.write_json(storage.join(folder, ORIGIN), origin)


def _read_meta(path: str) -> dict[str, Any]:
    """Empty for a file that is missing, damaged or not from `extract`."""
    try:
        meta = json.loads(storage.read_bytes(path)) if storage.exists(path) else {}
    except (ValueError, RecursionError):
        return {}
    return meta if isinstance(meta, dict) and "source_digest" in meta else {}


def is_finished(folder: str, video_id: str, source: str) -> bool:
    """Whether this file's features are there, whole. Refuses to replace those of another file."""
    path, rows = (storage.join(folder, video_id + suffix) for suffix in (META, ROWS))
    if not ((meta := _read_meta(path)) and storage.exists(rows)):
        return False
    if meta["source_digest"] == _digest(source):
        return is_whole_npy(rows)
    if meta.get("source") != source:
        raise DvcError(
            f"{source}: the id {video_id} already belongs to {meta.get('source')}; "
            f"rename the video, or delete {path} to replace those features"
        )
    return False


def write_video(folder: str, video_id: str, source: str, extracted: features.Extracted) -> None:
    path = storage.join(folder, video_id + META)
    storage.clear(path)
    with storage.open_write(storage.join(folder, video_id + ROWS)) as stream:
        np.save(stream, extracted.features)
    meta = {"format_version": FORMAT_VERSION, "duration": extracted.duration, "shots": extracted.shots}
    storage.write_json(path, meta | {"source": source, "source_digest": _digest(source)})


def _digest(source: str) -> str:
    """Tells files apart by their size, start, middle and end, so that a rerun need not read them whole."""
    size = storage.size(source)
    digest = hashlib.sha256(str(size).encode())
    for offset in (0, size // 2, max(0, size - _SAMPLE_BYTES)):
        digest.update(storage.read_range(source, offset, min(_SAMPLE_BYTES, size - offset)))
    return digest.hexdigest()
