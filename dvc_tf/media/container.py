"""Open a video file, and measure it without decoding it."""

import contextlib
import errno
import functools
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import av

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.media.holes import Holes
from dvc_tf.storage import PathLike

# Recorders' bare streams and dated formats, which people convert before they use them.
RARE_EXTENSIONS = (
    *(".264", ".265", ".3g2", ".avc", ".dav", ".divx", ".dv", ".f4v", ".h265", ".hevc", ".m2t", ".m2v"),
    *(".mjpeg", ".mjpg", ".ogm", ".qt", ".rm", ".rmvb", ".wtv"),
)
VIDEO_EXTENSIONS = (
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".h264", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
    *RARE_EXTENSIONS,
)
MAX_SECONDS = 100 * 3600
MAX_PIXELS = 8192 * 8192

# FFmpeg would draw a text file as a terminal, and would follow a playlist to other files and hosts.
_NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat"}
# Formats whose header states the length, which shows when the end is missing.
_STATES_LENGTH = {"mov", "matroska", "avi", "flv", "asf"}
_UNFILLED_FRAMES = 1 << 30  # What an AVI that was written to a pipe says.
_PICTURE_CODECS = {"mjpeg", "png", "bmp", "webp", "gif"}
# Formats whose clock may jump, and the gap that FFmpeg's programs take for a jump.
BROADCASTS = ("mpegts", "mpeg")
_JUMP_SECONDS = 10
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoInfo:
    """`duration` is in seconds, as a player shows it. The size is the stored one, before any rotation."""

    duration: float
    width: int
    height: int
    codec: str


@contextlib.contextmanager
def open_video(path: PathLike, **options: str) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream. FFmpeg's errors inside the block become DvcError."""
    with storage.open_read(path) as file:
        if not file.seekable():
            raise DvcError(f"{path}: a video is read more than once, so it cannot come through a pipe")
        if not file.read(1):
            raise DvcError(f"{path}: the file is empty")
        file.seek(0)
        try:
            # Merging keeps a broadcast's picture in one stream when its id changes.
            options |= {
                "protocol_whitelist": "none",
                "max_pixels": str(MAX_PIXELS),
                "merge_pmt_versions": "1",
            }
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
    films = [s for s in streams if s.codec_context and s.codec_context.name not in _PICTURE_CODECS] or streams
    best = container.streams.best("video")
    stream = next((s for s in films if best and s.index == best.index), films[0])
    if stream.codec_context is None:
        raise DvcError(f"{path}: its video codec is unknown to FFmpeg, or its header is truncated")
    check_size(path, stream.width, stream.height)
    # Headers may be silent or wrong, and a stream may grow, so the decoder checks each frame.
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    return stream


