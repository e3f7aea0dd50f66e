"""Chromium plays a file from its first time stamp, and seeks no further than its length. So start at 0."""

import contextlib
import io

import av

NEAR_ZERO_SECONDS = 0.1


def from_zero(data: bytes) -> bytes:
    """An MP4 or Matroska file that starts late, with the same packets renumbered. Anything else as it is."""
    kind = "matroska" if data.startswith(b"\x1a\x45\xdf\xa3") else "mp4"
    with (
        contextlib.suppress(av.FFmpegError, ValueError),
        av.open(io.BytesIO(data), "r", kind, metadata_errors="replace") as source,
    ):
        zero = (source.start_time or 0) / av.time_base
        if zero > NEAR_ZERO_SECONDS:
            copy, played = io.BytesIO(), [*source.streams.video, *source.streams.audio]
            with av.open(copy, "w", kind, container_options={"output_ts_offset": f"{-zero:.6f}"}) as target:
                streams = {s.index: target.add_stream_from_template(s, opaque=True) for s in played}
                for packet in source.demux(played):
                    if packet.size:
                        packet.stream = streams[packet.stream.index]
                        target.mux(packet)
            return copy.getvalue()
    return data
