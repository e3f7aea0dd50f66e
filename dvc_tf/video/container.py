"""Open a video file, and measure it without decoding it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import av

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike

VIDEO_EXTENSIONS = (
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".h264", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
)
MAX_SECONDS = 100 * 3600
MAX_PIXELS = 8192 * 8192

# FFmpeg would draw a text file as a terminal, and would follow a playlist to other files and hosts.
_NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat"}
# Formats whose header states the length, which shows when the end is missing.
_STATES_LENGTH = {"mov", "matroska", "avi", "flv", "asf"}


@dataclass(frozen=True)
class VideoInfo:
    """`duration` is in seconds, as a player shows it. The size is the stored one, before any rotation."""

    duration: float
    width: int
    height: int
    codec: str


@contextlib.contextmanager
def open_video(path: PathLike) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream. FFmpeg's errors inside the block become DvcError."""
    with storage.open_read(path) as file:
        if not file.read(1):
            raise DvcError(f"{path}: the file is empty")
        file.seek(0)
        try:
            options = {"protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
            with av.open(file, "r", options=options, metadata_errors="replace") as container:
                yield container, _video_stream(path, container)
        except (av.FFmpegError, OSError) as error:
            cause = error.strerror or error
            raise DvcError(f"{path}: not a video, or a truncated or damaged one ({cause})") from error


def _video_stream(path: PathLike, container: Any) -> Any:
    cover = av.stream.Disposition.attached_pic
    streams = [stream for stream in container.streams.video if not stream.disposition & cover]
    if container.format.name in _NOT_VIDEO:
        raise DvcError(f"{path}: the file holds no video")
    if not streams:
        cause = "only sound" if container.streams.audio else "and may be truncated"
        raise DvcError(f"{path}: the file holds no video, {cause}")
    stream = streams[0]
    if stream.codec_context is None:
        raise DvcError(f"{path}: its video codec is unknown to FFmpeg, or its header is truncated")
    if stream.width * stream.height > MAX_PIXELS:
        raise DvcError(f"{path}: frames of {stream.width} x {stream.height} exceed {MAX_PIXELS:,} pixels")
    return stream


def start_time(container: Any) -> float:
    """The time stamp that a player shows as 0:00."""
    return (container.start_time or 0) / av.time_base


def frame_seconds(stream: Any) -> float:
    """How long a frame lasts where the file does not say."""
    return 1 / float(stream.guessed_rate or stream.average_rate or 25)


def probe(path: PathLike) -> VideoInfo:
    """Measure a video from its packets, since headers may lack the duration. Refuses a truncated file."""
    with open_video(path) as (container, stream):
        ends, cut_short = _scan(path, container, stream)
        if stream.index not in ends:
            raise DvcError(f"{path}: the file holds no frames; it may be truncated")
        played = [s.index for s in (stream, *container.streams.audio) if s.index in ends]
        duration = max(ends[index] for index in played) - start_time(container)
        kind = container.format.name.split(",")[0]
        stated = (container.duration or 0) / av.time_base
        if kind == "avi":  # FFmpeg scales an AVI's duration down to the bytes that are there.
            stated = max(stated, float(stream.frames * stream.time_base))
        if kind in _STATES_LENGTH and (cut_short or max(duration, *ends.values()) < stated - 1):
            raise DvcError(f"{path}: the file is truncated: it ends at {duration:.1f} s of {stated:.1f} s")
        if stated > 0 and 0 < duration - stated < 0.1:  # The last audio packet is padded.
            duration = stated
        if not 0 < duration <= MAX_SECONDS:
            raise DvcError(f"{path}: it lasts {duration:.0f} s; the limit is {MAX_SECONDS // 3600} hours")
        return VideoInfo(round(duration, 6), stream.width, stream.height, stream.codec_context.name)


def _scan(path: PathLike, container: Any, video: Any) -> tuple[dict[int, float], bool]:
    """When each stream ends, and whether the file stops inside a packet."""
    ends: dict[int, float] = {}
    cut_short, previous, usual = False, None, frame_seconds(video)
    for packet in container.demux():
        if packet.is_discard or (not packet.size and packet.dts is None):
            continue
        index, tick = packet.stream.index, float(packet.time_base)
        stamp = packet.pts if packet.pts is not None else packet.dts
        start = ends.get(index, start_time(container)) if stamp is None else stamp * tick
        length = (packet.duration or 0) * tick or (usual if index == video.index else 0)
        ends[index] = max(ends.get(index, start), start + length)
        cut_short = packet.is_corrupt
        if index == video.index and packet.dts is not None:
            if previous is not None and (packet.dts - previous) * tick < -1:
                raise DvcError(
                    f"{path}: its time stamps jump backwards, as in recordings joined end to end; "
                    "renumber them with: ffmpeg -i VIDEO -c copy mended.mkv"
                )
            previous = packet.dts
    return ends, cut_short
