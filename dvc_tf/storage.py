"""File access for local paths and for any URL that Beam's file systems know (gs://, s3://, hdfs://).

Writes go to a temporary name and are then renamed, so a reader sees a whole file or none.
"""

import contextlib
import errno
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from typing import IO, Any

from dvc_tf.errors import DvcError

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
TEMPORARY_PREFIX = ".tmp-"
LOCK_NAME = ".lock"


def as_paths(paths: Paths | None) -> list[str]:
    """An argument that takes one path, several or none, as a list."""
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths or ())]


def is_remote(path: PathLike) -> bool:
    return re.match(r"[A-Za-z][-+.\w]+://", os.fspath(path)) is not None


def _beam(path: PathLike) -> Any:
    from apache_beam.io.filesystems import FileSystems  # Seconds to import, so only for URLs.

    try:
        FileSystems.get_filesystem(os.fspath(path))
    except ValueError as error:
        raise DvcError(
            f"{path}: Beam has no file system for this URL; install apache-beam[gcp], [aws] or [azure]"
        ) from error
    return FileSystems


def join(base: PathLike, *parts: str) -> str:
    return "/".join([os.fspath(base).rstrip("/"), *parts]) if is_remote(base) else os.path.join(base, *parts)


def exists(path: PathLike) -> bool:
    """Whether a file is there. An object store has no folders: use `list_files` for those."""
    return bool(_beam(path).exists(os.fspath(path))) if is_remote(path) else os.path.exists(path)


def list_files(folder: PathLike) -> list[str]:
    """The sorted names, relative and with forward slashes, of all files below `folder`."""
    if is_remote(folder):
        prefix = os.fspath(folder).rstrip("/") + "/"
        return sorted(m.path[len(prefix) :] for m in _beam(folder).match([prefix + "**"])[0].metadata_list)
    return sorted(
        os.path.relpath(os.path.join(parent, name), folder).replace(os.sep, "/")
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
    )


def remove(path: PathLike) -> None:
    """Delete a file, or a folder with all that it holds. A missing path is no error."""
    if is_remote(path):
        paths = [join(path, name) for name in list_files(path)] or [os.fspath(path)] * exists(path)
        if paths:
            _beam(path).delete(paths)
    elif os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)


def rename(source: PathLike, target: PathLike) -> None:
    if is_remote(source):
        _beam(source).rename([os.fspath(source)], [os.fspath(target)])
    else:
        os.replace(source, target)


def open_read(path: PathLike) -> IO[bytes]:
    """Open a seekable binary stream."""
    try:
        if is_remote(path):
            return _beam(path).open(os.fspath(path), compression_type="uncompressed")
        return open(path, "rb")
    except (OSError, ValueError) as error:
        raise DvcError(f"{path}: cannot read it: {getattr(error, 'strerror', None) or error}") from error


def read_bytes(path: PathLike) -> bytes:
    with open_read(path) as stream:
        return stream.read()


def read_json(path: PathLike) -> Any:
    """Read JSON that dvc-tf wrote. Users' files go through `dvc_tf.readers`."""
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise DvcError(f"{path}: not valid JSON: {error}") from error


def temporary_name(path: PathLike) -> str:
    folder, name = os.path.split(os.fspath(path))
    return join(folder, f"{TEMPORARY_PREFIX}{uuid.uuid4().hex[:12]}-{name[-100:]}")


def write_error(path: PathLike, error: OSError) -> DvcError:
    cause = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or error
    return DvcError(f"{path}: cannot write it: {cause}")


@contextlib.contextmanager
def open_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Write a file that appears, whole, only when the block ends without an error."""
    temporary = temporary_name(path)
    try:
        if is_remote(path):
            with _beam(path).create(temporary, compression_type="uncompressed") as stream:
                yield stream
        else:
            os.makedirs(os.path.dirname(temporary) or ".", exist_ok=True)
            with open(temporary, "wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
        rename(temporary, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            remove(temporary)
        if isinstance(error, OSError):
            raise write_error(path, error) from error
        raise


def write_bytes(path: PathLike, data: bytes) -> None:
    with open_write(path) as stream:
        stream.write(data)


def write_json(path: PathLike, value: Any) -> None:
    write_bytes(path, (json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False) + "\n").encode())


def remove_temporaries(folder: PathLike) -> None:
    """Clear away what a killed writer left in `folder`. Call it only while holding the folder's lock."""
    names = {name.split("/")[0] for name in list_files(folder)} if is_remote(folder) else os.listdir(folder)
    for name in names:
        if name.startswith(TEMPORARY_PREFIX):
            remove(join(folder, name))


@contextlib.contextmanager
def locked(folder: PathLike) -> Iterator[None]:
    """Create `folder` and be its only writer. The lock dies with the process. Object stores have none."""
    if is_remote(folder):
        yield
        return
    import filelock

    lock = filelock.FileLock(os.path.join(folder, LOCK_NAME), timeout=0)
    try:
        os.makedirs(folder, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise DvcError(f"{folder}: another command is writing to this folder; wait for it to end") from error
    except OSError as error:
        raise write_error(folder, error) from error
    try:
        remove_temporaries(folder)
        yield
    finally:
        lock.release()
