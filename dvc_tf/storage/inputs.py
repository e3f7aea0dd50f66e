"""Refusing, before any work, an output that is an input, belongs to one, or cannot be written."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from dvc_tf.errors import DvcError
from dvc_tf.storage import ownership, plain
from dvc_tf.storage.paths import JOURNALS, PathLike, is_remote, join
from dvc_tf.storage.temporaries import remove_temporaries, temporary
from dvc_tf.storage.writing import write_bytes

# What runs, records and exports are made of. Results may lie beside these.
_STORED = re.compile(
    r"run\.json|recipe\.yaml|vocabulary\.json|(weights-\d+|checkpoint-[^/]+)\.npz"
    r"|manifest\.json|[^/]+\.dvc-[0-9a-f]{16}\.(json|tfrecord)"
    r"|(\d+/)?(saved_model\.pb|fingerprint\.pb|(variables|assets|assets\.extra)(/.*)?)"
)


def _real(path: PathLike) -> str:
    return os.fspath(path).rstrip("/") if is_remote(path) else os.path.realpath(path)


def _identity(real: str) -> object:
    """Equal for two spellings of one file, as on a disk that ignores case."""
    try:
        facts = os.stat(real)
    except OSError:
        return os.path.normpath(real)
    return (facts.st_dev, facts.st_ino) if facts.st_ino else real


def _with_companions(path: str) -> list[str]:
    """The file of PATH#PART, and what is read along with a file of features."""
    names = [path, path.rpartition("#")[0] or path]
    if path.endswith(".npy"):
        names += [
            path.removesuffix(".npy") + ".meta.json",
            os.path.join(os.path.dirname(path), "origin.json"),
        ]
    return names


def _belongs(real: str, folder: str, name: str) -> bool:
    if any(_STORED.fullmatch(inside) for inside in plain.list_files(folder)):
        return bool(_STORED.fullmatch(name))
    return os.path.isfile(real) or (is_remote(real) and plain.exists(real))


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Refuse files or folders that are among `inputs`, or are a part of one."""
    read = {_identity(_real(name)): name for path in inputs for name in _with_companions(os.fspath(path))}
    for output in outputs:
        real = _real(output)
        if _identity(real) in read:
            raise DvcError(f"{output}: this is also an input; give --out another name")
        for parent in PurePath(real).parents:
            folder = read.get(_identity(str(parent)))
            if folder is not None and _belongs(real, folder, PurePath(real).relative_to(parent).as_posix()):
                raise DvcError(
                    f"{output}: this is also an input, as a part of {folder}; give --out another name"
                )


def check_targets(files: Sequence[PathLike], inputs: Iterable[PathLike]) -> None:
    """As `check_outputs`, for single files, and fail too if they cannot be written.

    What killed commands left beside them is cleared away.
    """
    check_outputs(files, inputs)
    for path in files:
        if os.path.exists(path) and not os.path.isfile(path):
            raise DvcError(f"{path}: cannot write it: it is not an ordinary file")
    if files:
        with temporary(_real(files[0])) as trial:
            try:
                write_bytes(trial, b"")
            except DvcError as error:
                raise DvcError(str(error).replace(trial, os.fspath(files[0]))) from error
    for folder in {os.path.dirname(name) for path in files for name in (os.fspath(path), _real(path))}:
        remove_temporaries(folder)
        remove_temporaries(join(folder, JOURNALS))
    for path in files:
        ownership.migrate(_real(path))
