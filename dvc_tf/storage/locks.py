"""Being the only writer of a folder or a file."""

import contextlib
import logging
import os
import secrets
import time
from collections.abc import Iterator

import filelock

from dvc_tf.errors import DvcError
from dvc_tf.storage import ownership, plain, remote
from dvc_tf.storage.paths import LOCK_NAME, SEALS, PathLike, is_remote, join
from dvc_tf.storage.temporaries import remove_temporaries

logger = logging.getLogger("dvc_tf.storage")

LEASE_SECONDS = 120.0
"""An object store's lock outlives a killed holder, so one that is held this long is taken over."""
_LOOK_SECONDS = 0.2
_OUR_KINDS = (".json", ".jsonl", ".yaml", ".html", ".npy", ".npz", ".tfrecord")


def _lock_file(path: str, timeout: float = -1) -> filelock.BaseFileLock:
    """Taking a lock empties its file, so anything but an empty file of that name is first moved aside."""
    if os.path.lexists(path) and (os.lstat(path).st_size or not os.path.isfile(path)):
        ownership.clear(path)
    return filelock.FileLock(path, timeout=timeout)


def _migrate(folder: PathLike) -> None:
    """Once, in a folder that an earlier release wrote to."""
    names = [name for name in plain.list_files(folder) if name.endswith(_OUR_KINDS)]
    for name in names:
        ownership.migrate(join(folder, name))
    if names:
        os.makedirs(join(folder, SEALS), exist_ok=True)


@contextlib.contextmanager
def locked(folder: PathLike) -> Iterator[None]:
    """Create `folder` and be its only writer. The lock dies with the process. Object stores have none."""
    if is_remote(folder):
        remove_temporaries(folder)
        yield
        return
    is_old = os.path.exists(join(folder, LOCK_NAME)) and not os.path.lexists(join(folder, SEALS))
    with contextlib.ExitStack() as stack:
        try:
            os.makedirs(folder, exist_ok=True)
            stack.enter_context(_lock_file(join(folder, LOCK_NAME), timeout=0))
            for below, _, _ in os.walk(folder):
                remove_temporaries(below)
            if is_old:
                _migrate(folder)
        except TimeoutError as error:
            raise DvcError(
                f"{folder}: another command is writing to this folder; wait for it to end"
            ) from error
        except OSError as error:
            raise plain.write_error(folder, error) from error
        yield


@contextlib.contextmanager
def _lease(url: str) -> Iterator[None]:
    token, holder, since = secrets.token_hex(16).encode(), None, 0.0
    while not remote.create(url, token):
        with contextlib.suppress(FileNotFoundError):
            if (seen := remote.read_range(url, 0, len(token))) == token:  # A repeated request.
                break
            if seen != holder:
                holder, since = seen, time.monotonic()
            elif time.monotonic() - since > LEASE_SECONDS:
                logger.warning("%s: the command that held this lock seems to be dead; going on", url)
                remote.remove(url)
        time.sleep(_LOOK_SECONDS)
    try:
        yield
    finally:
        remote.remove(url)


@contextlib.contextmanager
def taking_turns(path: str) -> Iterator[None]:
    """Wait until nobody else reads this file in order to write it again."""
    folder, name = os.path.split(path if is_remote(path) else os.path.realpath(path))
    lock = join(folder, f".{name}{LOCK_NAME}")
    try:
        with _lease(lock) if is_remote(path) else _lock_file(lock):
            yield
    except OSError as error:
        raise plain.write_error(path, error) from error
