"""The rule: delete or replace only what dvc-tf wrote and nobody has changed since. Keep all else, and say so.

`seals` tells how a file is known. A file whose seal is not known is merely kept.
"""

import contextlib
import logging
import os
import shutil
from collections.abc import Callable

from dvc_tf.storage import plain, remote, seals
from dvc_tf.storage.paths import LOCK_NAME, SEALS, PathLike, in_temporary, is_remote, is_temporary, join
from dvc_tf.storage.temporaries import temporary

logger = logging.getLogger("dvc_tf.storage")

_UNKNOWN = ""


def _is_odd(path: str) -> bool:
    """Whether a link, a folder or a special file has this name."""
    return os.path.lexists(path) and (os.path.islink(path) or not os.path.isfile(path))


def _seal_at(path: str, by_person: bool = False) -> str | None:
    """None where nothing is, and `_UNKNOWN` for what is no readable, ordinary file."""
    if _is_odd(path):
        return _UNKNOWN
    try:
        return seals.of(path, path, by_person)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return _UNKNOWN


def _is_known(path: str, seal: str | None, by_person: bool = False) -> bool:
    if seal is None:
        return True
    return seal != _UNKNOWN and (seals.is_noted(path, seal) or seals.is_in_time(path, by_person))


def is_ours(path: PathLike, by_person: bool = False) -> bool:
    """Whether nothing of anyone else's is at `path`. With `by_person`, ours is a save of a person's work."""
    path = os.fspath(path)
    return _is_known(path, _seal_at(path, by_person), by_person)


def migrate(path: str) -> None:
    """Give a file that an earlier release sealed a seal that survives a copy."""
    if os.path.isfile(path) and not os.path.islink(path):
        for by_person in (False, True):
            with contextlib.suppress(OSError):
                if seals.is_in_time(path, by_person):
                    return seals.note(path, seals.of(path, path, by_person))


def _same(first: str, second: str) -> bool:
    if _is_odd(first) or _is_odd(second) or plain.size(first) != plain.size(second):
        return False
    with plain.trying("read", first):
        return seals.of(first, first) == seals.of(second, first)


def _backup_name(path: str, suffix: str) -> str:
    """A free name, or that of a backup which holds the same."""
    name, number = path + suffix, 1
    while (os.path.lexists(name) or plain.exists(name)) and not _same(path, name):
        number += 1
        name = f"{path}{suffix}{number}"
    return name


def _copy(source: str, target: str) -> None:
    with temporary(target) as draft:
        if os.path.islink(source):
            os.symlink(os.readlink(source), draft)
        else:
            with open(source, "rb") as old, open(draft, "xb") as new:
                with contextlib.suppress(OSError):  # Before the content, which may be private.
                    shutil.copymode(source, draft)
                shutil.copyfileobj(old, new)
                new.flush()
                os.fsync(new.fileno())  # Windows syncs only a file that is open for writing.
            with contextlib.suppress(OSError):  # Some shares keep neither modes nor times.
                shutil.copystat(source, draft)
        plain.move(draft, target)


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
    put = remote.upload if is_remote(path) else plain.move
    if in_temporary(path):
        put(draft, path)
        return
    old, new = _seal_at(path, by_person), seals.of(draft, path, by_person)
    if not (by_person or old == new or _is_known(path, old)):
        back_up(path)
    seals.note(path, new)  # First, so that the file is known wherever a kill comes.
    put(draft, path)
    if old and old != new:
        seals.forget(path, old)


def _delete(path: str, seal: str | None) -> None:
    """In an object store, a name with no object may still be a folder, which must stay."""
    with plain.trying("remove", path), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        (remote.remove if is_remote(path) else os.remove)(path)
    if seal:
        seals.forget(path, seal)


def discard(path: PathLike, vouch: Callable[[str], bool] | None = None) -> None:
    """Delete a file that is not needed, if its seal or `vouch` says that it is ours. Another's stays."""
    seal = _seal_at(path := os.fspath(path))
    if _is_known(path, seal) or (vouch and seal and vouch(path)):
        _delete(path, seal)
    else:
        logger.warning("%s: not needed, but kept, since it may be yours or hold your changes", path)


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
            discard(path, vouch)
        parents.add(os.path.dirname(path))
    for parent in sorted(parents, reverse=True):
        seals.forget_all(parent)
        if not is_remote(parent):
            for emptied in (join(parent, SEALS), parent):
                with contextlib.suppress(OSError):
                    os.removedirs(emptied)


def clear(path: PathLike) -> None:
    """Free a name. Another's file moves to a backup name."""
    seal = _seal_at(path := os.fspath(path))
    if _is_known(path, seal):
        _delete(path, seal)
    else:
        plain.rename(path, backup := _backup_name(path, ".bak"))
        logger.warning("%s: what it held is kept as %s", path, backup)
