"""The folder that `extract` writes: origin.json, and <id>.npy with <id>.meta.json for each video.

A video's meta file is written last and marks it as finished. An id may have folders, and each folder that
holds rows has its copy of origin.json.
"""

import json
import posixpath
from collections.abc import Iterable
from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.arrays import is_whole_npy
from dvc_tf.hub import download
from dvc_tf.records.origin import ORIGIN, Origin
from dvc_tf.storage import digests

FORMAT_VERSION = 1
ROWS, META = ".npy", ".meta.json"


def read_origin(folder: str) -> Origin | None:
    """How the features in `folder` were made, or None if it holds none."""
    rows = [name for name in storage.visible_files(folder) if name.endswith(ROWS)]
    path = storage.join(folder, ORIGIN)
    if not rows:
        return None
    if not storage.exists(path):
        if all("/" in name for name in rows):
            return None
        raise DvcError(
            f"{folder}: it holds .npy files that `dvc-tf extract` did not write; choose a new folder"
        )
    if not isinstance(stored := storage.read_json(path), dict):
        raise DvcError(f"{path}: the features' origin is not a JSON object")
    origin = Origin.of(stored)
    try:
        origin.check()
    except DvcError as error:
        raise DvcError(f"{path}: {error}") from error
    return origin


def write_origin(folder: str, origin: Origin, ids: Iterable[str] = ()) -> None:
    """Record `origin`, in the subfolders of `ids` too, unless one of these holds features of another."""
    below = sorted({posixpath.dirname(video_id) for video_id in ids} - {""})
    for place in [folder, *(storage.join(folder, name) for name in below)]:
        stored = read_origin(place)
        if stored is not None and not stored.fits(origin):
            raise DvcError(
                f"{place}: its features come from {stored}, and cannot be mixed with "
                f"{origin}; choose a new folder"
            )
        # An id can be found anywhere, so it stays.
        if stored is None or not download.is_hub_id(stored.encoder):
            storage.write_json(storage.join(place, ORIGIN), origin.to_json())


def own_files(folder: str, origin: Origin) -> set[str]:
    """The names of the files in `folder`, and in those of its subfolders that have the same origin."""
    names, places = storage.list_files(folder), {""}
    for place, name in map(posixpath.split, names):
        if place and name == ORIGIN:
            other = storage.read_json(storage.join(folder, place, name))
            if isinstance(other, dict) and origin.fits(Origin.of(other)):
                places.add(place)
    return {name for name in names if posixpath.dirname(name) in places}


def read_meta(folder: str, video_id: str) -> dict[str, Any]:
    """Empty for a file that is missing, damaged or not from `extract`."""
    path = storage.join(folder, video_id + META)
    try:
        meta = json.loads(storage.read_bytes(path)) if storage.exists(path) else {}
    except (ValueError, RecursionError):
        return {}
    return meta if isinstance(meta, dict) and "source_digest" in meta else {}


def is_finished(folder: str, video_id: str, source: str) -> bool:
    """Whether this file's features are there, whole. Refuses to replace those of another file."""
    path, rows = (storage.join(folder, video_id + suffix) for suffix in (META, ROWS))
    if not ((meta := read_meta(folder, video_id)) and storage.exists(rows)):
        return False
    if meta["source_digest"] == digests.at_a_glance(source):
        return is_whole_npy(rows)
    if meta.get("source") != source:  # As for a.mp4 and A.mp4, on a disk that ignores case
        raise DvcError(
            f"{source}: the id {video_id} already belongs to {meta.get('source')}; "
            f"rename the video, or delete {path} to replace those features"
        )
    return False


def write_video(
    folder: str, video_id: str, source: str, rows: np.ndarray, duration: float, shots: int
) -> None:
    path = storage.join(folder, video_id + META)
    storage.clear(path)
    with storage.open_write(storage.join(folder, video_id + ROWS)) as stream:
        np.save(stream, rows)
    meta = {"format_version": FORMAT_VERSION, "duration": duration, "shots": shots}
    storage.write_json(path, meta | {"source": source, "source_digest": digests.at_a_glance(source)})


def move_video(folder: str, old_id: str, new_id: str) -> None:
    """Copies first, so that a command that is killed loses nothing."""
    moves = [[storage.join(folder, name + ending) for name in (old_id, new_id)] for ending in (ROWS, META)]
    moves = [move for move in moves if storage.exists(move[0])]
    for old, new in moves:
        storage.copy_file(old, new)
    for old, _ in moves:
        storage.clear(old)
