"""The digests by which contents are known. All of them are stored somewhere, so none may change its value."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from typing import IO

from dvc_tf.storage import plain
from dvc_tf.storage.paths import PathLike

_GLANCE_BYTES = 2**16
_SAMPLES, _SAMPLE_BYTES = 64, 2**18


def _of_parts(first: bytes, rest: Iterable[bytes]) -> str:
    digest = hashlib.sha256(first)
    for part in rest:
        digest.update(part)
    return digest.hexdigest()


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(1 << 20), b"")


def short(data: bytes) -> str:
    """Sixteen digits, for a file's name or a fingerprint."""
    return hashlib.sha256(data).hexdigest()[:16]


def of_content(label: bytes, stream: IO[bytes]) -> str:
    """All of a file under a label, but for a text's line endings, which Git changes."""
    is_text = b"\0" not in stream.read(8000)
    stream.seek(0)
    return _of_parts(label, (block.replace(b"\r", b"") if is_text else block for block in blocks(stream)))


def of_files(paths: Iterable[PathLike]) -> str:
    """Every byte of some files, in the order given."""
    whole = hashlib.sha256()
    for path in paths:
        with plain.open_read(path) as stream:
            whole.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    return whole.hexdigest()


def at_a_glance(path: str) -> str:
    """A file's size, start, middle and end, so that a rerun need not read it whole."""
    size = plain.size(path)
    offsets = (0, size // 2, max(0, size - _GLANCE_BYTES))
    parts = (plain.read_range(path, offset, min(_GLANCE_BYTES, size - offset)) for offset in offsets)
    return _of_parts(str(size).encode(), parts)


def sampled(path: str) -> str:
    """All of a file of up to 16 MiB counts. Of a larger one its size does, and that much spread over it."""
    if path.endswith(".json"):  # Git may have changed its line endings.
        file: IO[bytes] = io.BytesIO(plain.read_bytes(path).replace(b"\r\n", b"\n"))
    else:
        file = plain.open_read(path)
    with file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(str(size).encode())
        count = min(_SAMPLES, 1 + size // _SAMPLE_BYTES)
        step = max(0, size - _SAMPLE_BYTES) / max(1, count - 1)
        for index in range(count):
            file.seek(round(index * step))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
