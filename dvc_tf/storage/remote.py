"""Object stores, through fsspec. A name is never taken as a pattern, and every fault is an OSError.

An object is read before it is replaced, since its metadata would not show that someone has edited it.
"""

import contextlib
import errno
import functools
import mimetypes
import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from dvc_tf.errors import DvcError

_READ_AHEAD = 1 << 20
_TAKEN = ("PreconditionFailed", "ConditionalRequestConflict")
_TYPES = mimetypes.MimeTypes().types_map[True] | {".srt": "text/plain", ".vtt": "text/vtt"}
"""Python's own table, since the system's differs between machines."""


class _Store(NamedTuple):
    requirement: str
    type_argument: str


_STORES = {"s3": _Store("'.[s3]'", "ContentType"), "gs": _Store("gcsfs", "content_type")}


def _scheme(url: str) -> str:
    return url.partition("://")[0]


@functools.cache
def _client(scheme: str, process: int) -> Any:
    """One for each process, since making it costs as much as 70 requests, and it does not survive a fork."""
    import fsspec

    return fsspec.filesystem(scheme, use_listings_cache=False, skip_instance_cache=True)


@contextlib.contextmanager
def _store(url: str) -> Iterator[Any]:
    if (scheme := _scheme(url)) not in _STORES:
        raise DvcError(f"{url}: give a local path, or a URL that starts with s3:// or gs://")
    try:
        yield _client(scheme, os.getpid())
    except ImportError as error:
        raise DvcError(f"{url}: {scheme}:// needs `pip install {_STORES[scheme].requirement}`") from error
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, "no such object or bucket") from error
    except OSError:
        raise
    except Exception as error:  # Each store's client has its own kinds.
        raise OSError(" ".join(str(error).split())) from error


def size(url: str) -> int:
    with _store(url) as store:
        if (facts := store.info(url))["type"] != "file" or url.endswith("/"):
            raise FileNotFoundError
        return facts["size"]


def list_files(url: str, start: str = "") -> list[str]:
    """The names that begin with `start`. Keys that end in a slash are consoles' folders, and are left out."""
    prefix = url.partition("://")[2].rstrip("/") + "/"
    with contextlib.suppress(FileNotFoundError), _store(url) as store:
        keys = store.find(url, prefix=start)
        return [key[len(prefix) :] for key in keys if key.startswith(prefix) and key[-1] != "/"]
    return []


def read_range(url: str, offset: int, length: int) -> bytes:
    with _store(url) as store:
        return store.cat_file(url, start=offset, end=offset + length) if length else b""


def open_read(url: str) -> IO[bytes]:
    """fsspec's caching reader. A store's own kind of it would raise its client's errors."""
    from fsspec.spec import AbstractBufferedFile

    class Reader(AbstractBufferedFile):
        name = url  # FFmpeg knows some formats only by their extension.

        def _fetch_range(self, start: int, end: int) -> bytes:
            return read_range(url, start, end - start)

        def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
            try:
                return super().seek(offset, whence)
            except ValueError as error:  # zipfile tries places before the start, and expects a disk's error.
                raise OSError(errno.EINVAL, os.strerror(errno.EINVAL)) from error

    with _store(url) as store:
        return Reader(store, url, block_size=_READ_AHEAD, size=size(url))


def _content_type(url: str) -> str:
    kind = _TYPES.get(os.path.splitext(url)[1].lower(), "application/octet-stream")
    return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind


def upload(file: str, url: str) -> None:
    """The object appears whole or not at all."""
    with _store(url) as store:
        store.put_file(file, url, **{_STORES[_scheme(url)].type_argument: _content_type(url)})


def put_empty(url: str) -> None:
    with _store(url) as store:
        store.pipe_file(url, b"")


def create(url: str, data: bytes) -> bool:
    """Write an object unless one is there. Of several who try at once, the store lets one succeed."""
    try:
        with _store(url) as store:
            store.pipe_file(url, data, mode="create")
    except OSError as error:
        answer = getattr(error.__cause__, "response", None) or {}
        if isinstance(error, FileExistsError) or answer.get("Error", {}).get("Code") in _TAKEN:
            return False
        raise
    return True


def copy(source: str, target: str) -> None:
    with _store(source) as store:
        store.cp_file(source, target)


def remove(url: str) -> None:
    with contextlib.suppress(FileNotFoundError), _store(url) as store:
        store.rm_file(url)
