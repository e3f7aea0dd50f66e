"""Temporary files and folders. Each has a lock while in use, so any command may clear away the others."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

import filelock

from dvc_tf.errors import DvcError
from dvc_tf.storage import plain, remote
from dvc_tf.storage.paths import (
    LOCK_NAME,
    TEMPORARY_PREFIX,
    PathLike,
    is_remote,
    is_temporary,
    join,
    temporary_name,
)


@contextlib.contextmanager
def _holding(path: str, timeout: float) -> Iterator[None]:
    """Takes the lock of `path`, and removes both at the end. An object's lock is on this machine."""
    file = path + LOCK_NAME
    if is_remote(path):
        file = os.path.join(tempfile.gettempdir(), os.path.basename(file))
    lock = filelock.FileLock(file, timeout=timeout, thread_local=False)
    try:
        lock.acquire()
    except OSError:  # Its owner works without a lock on a disk that has none. Nobody else may.
        if not timeout:
            raise
    try:
        yield
    finally:
        with contextlib.suppress(DvcError):
            plain.remove(path)
        lock.release()
        with contextlib.suppress(OSError):
            os.remove(file)


@contextlib.contextmanager
def temporary(beside: PathLike) -> Iterator[str]:
    """A free name beside a file. What it then names is removed when the block ends."""
    path = temporary_name(beside)
    if not is_remote(path):
        with contextlib.suppress(OSError):  # The write itself then fails, and tells why.
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with _holding(path, timeout=-1):
        yield path


@contextlib.contextmanager
def temporary_folder() -> Iterator[str]:
    """An empty, private folder in TMPDIR. Those that killed commands left there are removed first."""
    remove_temporaries(tempfile.gettempdir())
    with temporary(os.path.join(tempfile.gettempdir(), "dvc-tf")) as folder:
        os.mkdir(folder, 0o700)
        yield folder


def remove_temporaries(folder: PathLike) -> None:
    """Clear away what killed commands left in `folder`."""
    try:
        if is_remote(folder):
            names = [name.split("/")[0] for name in remote.list_files(os.fspath(folder), TEMPORARY_PREFIX)]
        else:
            names = os.listdir(os.fspath(folder) or ".")
    except OSError:
        return
    for name in {name.removesuffix(LOCK_NAME) for name in names if is_temporary(name)}:
        with contextlib.suppress(OSError), _holding(join(folder, name), timeout=0):
            pass
