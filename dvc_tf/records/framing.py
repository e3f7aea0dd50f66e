"""What a TFRecord file puts round each record: its length, and checksums."""

import struct
from typing import IO

import google_crc32c

_HEADER_BYTES, _FOOTER_BYTES = 12, 4


def footer(crc: int) -> bytes:
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length: int) -> bytes:
    size = struct.pack("<Q", length)
    return size + footer(google_crc32c.value(size))


def is_intact(stream: IO[bytes]) -> bool:
    """Whether the file holds records with the right checksums, and nothing else."""
    while start := stream.read(_HEADER_BYTES):
        if start != header(length := int.from_bytes(start[:8], "little")):
            return False
        if footer(google_crc32c.value(stream.read(length))) != stream.read(_FOOTER_BYTES):
            return False
    return True
