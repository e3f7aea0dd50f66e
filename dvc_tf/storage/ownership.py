"""The rule: delete or replace only what dvc-tf wrote and nobody has changed since. Keep all else, and say so.

A file is known by its seal, a checksum of its name and content. On a disk, the seal is the nanoseconds of the
file's modification time; in an object store, it is metadata. So it arrives with the file in one step, moves
with its folder, and needs no list beside it. A file that has lost its seal is merely kept.
"""

import contextlib
import itertools
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from typing import IO

import google_crc32c

from dvc_tf.storage import plain, remote
from dvc_tf.storage.paths import PathLike, is_remote, temporary_name

logger = logging.getLogger("dvc_tf.storage")
_SECOND = 10**9
_remembered: dict[str, int] = {}
"""This process's seals on disks with coarser times, or each checkpoint there would keep the one before."""


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(1 << 20), b"")


def _seal(path: str, by_person: bool, content: IO[bytes] | None = None) -> int:
    checksum = google_crc32c.value(b"person/" * by_person + os.fsencode(os.path.basename(path)))
    for block in _blocks(content) if content else ():
        checksum = google_crc32c.extend(checksum, block)
    return 1 + checksum % (_SECOND - 1)


def _is_sealed(path: str, by_person: bool) -> bool:
    if is_remote(path):  # An object cannot be changed, only written anew.
        return remote.seal(path) == str(_seal(path, by_person))
    if os.path.lexists(path) and (os.path.islink(path) or not os.path.isfile(path)):
        return False
    with open(path, "rb") as stream:
        seals = os.fstat(stream.fileno()).st_mtime_ns % _SECOND, _remembered.get(os.path.abspath(path))
        return _seal(path, by_person, stream) in seals


def is_ours(path: PathLike, by_person: bool = False) -> bool:
    """Whether nothing of anyone else's is at `path`. With `by_person`, ours is what the editor saved."""
    try:
        return _is_sealed(os.fspath(path), by_person)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _same(first: str, second: str) -> bool:
    if any(os.path.islink(path) or os.path.isdir(path) for path in (first, second)):
        return False
    if plain.size(first) != plain.size(second):
        return False
    with plain.open_read(first) as one, plain.open_read(second) as other:
        return all(a == b for a, b in zip(_blocks(one), _blocks(other), strict=False))


def _backup_name(path: str, suffix: str) -> str:
    """A free name, or that of a backup which holds the same."""
    names = (f"{path}{suffix}{number if number > 1 else ''}" for number in itertools.count(1))
    return next(
        name for name in names if not (os.path.lexists(name) or plain.exists(name)) or _same(path, name)
    )


def _copy(source: str, target: str) -> None:
    draft = temporary_name(target)
    try:
        shutil.copy2(source, draft, follow_symlinks=False)
        if not os.path.islink(draft):
            with open(draft, "rb") as stream:
                os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        plain.remove(draft)


def back_up(path: PathLike, suffix: str = ".bak") -> str:
    """Copy a file, so that its own name is never empty, and return the copy's name."""
    path = os.fspath(path)
    backup = _backup_name(path, suffix)
    try:
        (remote.copy if is_remote(path) else _copy)(path, backup)
    except OSError as error:
        raise plain.write_error(backup, error) from error
    logger.warning("%s: what it held is kept as %s", path, backup)
    return backup


def replace(draft: str, path: str, by_person: bool) -> None:
    """Seal the local file `draft` and put it at `path`. A person's save replaces what they have seen."""
    if not is_remote(path) and os.path.exists(path) and not os.path.isfile(path):
        raise OSError("it is not an ordinary file")
    if not (by_person or is_ours(path) or _same(draft, path)):
        back_up(path)
    if is_remote(path):
        remote.upload(draft, path, str(_seal(path, by_person)))
        return
    with open(draft, "rb") as stream:
        seal, now = _seal(path, by_person, stream), time.time_ns()
    with contextlib.suppress(OSError):
        os.utime(draft, ns=(now, now - (now - seal) % _SECOND))
    if os.stat(draft).st_mtime_ns % _SECOND != seal:
        _remembered[os.path.abspath(path)] = seal
    os.replace(draft, path)


def _delete(path: PathLike) -> None:
    """In an object store, a name with no object may still be a folder, which must stay."""
    with plain.trying("remove", path), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        (remote.remove if is_remote(path) else os.remove)(os.fspath(path))


def discard(path: PathLike, vouch: Callable[[str], bool] | None = None) -> None:
    """Delete a file that is not needed, if its seal or `vouch` says that it is ours. Another's stays."""
    if is_ours(path) or (vouch and not os.path.islink(path) and vouch(os.fspath(path))):
        _delete(path)
    else:
        logger.warning("%s: not needed, but kept, since it may be yours or hold your changes", path)


def clear(path: PathLike) -> None:
    """Free a name. Another's file moves to a backup name."""
    if is_ours(path):
        _delete(path)
    else:
        plain.rename(path, backup := _backup_name(os.fspath(path), ".bak"))
        logger.warning("%s: what it held is kept as %s", path, backup)
