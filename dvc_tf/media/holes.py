"""Notice picture that a demuxer has passed over.

Most formats need no index, so after damage FFmpeg reads on from the next whole packet, and raises nothing.
A pause in a screen recording leaves the same gap in time. Only damage also leaves bytes that no packet holds.
"""

import re
from collections import deque
from typing import Any

import av

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike

MAX_DAMAGED_SECONDS = 1.0
# The most bytes of headers and padding that each format puts between two packets.
_BETWEEN = {"matroska": 1024, "flv": 1024, "mpegts": 2048, "mpeg": 16_384, "asf": 33_000, "ogg": 66_000}
_UNPADDED = ("matroska", "flv")
_STARTS_AT_ZERO, _HEADER_BYTES = ("matroska", "asf"), 16_384
_LAG = 4  # Parsers hold packets back, so a gap in time may lie this many from the gap in bytes.
# MPEG-TS may hold any amount of filler, but its packets, of three sizes, all start with the same byte.
_IN_STEP = re.compile(rb"(?:G.{187}){8}|(?:G.{191}){8}|(?:G.{203}){8}", re.DOTALL)


class Holes:
    """Show it each packet of a file, in order. It refuses the file where over a second of picture is lost."""

    def __init__(self, path: PathLike, container: Any) -> None:
        self.first_short_loss: float | None = None
        self._path, self._kind = path, container.format.name.split(",")[0]
        cover = av.stream.Disposition.attached_pic
        self._long_header = any(s.type == "attachment" or s.disposition & cover for s in container.streams)
        self._place: int | None = None
        self._read_to = 0
        self._unread = range(0)
        self._pictures_since = 0
        self._gaps: deque[tuple[float, float]] = deque(maxlen=1 if self._kind in _UNPADDED else _LAG)

    def packet(self, packet: Any, stamp: float) -> None:
        if packet.pos is None or self._kind not in _BETWEEN:
            return
        if self._place is None:
            if self._kind in _STARTS_AT_ZERO and not self._long_header and packet.pos > _HEADER_BYTES:
                self._check(range(packet.pos), 0, stamp)
        elif packet.pos - self._read_to > _BETWEEN[self._kind]:
            self._unread = max(self._unread, range(self._read_to, packet.pos), key=len)
            self._pictures_since = 0
        size = packet.size + sum(side.data_size for side in packet.iter_sidedata())
        start = self._read_to if packet.pos == self._place else packet.pos  # Packets may share a block.
        self._place, self._read_to = packet.pos, max(self._read_to, start + size)

    def picture(self, start: float, end: float) -> None:
        """For a packet of the picture: the seconds at which those before it end, and at which it starts."""
        self._gaps.append((start, end))
        if self._unread:
            for gap in self._gaps:
                self._check(self._unread, *gap)
            if self._kind in _UNPADDED and end - start > 0.01 and self.first_short_loss is None:
                self.first_short_loss = start
            self._pictures_since += 1
            if self._pictures_since == self._gaps.maxlen:
                self._unread = range(0)

    def _check(self, unread: range, start: float, end: float) -> None:
        lost = end - start > MAX_DAMAGED_SECONDS and len(unread) > _BETWEEN[self._kind]
        if lost and not self._is_filler(unread):
            raise DvcError(f"{self._path}: the video is damaged from {start:.1f} s to {end:.1f} s")

    def _is_filler(self, unread: range) -> bool:
        if self._kind != "mpegts":
            return False
        middle = unread[len(unread) // 2]
        return bool(_IN_STEP.search(storage.read_range(self._path, middle - 1024, 2048)))
