"""Writing a file: first a local draft, which then takes the file's name or is uploaded."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from typing import IO, Any

from dvc_tf.storage import ownership, plain
from dvc_tf.storage.paths import PathLike, is_remote, join
from dvc_tf.storage.temporaries import temporary, temporary_folder


@contextlib.contextmanager
def _draft(path: str) -> Iterator[str]:
    if is_remote(path):
        with temporary_folder() as folder:
            yield os.path.join(folder, "draft")
    else:
        with temporary(path) as draft:
            yield draft


@contextlib.contextmanager
def open_write(
    path: PathLike, *, name: Callable[[], str] | None = None, by_person: bool = False
) -> Iterator[IO[bytes]]:
    """Write a file that appears, whole, only when the block ends without an error.

    Args:
        path: The file. What is there gets a backup, unless it is ours or the same.
        name: Gives the file another name in that folder, once its content is known.
        by_person: This is a person's own change to the file, which no command may later take for ours.
    """
    path = os.fspath(path)
    try:
        with _draft(path) as draft:
            os.makedirs(os.path.dirname(draft) or ".", exist_ok=True)
            with open(draft, "xb") as stream:
                yield stream
                stream.flush()
                if not is_remote(path):
                    os.fsync(stream.fileno())
            ownership.replace(draft, join(os.path.dirname(path), name()) if name else path, by_person)
    except OSError as error:
        raise plain.write_error(path, error) from error


def write_bytes(path: PathLike, data: bytes, *, by_person: bool = False) -> None:
    with open_write(path, by_person=by_person) as stream:
        stream.write(data)


def write_json(path: PathLike, value: Any) -> None:
    write_bytes(path, (json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False) + "\n").encode())


def copy_file(source: PathLike, target: PathLike) -> None:
    with plain.open_read(source) as old, open_write(target) as new:
        shutil.copyfileobj(old, new)


def copy_folder(source: PathLike, target: PathLike, last: str = "") -> None:
    """Copy every file. The one named `last`, by which readers know a whole folder, goes last."""
    for name in sorted(plain.list_files(source), key=lambda name: name == last):
        copy_file(join(source, name), join(target, name))
