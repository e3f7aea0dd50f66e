"""Names of files: local paths, URLs, and the temporary names that only dvc-tf gives."""

import os
import re
import secrets
import zlib
from collections.abc import Sequence

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
TEMPORARY_PREFIX, LOCK_NAME = ".tmp-", ".lock"
SEALS, JOURNALS = ".dvc-tf", ".captioned"
_TEMPORARY = re.compile(re.escape(TEMPORARY_PREFIX) + "([0-9a-f]{8})([0-9a-f]{12}-.*)", re.DOTALL)


def as_paths(paths: Paths | None) -> list[str]:
    """An argument that takes one path, several or none, as a list."""
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths or ()]


def is_remote(path: PathLike) -> bool:
    return re.match(r"[A-Za-z][-+.\w]+://", os.fspath(path)) is not None


def absolute(path: PathLike) -> str:
    """A name that holds in any working folder."""
    return os.fspath(path) if is_remote(path) else os.path.abspath(path)


def join(base: PathLike, *parts: str) -> str:
    return "/".join([os.fspath(base).rstrip("/"), *parts]) if is_remote(base) else os.path.join(base, *parts)


def _check_digits(rest: str) -> str:
    return f"{zlib.crc32(os.fsencode(rest)):08x}"


def temporary_name(path: PathLike) -> str:
    """A hidden name beside `path`. It has check digits, unlike a person's, and no extension for readers."""
    folder, name = os.path.split(os.fspath(path))
    rest = f"{secrets.token_hex(6)}-{name[-50:].replace('.', '_')}"
    return join(folder, TEMPORARY_PREFIX + _check_digits(rest) + rest)


def is_temporary(name: str) -> bool:
    """Whether `temporary_name` gave this name, or it is that of such a file's lock."""
    found = _TEMPORARY.fullmatch(name.removesuffix(LOCK_NAME))
    return found is not None and found[1] == _check_digits(found[2])


def in_temporary(path: str) -> bool:
    return any(map(is_temporary, path.replace(os.sep, "/").split("/")))


def suffix(path: PathLike) -> str:
    return os.path.splitext(os.fspath(path))[1].lower()
