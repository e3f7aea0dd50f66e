"""Discarding and copying whole folders."""

import contextlib
import os
import shutil
from collections.abc import Callable

from dvc_tf.storage import ownership, plain, seals
from dvc_tf.storage.paths import LOCK_NAME, SEALS, PathLike, is_remote, is_temporary, join
from dvc_tf.storage.writing import open_write


def discard_folder(folder: str, vouch: Callable[[str], bool]) -> None:
    """`discard` each file, then the folders that this empties. Nothing behind a link is touched."""
    parents = set()
    for name in plain.list_files(folder):
        path, parts = join(folder, name), name.split("/")
        if any(os.path.islink(join(folder, *parts[:depth])) for depth in range(len(parts))):
            continue
        if any(map(is_temporary, parts)) or (parts[-1] == LOCK_NAME and not plain.size(path)):
            plain.remove(path)
        else:
            ownership.discard(path, vouch)
        parents.add(os.path.dirname(path))
    for parent in sorted(parents, reverse=True):
        seals.forget_all(parent)
        if not is_remote(parent):
            for emptied in (join(parent, SEALS), parent):
                with contextlib.suppress(OSError):
                    os.removedirs(emptied)


def copy_folder(source: PathLike, target: PathLike, last: str = "") -> None:
    """Copy every file. The one named `last`, by which readers know a whole folder, goes last."""
    for name in sorted(plain.list_files(source), key=lambda name: name == last):
        with plain.open_read(join(source, name)) as old, open_write(join(target, name)) as new:
            shutil.copyfileobj(old, new)
