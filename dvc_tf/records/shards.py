"""TFRecord files with an index, for reading any record with one seek."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import google_crc32c

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records import folder as folders
from dvc_tf.records import framing
from dvc_tf.records.scratch import Scratch

VIDEOS_PER_SHARD = 100


class Entry(NamedTuple):
    """Where a record's data lies. Its first `head_length` bytes have a checksum of their own."""

    video_id: str
    offset: int
    length: int
    crc: int
    head_length: int
    head_crc: int


def write_shard(folder: str, stem: str, records: Iterable[tuple[str, bytes, bytes]]) -> dict[str, Any]:
    """Write (video id, head, tail) records, one at a time, and return the shard's part of the index."""
    entries: list[Entry] = []

    def name() -> str:
        return folders.content_name(stem, ascii([tuple(entry) for entry in entries]).encode(), "tfrecord")

    with storage.open_write(storage.join(folder, f"{stem}.tfrecord"), name=name) as stream:
        for video_id, head, tail in records:
            length, head_crc = len(head) + len(tail), google_crc32c.value(head)
            crc = google_crc32c.extend(head_crc, tail)
            stream.write(framing.header(length))
            entries.append(Entry(video_id, stream.tell(), length, crc, len(head), head_crc))
            stream.writelines([head, tail, framing.footer(crc)])
    return {"file": name(), "entries": entries}


class Shards:
    """Checked random access to the records of an index. A file is open only during a read."""

    def __init__(self, folder: storage.PathLike, index: Sequence[dict[str, Any]]) -> None:
        self._places: list[tuple[str, Entry]] = []
        for shard in index:
            path = storage.join(folder, shard["file"])
            self._places += [(path, Entry(*entry)) for entry in shard["entries"]]
        self.ids = [entry.video_id for _, entry in self._places]
        self._scratch = Scratch() if storage.is_remote(folder) else None
        self._checked: set[int] = set()

    def read(self, position: int, head_only: bool = False) -> bytes:
        if self._scratch is None:
            return self._fetch(position, head_only)
        return self._scratch.get((position, head_only), lambda: self._fetch(position, head_only))

    def read_near_end(self, position: int, back: int, length: int) -> bytes:
        """`length` bytes from `back` before a record's end. The first time, all of it is read and checked."""
        path, entry = self._places[position]
        start = entry.length - back
        if self._scratch is None and position in self._checked:
            data = storage.read_range(path, entry.offset + start, length)
            if len(data) == length:
                return data
        data = self.read(position)
        self._checked.add(position)
        return data[start : start + length]

    def _fetch(self, position: int, head_only: bool) -> bytes:
        path, entry = self._places[position]
        length, crc = (entry.head_length, entry.head_crc) if head_only else (entry.length, entry.crc)
        try:
            data = storage.read_range(path, entry.offset, length)
        except DvcError as error:
            raise DvcError(f"{error} (video {entry.video_id})") from error
        if len(data) != length or google_crc32c.value(data) != crc:
            cause = "cut short" if len(data) != length else "corrupt (wrong checksum)"
            raise DvcError(
                f"{path}: video {entry.video_id}: the shard is {cause}; "
                "run the command that made this folder again"
            )
        return data
