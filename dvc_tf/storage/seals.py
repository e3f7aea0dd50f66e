"""How dvc-tf knows a file that it wrote: by its seal, a digest of its name and content.

A seal is noted twice. An empty file named by it, in a hidden folder beside the file, travels with any copy
of the folder. A table in the user's home knows a file that was copied alone. A lost note costs one backup.
"""

import contextlib
import os
import unicodedata
from pathlib import Path

import google_crc32c
import platformdirs

from dvc_tf.errors import DvcError
from dvc_tf.storage import digests, plain, remote
from dvc_tf.storage.paths import JOURNALS, SEALS, is_remote, join

_BYTES = 16
_SLOTS = 2**20
"""The table never grows: a seal takes the slot that its first digits name, from whatever held it."""
_SECOND = 10**9


def _label(name: str, by_person: bool) -> bytes:
    return os.fsencode(f"person/{name}" if by_person else name)


def of(file: str, path: str, by_person: bool = False) -> str:
    """The seal of `file`'s content under the name of `path`."""
    name = unicodedata.normalize("NFC", os.path.basename(path))  # A Mac's archives respell accents.
    with remote.open_read(file) if is_remote(file) else open(file, "rb") as stream:
        return digests.of_content(_label(name, by_person) + b"/", stream)[: 2 * _BYTES]


def _note(path: str, seal: str) -> str:
    folder = os.path.dirname(path)
    if os.path.basename(folder) == JOURNALS:
        folder = os.path.dirname(folder)
    return join(folder, SEALS, seal)


def _table() -> Path:
    return platformdirs.user_state_path("dvc-tf") / "seals"


def _offset(seal: str) -> int:
    return int(seal[:8], 16) % _SLOTS * _BYTES


def is_noted(path: str, seal: str) -> bool:
    with contextlib.suppress(DvcError):
        if plain.read_range(_table(), _offset(seal), _BYTES).hex() == seal:
            return True
    return plain.exists(_note(path, seal))


def note(path: str, seal: str) -> None:
    """A place that cannot be written stops no work."""
    with contextlib.suppress(OSError):
        if is_remote(file := _note(path, seal)):
            remote.put_empty(file)
        else:
            os.makedirs(os.path.dirname(file), exist_ok=True)
            open(file, "xb").close()
    with contextlib.suppress(OSError):
        _table().parent.mkdir(parents=True, exist_ok=True)
        _table().touch(0o600)
        with open(_table(), "rb+", buffering=0) as table:
            table.seek(_offset(seal))
            table.write(bytes.fromhex(seal))


def forget(path: str, seal: str) -> None:
    """The table keeps it, for copies that lie elsewhere."""
    with contextlib.suppress(DvcError, OSError):
        if not plain.size(file := _note(path, seal)):
            (remote.remove if is_remote(file) else os.remove)(file)


def forget_all(folder: str) -> None:
    for seal in plain.list_files(join(folder, SEALS)):
        forget(join(folder, seal), seal)


def is_in_time(path: str, by_person: bool) -> bool:
    """An earlier release kept a checksum in the nanoseconds of a local file's modification time."""
    if is_remote(path):
        return False
    checksum = google_crc32c.value(_label(os.path.basename(path), by_person))
    with open(path, "rb") as stream:
        for block in digests.blocks(stream):
            checksum = google_crc32c.extend(checksum, block)
        return os.fstat(stream.fileno()).st_mtime_ns % _SECOND == 1 + checksum % (_SECOND - 1)