def check_size(path: PathLike, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DvcError(f"{path}: frames of {width} x {height} exceed {MAX_PIXELS:,} pixels")


def frames_in(path: PathLike, packet: Any) -> list[Any] | None:
    """The frames that a packet of the picture gives, or None if it is damaged."""
    try:
        return packet.decode()
    except av.FFmpegError as error:
        # Over the limit, a decoder keeps the size that it refused, or forgets its size, or says ERANGE.
        codec = packet.stream.codec_context
        check_size(path, codec.width, codec.height)
        if error.errno == errno.ERANGE or (error.errno == errno.EINVAL and not codec.width):
            raise DvcError(f"{path}: it has frames that exceed {MAX_PIXELS:,} pixels") from None
        return None


def packets(container: Any, *streams: Any) -> Iterator[Any]:
    places: dict[int, int] = {}
    # PyAV fails on a stream that appeared midway, but only after the last packet of all others.
    with contextlib.suppress(IndexError):
        for packet in container.demux(*streams):
            if container.format.name == "mpegts" and packet.pos is not None:
                # The last packet under a stream's old id comes out only at the file's end.
                if packet.pos < places.get(packet.stream.index, 0):
                    continue
                places[packet.stream.index] = packet.pos
            yield packet


class Clock(NamedTuple):
    """From a file's time stamps to a player's seconds, and back."""

    zero: float
    jumps: tuple[tuple[float, float], ...] = ()  # The stamps before and after each

    def shown(self, stamp: float) -> float:
        return stamp - self.zero - sum(b - a for a, b in self.jumps if stamp > (a + b) / 2)

    def stamp(self, shown: float) -> float:
        stamp = shown + self.zero
        for before, after in self.jumps:
            if stamp >= before:
                stamp += after - before
        return stamp


def clock_of(path: PathLike, container: Any) -> Clock:
    if container.format.name not in BROADCASTS:
        return Clock(start_time(container))
    return _broadcast_clock(os.fspath(path), container.size, container.start_time, container.duration)


@functools.lru_cache(maxsize=16)
def _broadcast_clock(path: str, *_version: object) -> Clock:
    """Cached, since it takes a pass over the file, and every seek needs it."""
    with open_video(path) as (container, stream):
        return _scan(path, container, stream).clock


def start_time(container: Any) -> float:
    """The time stamp that a player shows as 0:00."""
    return (container.start_time or 0) / av.time_base


def frame_seconds(stream: Any) -> float:
    """How long a frame lasts where the file does not say."""
    return 1 / float(stream.guessed_rate or stream.average_rate or 25)


def _stated_seconds(container: Any, stream: Any) -> float:
    """The length that the header gives, or 0."""
    stated = (container.duration or 0) / av.time_base
    if container.format.name != "avi":
        return stated
    if not 0 < stream.frames < _UNFILLED_FRAMES:
        return 0.0
    # FFmpeg scales an AVI's duration down to the bytes that are there.
    return max(stated, float(stream.frames * stream.time_base))


def probe(path: PathLike) -> VideoInfo:
    """Measure a video by its packets, since headers may lack the duration. Refuses one with parts missing."""
    with open_video(path) as (container, stream):
        ends, cut_short, clock, last_byte, short_loss = _scan(path, container, stream)
        if stream.index not in ends:
            raise DvcError(f"{path}: the file holds no frames; it may be truncated")
        played = [s.index for s in (stream, *container.streams.audio) if s.index in ends]
        duration = clock.shown(max(ends[index] for index in played))
        kind = container.format.name.split(",")[0]
        stated = _stated_seconds(container, stream)
        if kind == "mpegts" and last_byte and _picture_goes_on(path, last_byte):
            raise DvcError(
                f"{path}: at {clock.shown(ends[stream.index]):.1f} s its picture moves to another programme; "
                f"split the file at byte {last_byte:,}"
            )
        if clock.jumps:
            before, after = clock.jumps[0]
            logger.warning(
                "%s: its time stamps jump %.0f s ahead at %.1f s; such gaps are left out, as players do",
                path,
                after - before,
                clock.shown(before),
            )
        if short_loss is not None:
            logger.warning("%s: skipped under a second of damaged frames at %.1f s", path, short_loss)
        if kind in _STATES_LENGTH and (cut_short or max(duration, *ends.values()) < stated - 1):
            whole = f" of {stated:.1f} s" if stated else ""
            raise DvcError(f"{path}: the file is truncated: it ends at {duration:.1f} s{whole}")
        if stated > 0 and 0 < duration - stated < 0.1:  # The last audio packet is padded.
            duration = stated
        if not 0 < duration <= MAX_SECONDS:
            raise DvcError(f"{path}: it lasts {duration:.0f} s; the limit is {MAX_SECONDS // 3600} hours")
        width, height = (stream.width, stream.height) if stream.width else _first_size(path)
        return VideoInfo(round(duration, 6), width, height, stream.codec_context.name)


def _first_size(path: PathLike) -> tuple[int, int]:
    """FFmpeg reports no size where its first look met no whole frame, or only frames over the limit."""
    with open_video(path) as (container, stream):
        for packet in packets(container, stream):
            if frames := frames_in(path, packet):
                return frames[0].width, frames[0].height
    raise DvcError(f"{path}: no frame of it can be decoded; it may be truncated")


def _picture_goes_on(path: PathLike, last_byte: int) -> bool:
    """Whether video follows the last packet that could be read. PyAV cannot read a stream that is new."""
    with contextlib.suppress(DvcError), open_video(path, skip_initial_bytes=str(last_byte)) as (rest, stream):
        return sum(1 for packet in packets(rest, stream) if packet.size) * frame_seconds(stream) > 1
    return False


class _Scan(NamedTuple):
    ends: dict[int, float]  # Each stream's last stamp
    cut_short: bool  # The file stops inside a packet.
    clock: Clock
    last_byte: int  # Where the picture's last packet starts; 0 if another picture runs beside it
    short_loss: float | None  # The second at which a few frames are first missing


def _scan(path: PathLike, container: Any, video: Any) -> _Scan:
    ends: dict[int, float] = {}
    cut_short, previous, usual = False, None, frame_seconds(video)
    gaps, heard, last_byte, other_byte = [], set(), 0, 0
    holes, zero = Holes(path, container), start_time(container)
    for packet in packets(container):
        if packet.is_discard or (not packet.size and packet.dts is None):
            continue
        index, tick = packet.stream.index, float(packet.time_base)
        stamp = packet.pts if packet.pts is not None else packet.dts
        start = ends.get(index, zero) if stamp is None else stamp * tick
        length = (packet.duration or 0) * tick or (usual if index == video.index else 0)
        holes.packet(packet, start)
        if index == video.index:
            holes.picture(ends.get(index, zero) - zero, start - zero)
            if start - ends.get(index, start) > _JUMP_SECONDS:
                gaps.append((ends[index], start))
        ends[index] = max(ends.get(index, start), start + length)
        cut_short = packet.is_corrupt
        if packet.stream.type == "audio":
            heard.add(round(start))
        if index == video.index and packet.dts is not None:
            if previous is not None and (packet.dts - previous) * tick < -1:
                raise DvcError(
                    f"{path}: its time stamps jump backwards, as in recordings joined end to end; "
                    "renumber them with: ffmpeg -i VIDEO -c copy mended.mkv"
                )
            previous = packet.dts
            last_byte = packet.pos or last_byte
        elif index != video.index and packet.stream.type == "video":
            other_byte = other_byte or packet.pos or 0
    if video.index in ends:  # The picture may be lost to the end, while the sound comes back.
        holes.picture(ends[video.index] - zero, max(ends.values()) - zero)
    # Where the sound goes on, the picture has only paused.
    jumps = [g for g in gaps if container.format.name in BROADCASTS and round(sum(g) / 2) not in heard]
    if 0 < other_byte < last_byte:
        last_byte = 0
    return _Scan(ends, cut_short, Clock(zero, tuple(jumps)), last_byte, holes.first_short_loss)
