"""What a TFRecord file puts round each record: its length, and checksums."""

import collections
import struct
from collections.abc import Iterator
from typing import IO

import google_crc32c

_HEADER_BYTES, _FOOTER_BYTES = 12, 4


def footer(crc: int) -> bytes:
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length: int) -> bytes:
    size = struct.pack("<Q", length)
    return size + footer(google_crc32c.value(size))


def records(stream: IO[bytes]) -> Iterator[bytes]:
    """Raises ValueError at a wrong checksum, and at anything that is no record."""
    while start := stream.read(_HEADER_BYTES):
        if start != header(length := int.from_bytes(start[:8], "little")):
            raise ValueError("not a TFRecord file, or a damaged one")
        data = stream.read(length)
        if footer(google_crc32c.value(data)) != stream.read(_FOOTER_BYTES):
            raise ValueError("a record is cut short or corrupt")
        yield data


def is_intact(stream: IO[bytes]) -> bool:
    try:
        collections.deque(records(stream), maxlen=0)
    except ValueError:
        return False
    return True
