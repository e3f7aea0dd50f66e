"""Whole folders: being the only writer, clearing up after a kill, and copying."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from dvc_tf.errors import DvcError
from dvc_tf.storage import ownership, plain
from dvc_tf.storage.paths import PathLike, is_remote, is_temporary, join
from dvc_tf.storage.writing import open_write

if TYPE_CHECKING:
    import filelock

LOCK_NAME = ".lock"


def remove_temporaries(folder: PathLike) -> None:
    """Clear away what a killed writer left in `folder`. Call it only while holding the folder's lock."""
    names = {n.split("/")[0] for n in plain.list_files(folder)} if is_remote(folder) else os.listdir(folder)
    for name in filter(is_temporary, names):
        plain.remove(join(folder, name))


def lock_file(path: str, timeout: float = -1) -> "filelock.BaseFileLock":
    """Taking a lock empties its file, so anything but an empty file of that name is first moved aside."""
    import filelock

    if os.path.lexists(path) and (os.lstat(path).st_size or not os.path.isfile(path)):
        ownership.clear(path)
    return filelock.FileLock(path, timeout=timeout)


@contextlib.contextmanager
def locked(folder: PathLike) -> Iterator[None]:
    """Create `folder` and be its only writer. The lock dies with the process. Object stores have none."""
    if is_remote(folder):
        yield
        return
    try:
        os.makedirs(folder, exist_ok=True)
        lock = lock_file(os.path.join(folder, LOCK_NAME), timeout=0)
        lock.acquire()
    except TimeoutError as error:
        raise DvcError(f"{folder}: another command is writing to this folder; wait for it to end") from error
    except OSError as error:
        raise plain.write_error(folder, error) from error
    try:
        remove_temporaries(folder)
        yield
    finally:
        lock.release()


def discard_folder(folder: str, vouch: Callable[[str], bool]) -> None:
    """`discard` each file, then the folders that this empties. Nothing behind a link is touched."""
    for name in plain.list_files(folder):
        path, parts = join(folder, name), name.split("/")
        if any(os.path.islink(join(folder, *parts[:depth])) for depth in range(len(parts))):
            continue
        if any(map(is_temporary, parts)) or (parts[-1] == LOCK_NAME and not plain.size(path)):
            plain.remove(path)
        else:
            ownership.discard(path, vouch)
        if not is_remote(path):
            with contextlib.suppress(OSError):
                os.removedirs(os.path.dirname(path))


def copy_folder(source: PathLike, target: PathLike, last: str = "") -> None:
    """Copy every file. The one named `last`, by which readers know a whole folder, goes last."""
    for name in sorted(plain.list_files(source), key=lambda name: name == last):
        with plain.open_read(join(source, name)) as old, open_write(join(target, name)) as new:
            shutil.copyfileobj(old, new)
