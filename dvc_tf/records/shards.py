"""TFRecord files with an index, for reading any record with one seek."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import google_crc32c

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records import folder as folders

VIDEOS_PER_SHARD = 100
_HEADER, _FOOTER = 12, 4


class Entry(NamedTuple):
    """Where a record's data lies. Its first `head_length` bytes have a checksum of their own."""

    video_id: str
    offset: int
    length: int
    crc: int
    head_length: int
    head_crc: int


def _masked(crc: int) -> bytes:
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def write_shard(folder: str, stem: str, records: Iterable[tuple[str, bytes, bytes]]) -> dict[str, Any]:
    """Write (video id, head, tail) records, one at a time, and return the shard's part of the index."""
    entries, offset = [], 0
    staged = storage.temporary_name(storage.join(folder, f"{stem}.tfrecord"))
    try:
        with storage.open_write(staged) as stream:
            for video_id, head, tail in records:
                length, head_crc = len(head) + len(tail), google_crc32c.value(head)
                crc, size = google_crc32c.extend(head_crc, tail), struct.pack("<Q", length)
                stream.write(size + _masked(google_crc32c.value(size)) + head)
                stream.write(tail)
                stream.write(_masked(crc))
                entries.append(Entry(video_id, offset + _HEADER, length, crc, len(head), head_crc))
                offset += _HEADER + length + _FOOTER
        name = folders.content_name(stem, ascii([tuple(entry) for entry in entries]).encode(), "tfrecord")
        storage.rename(staged, storage.join(folder, name))
    except OSError as error:
        raise storage.write_error(folder, error) from error
    except DvcError as error:
        raise DvcError(str(error).replace(staged, folder)) from error
    return {"file": name, "entries": entries}


class Shards:
    """Checked random access to the records of an index. A file is open only during a read."""

    def __init__(self, folder: storage.PathLike, index: Sequence[dict[str, Any]]) -> None:
        self._places = [
            (path, Entry(*entry))
            for shard in index
            for path in [storage.join(folder, shard["file"])]
            for entry in shard["entries"]
        ]
        self.ids = [entry.video_id for _, entry in self._places]

    def read(self, position: int, head_only: bool = False) -> bytes:
        path, entry = self._places[position]
        length, crc = (entry.head_length, entry.head_crc) if head_only else (entry.length, entry.crc)
        try:
            with storage.open_read(path) as stream:
                stream.seek(entry.offset)
                data = stream.read(length)
        except OSError as error:
            raise DvcError(f"{path}: video {entry.video_id}: cannot read it: {error}") from error
        if len(data) != length or google_crc32c.value(data) != crc:
            cause = "cut short" if len(data) != length else "corrupt (wrong checksum)"
            raise DvcError(
                f"{path}: video {entry.video_id}: the shard is {cause}; "
                "run the command that made this folder again"
            )
        return data
