"""The folder that `extract` writes: origin.json, and <id>.npy with <id>.meta.json for each video.

A video's meta file is written last and marks it as finished.
"""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.video import features

FORMAT_VERSION = 1
ORIGIN, ROWS, META = "origin.json", ".npy", ".meta.json"
_SAMPLE_BYTES = 65536


def read_origin(folder: str) -> dict[str, Any] | None:
    """How the features in `folder` were made, or None if it holds none."""
    if not any(name.endswith(ROWS) and "/" not in name for name in storage.list_files(folder)):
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


def is_finished(folder: str, video_id: str, source: str) -> bool:
    """Whether this file's features are there. Refuses to replace those of another file."""
    path = storage.join(folder, video_id + META)
    if not (storage.exists(path) and storage.exists(storage.join(folder, video_id + ROWS))):
        return False
    meta = storage.read_json(path)
    if not isinstance(meta, dict):
        raise DvcError(f"{path}: not written by `dvc-tf extract`; delete it")
    if meta.get("source_digest") == _digest(source):
        return True
    if meta.get("source") != source:
        raise DvcError(
            f"{source}: the id {video_id} already belongs to {meta.get('source')}; "
            f"rename the video, or delete {path} to replace those features"
        )
    return False


def write_video(folder: str, video_id: str, source: str, extracted: features.Extracted) -> None:
    path = storage.join(folder, video_id + META)
    if storage.exists(path):
        storage.remove(path)
    with storage.open_write(storage.join(folder, video_id + ROWS)) as stream:
        np.save(stream, extracted.features)
    meta = {"format_version": FORMAT_VERSION, "duration": extracted.duration, "shots": extracted.shots}
    storage.write_json(path, meta | {"source": source, "source_digest": _digest(source)})


def _digest(source: str) -> str:
    """Tells files apart by their size, start, middle and end, so that a rerun need not read them whole."""
    with storage.open_read(source) as file:
        file.seek(0, os.SEEK_END)
        size = file.tell()
        digest = hashlib.sha256(str(size).encode())
        for offset in (0, size // 2, max(0, size - _SAMPLE_BYTES)):
            file.seek(offset)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
