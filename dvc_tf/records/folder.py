"""A folder that changes all at once.

Every file but the manifest has a hash of its content in its name. So a new run never alters a file that the
old manifest lists, a retried worker writes the same file again, and replacing the manifest is the commit.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records import framing
from dvc_tf.storage import digests

MANIFEST = "manifest.json"
FORMAT_VERSION = 1
_OUR_FILE = re.compile(r"[\w.-]+\.dvc-[0-9a-f]{16}\.(tfrecord|json)")


def content_name(stem: str, content: bytes, suffix: str) -> str:
    return f"{stem}.dvc-{digests.short(content)}.{suffix}"


def put_json(folder: storage.PathLike, stem: str, value: Any) -> str:
    """Store `value`, and return the file's name."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode()
    name = content_name(stem, data, "json")
    storage.write_bytes(storage.join(folder, name), data)
    return name


def get_json(folder: storage.PathLike, name: str) -> Any:
    path = storage.join(folder, name)
    data = storage.read_bytes(path)
    if not name.endswith(content_name("", data, "json")):
        raise DvcError(f"{path}: the file is corrupt; run the command that made this folder again")
    return json.loads(data)


def read_manifest(folder: storage.PathLike, kind: str) -> dict[str, Any]:
    path = storage.join(folder, MANIFEST)
    if not storage.exists(path):
        raise DvcError(f"{folder}: holds no finished {kind} (no {MANIFEST}); run the command that makes them")
    manifest = storage.read_json(path)
    if not isinstance(manifest, dict) or manifest.get("kind") != kind or "files" not in manifest:
        raise DvcError(f"{path}: not the manifest of dvc-tf {kind}")
    if manifest.get("format_version") != FORMAT_VERSION:
        raise DvcError(f"{path}: format {manifest.get('format_version')} needs a newer dvc-tf")
    return manifest


def commit(folder: storage.PathLike, kind: str, files: list[str], fields: dict[str, Any]) -> None:
    """Write the manifest, which makes `files` the folder's content."""
    if missing := sorted(set(files) - set(storage.list_files(folder))):
        raise DvcError(f"{folder}: {missing[0]} has gone; is another command writing to this folder?")
    manifest = {"kind": kind, "format_version": FORMAT_VERSION, **fields, "files": sorted(files)}
    storage.write_json(storage.join(folder, MANIFEST), manifest)


def _listed_files(folder: storage.PathLike, kind: str) -> set[str]:
    if not storage.exists(storage.join(folder, MANIFEST)):
        return set()
    try:
        return set(read_manifest(folder, kind)["files"])
    except DvcError as error:
        raise DvcError(f"{error}; write to another folder, or delete that file") from error


def _is_intact(path: str) -> bool:
    with storage.open_read(path) as stream:
        if path.endswith(".json"):
            return path.endswith(content_name("", stream.read(), "json"))
        return framing.is_intact(stream)


def _sweep(folder: str, kind: str, old: set[str]) -> None:
    """A copied folder has lost its seals, but the `old` manifest and the checksums vouch for its files."""
    listed = _listed_files(folder, kind)
    for name in storage.list_files(folder):
        if name not in listed and _OUR_FILE.fullmatch(name):
            storage.discard(storage.join(folder, name), _is_intact if name in old else None)
    storage.remove_temporaries(folder)


@contextlib.contextmanager
def writing(folder: storage.PathLike, kind: str) -> Iterator[str]:
    """Be the only writer of `folder`, and yield a path to it that workers can use.

    However the block ends, the files of ours that the manifest does not list are then removed.
    """
    path = storage.absolute(folder)
    with storage.locked(folder):
        old = _listed_files(path, kind)
        _sweep(path, kind, old)
        try:
            yield path
        finally:
            with contextlib.suppress(OSError):
                _sweep(path, kind, old)
