"""Chromium plays a file from its first time stamp, and seeks no further than its length. So start at 0."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

import av

from dvc_tf.media.container import packets, start_time

NEAR_ZERO_SECONDS = 0.1


def renumbered(source: Any, streams: Sequence[Any], target: Any) -> Iterator[Any]:
    """The packets of `streams`, with time stamps that count from 0, for new streams of `target`."""
    copies = {stream.index: target.add_stream_from_template(stream, opaque=True) for stream in streams}
    for packet in packets(source, *streams):
        if packet.size:
            zero = round(start_time(source) / packet.time_base)
            packet.stream = copies[packet.stream.index]
            packet.pts = None if packet.pts is None else packet.pts - zero
            packet.dts = None if packet.dts is None else packet.dts - zero
            yield packet


def from_zero(data: bytes) -> bytes:
    """An MP4 or Matroska file that starts late, with the same packets renumbered. Anything else as it is."""
    kind = "matroska" if data.startswith(b"\x1a\x45\xdf\xa3") else "mp4"
    with (
        contextlib.suppress(av.FFmpegError, ValueError),
        av.open(io.BytesIO(data), "r", kind, metadata_errors="replace") as source,
    ):
        if start_time(source) > NEAR_ZERO_SECONDS:
            copy = io.BytesIO()
            with av.open(copy, "w", kind) as target:
                for packet in renumbered(source, [*source.streams.video, *source.streams.audio], target):
                    target.mux(packet)
            return copy.getvalue()
    return data
