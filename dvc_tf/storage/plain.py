"""Reading, listing, renaming and removing, alike for paths and URLs. Nothing here asks whose a file is."""

import contextlib
import errno
import functools
import heapq
import json
import logging
import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import IO, Any

from dvc_tf.errors import DvcError
from dvc_tf.storage import remote
from dvc_tf.storage.paths import SEALS, PathLike, is_remote, join

logger = logging.getLogger("dvc_tf.storage")

_IN_USE = (5, 32)
"""Windows's errors for a file that a scanner, an indexer or a reader has open."""
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)


@contextlib.contextmanager
def trying(action: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise DvcError(f"{path}: cannot {action} it: {getattr(error, 'strerror', None) or error}") from error


def write_error(path: PathLike, error: OSError) -> DvcError:
    cause = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or error
    return DvcError(f"{path}: cannot write it: {cause}")


def exists(path: PathLike) -> bool:
    """Whether a file is there. An object store has no folders: use `list_files` for those."""
    if not is_remote(path):
        return os.path.exists(path)
    with trying("reach", path), contextlib.suppress(FileNotFoundError):
        remote.size(os.fspath(path))
        return True
    return False


def size(path: PathLike) -> int:
    with trying("read", path):
        return remote.size(os.fspath(path)) if is_remote(path) else os.path.getsize(path)


def _is_special(path: PathLike) -> bool:
    """A FIFO, a socket or a device, whose reader may wait for ever."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@functools.cache
def _mention_special(path: str) -> None:
    logger.warning("%s: left out, as it is not an ordinary file", path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if entry.name != SEALS]
    except OSError:
        return []


def _walk(root: str) -> Iterator[str]:
    """A folder with several names is listed once: under a visible name, with as few links as may be."""
    waiting = [(False, 0, "")]
    # A link that leads up would bring in all that lies beside the folder.
    seen = {str(parent) for parent in PurePath(os.path.realpath(root)).parents}
    while waiting:
        hidden, links, prefix = heapq.heappop(waiting)
        if (real := os.path.realpath(folder := os.path.join(root, prefix))) in seen:
            continue
        seen.add(real)
        for entry in _entries(folder):
            is_hidden = hidden or entry.name.startswith(".")
            if entry.is_dir(follow_symlinks=False):
                heapq.heappush(waiting, (is_hidden, links, f"{prefix}{entry.name}/"))
            elif entry.is_symlink() and os.path.isdir(entry):
                heapq.heappush(waiting, (is_hidden, links + 1, f"{prefix}{entry.name}/"))
            elif entry.is_file(follow_symlinks=False) or not _is_special(entry):
                yield prefix + entry.name
            elif not is_hidden:
                _mention_special(os.path.abspath(entry))


def list_files(folder: PathLike) -> list[str]:
    """The sorted names, relative and with forward slashes, of the files below `folder`, but for seals."""
    if is_remote(folder):
        with trying("reach", folder):
            names = remote.list_files(os.fspath(folder))
        return sorted(name for name in names if SEALS not in name.split("/"))
    return sorted(_walk(os.fspath(folder)))


def _open_local(path: PathLike) -> IO[bytes]:
    if _is_special(path) and not os.fspath(path).startswith(("/dev/fd/", "/dev/stdin")):  # A shell's pipes.
        raise OSError("it is not an ordinary file")
    return open(path, "rb")


def open_read(path: PathLike) -> IO[bytes]:
    """Open a seekable binary stream."""
    with trying("read", path):
        return remote.open_read(os.fspath(path)) if is_remote(path) else _open_local(path)


def read_bytes(path: PathLike) -> bytes:
    with trying("read", path), open_read(path) as stream:
        return stream.read()


def read_range(path: PathLike, offset: int, length: int) -> bytes:
    """Up to `length` bytes. From an object store, one request fetches these and no more."""
    with trying("read", path):
        if is_remote(path):
            return remote.read_range(os.fspath(path), offset, length)
        with _open_local(path) as stream:
            stream.seek(offset)
            return stream.read(length)


def read_json(path: PathLike) -> Any:
    """Read JSON that dvc-tf wrote. Users' files go through `dvc_tf.formats`."""
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise DvcError(f"{path}: not valid JSON: {error}") from error


def remove(path: PathLike) -> None:
    """Delete a temporary file, or a folder with all that it holds. For anything else there is `discard`."""
    with trying("remove", path), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if is_remote(path):
            with ThreadPoolExecutor(8) as pool:
                names = remote.list_files(os.fspath(path))
                list(pool.map(remote.remove, [join(path, name) for name in names] or [os.fspath(path)]))
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


def move(source: PathLike, target: PathLike) -> None:
    """`os.replace`, which on Windows waits a little for whoever has either file open."""
    for pause in _PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            time.sleep(pause)
    os.replace(source, target)


def rename(source: PathLike, target: PathLike) -> None:
    with trying("rename", source):
        if is_remote(source):
            remote.copy(os.fspath(source), os.fspath(target))
            remote.remove(os.fspath(source))
        else:
            move(source, target)


def is_folder(path: PathLike) -> bool:
    return bool(list_files(path)) if is_remote(path) else os.path.isdir(path)


def visible_files(folder: PathLike) -> list[str]:
    """The files below `folder`, without hidden ones and what macOS adds to archives."""
    names = list_files(folder)
    return [name for name in names if not any(part.startswith((".", "__MACOSX")) for part in name.split("/"))]
