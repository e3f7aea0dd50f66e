"""Reading, listing, renaming and removing, alike for paths and URLs. Nothing here asks whose a file is."""

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from dvc_tf.errors import DvcError
from dvc_tf.storage import remote
from dvc_tf.storage.paths import PathLike, is_remote, join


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
        return remote.size(os.fspath(path)) >= 0
    return False


def size(path: PathLike) -> int:
    with trying("read", path):
        return remote.size(os.fspath(path)) if is_remote(path) else os.path.getsize(path)


def list_files(folder: PathLike) -> list[str]:
    """The sorted names, relative and with forward slashes, of all files below `folder`."""
    if is_remote(folder):
        with trying("reach", folder):
            return sorted(remote.list_files(os.fspath(folder)))
    return sorted(
        os.path.relpath(os.path.join(parent, name), folder).replace(os.sep, "/")
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
    )


def open_read(path: PathLike) -> IO[bytes]:
    """Open a seekable binary stream."""
    with trying("read", path):
        return remote.open_read(os.fspath(path)) if is_remote(path) else open(path, "rb")


def read_bytes(path: PathLike) -> bytes:
    with trying("read", path), open_read(path) as stream:
        return stream.read()


def read_range(path: PathLike, offset: int, length: int) -> bytes:
    """Up to `length` bytes. From an object store, one request fetches these and no more."""
    with trying("read", path):
        if is_remote(path):
            return remote.read_range(os.fspath(path), offset, length)
        with open(path, "rb") as stream:
            stream.seek(offset)
            return stream.read(length)


def read_json(path: PathLike) -> Any:
    """Read JSON that dvc-tf wrote. Users' files go through `dvc_tf.readers`."""
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise DvcError(f"{path}: not valid JSON: {error}") from error


def remove(path: PathLike) -> None:
    """Delete a temporary file, or a folder with all that it holds. For anything else there is `discard`."""
    with trying("remove", path), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if is_remote(path):
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(remote.remove, [join(path, n) for n in list_files(path)] or [os.fspath(path)]))
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


def rename(source: PathLike, target: PathLike) -> None:
    with trying("rename", source):
        if is_remote(source):
            remote.copy(os.fspath(source), os.fspath(target))
            remote.remove(os.fspath(source))
        else:
            os.replace(source, target)
