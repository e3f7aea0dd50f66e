"""Users' text files: encodings, JSON and size limits."""

import contextlib
import json
import logging
import os
from collections import Counter
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError

MAX_TEXT_BYTES = 1 << 30
logger = logging.getLogger(__name__)


class NotTextError(DvcError):
    """The file was read, and its bytes fit no encoding."""


def _read_limited(path: storage.PathLike) -> bytes:
    too_large = DvcError(f"{path}: larger than the limit of {MAX_TEXT_BYTES >> 20} MiB for a text file")
    if os.path.isfile(path) and os.path.getsize(path) > MAX_TEXT_BYTES:
        raise too_large
    data = bytearray()
    with storage.open_read(path) as stream:
        while chunk := stream.read(1 << 22):
            data += chunk
            if len(data) > MAX_TEXT_BYTES:
                raise too_large
    return bytes(data)


def _decoded(path: storage.PathLike, data: bytes) -> str:
    # The library is slow, and may refuse UTF-8 that looks unusual. Many zeros tell of UTF-16 or UTF-32.
    if 4 * data.count(0) <= len(data):
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode()
    from charset_normalizer import from_bytes

    matches = from_bytes(data, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise NotTextError(f"{path}: not a text file in any known encoding; save it as UTF-8")
    # Short western text fits many code pages equally well, and Windows' own is by far the likeliest.
    western = [m for m in matches if "cp1252" in m.could_be_from_charset and m.chaos <= best.chaos]
    match, name = (western[0], "cp1252") if western else (best, best.encoding)
    if not best.bom:
        logger.warning(
            "%s: not UTF-8, so read as %s; if letters come out wrong, save it as UTF-8", path, name
        )
    return str(match)


def read_text(path: storage.PathLike) -> str:
    """The file's text, without a byte order mark and with every line end as a line feed."""
    text = _decoded(path, _read_limited(path))
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, path: storage.PathLike) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        if len(value) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise DvcError(f"{path}: the key {key!r} appears twice in one object; merge or remove one")
        return value

    if not text.strip():
        raise DvcError(f"{path}: the file is empty")
    try:
        return json.loads(text, object_pairs_hook=unique, strict=False)
    except RecursionError as error:
        raise DvcError(f"{path}: the JSON is nested too deeply") from error
    except ValueError as error:
        raise DvcError(f"{path}: not valid JSON: {error}") from error


def read_json(path: storage.PathLike) -> Any:
    return parse_json(read_text(path), path)
