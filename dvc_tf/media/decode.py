"""Frames by presentation time, upright, in SDR and with square pixels. Few are in memory at once.

Interlaced frames are read as stored. H.264 in AVI stores no times, so its frames may be two off.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from dvc_tf.errors import DvcError
from dvc_tf.media.container import (
    BROADCASTS,
    check_size,
    clock_of,
    frame_seconds,
    frames_in,
    open_video,
    packets,
    probe,
)
from dvc_tf.media.hdr import tone_mapped
from dvc_tf.media.holes import MAX_DAMAGED_SECONDS
from dvc_tf.storage import PathLike

logger = logging.getLogger(__name__)

SEEK_BEYOND_SECONDS = 12.0  # Longer than usual key frame intervals, so that a seek never loses ground.
# FFmpeg's numbers for the colour matrices that its scaler refuses, each with the nearest that it takes.
_NEAREST_MATRIX = dict.fromkeys((3, 8, 11, 12, 13, 15, 16, 17), 2) | {10: 9, 14: 9}

Decoded = Generator[tuple[float, Any, float], None, None]
Watch = Callable[[av.VideoFrame], None]


def row_times(duration: float, fps: float) -> np.ndarray:
    """The middles of round(duration * fps) equal parts of a video; at least one."""
    rows = max(1, round(duration * fps))
    return (np.arange(rows) + 0.5) * (duration / rows)


def frames(path: PathLike, fps: float) -> Iterator[tuple[float, np.ndarray]]:
    """(seconds, RGB uint8 [H, W, 3]) for about `fps` frames a second, spread evenly over the whole video."""
    return frames_at(path, row_times(probe(path).duration, fps))


def frames_at(
    path: PathLike, times: Iterable[float], watch: Watch | None = None
) -> Iterator[tuple[float, np.ndarray]]:
    """(seconds, RGB uint8 [H, W, 3]) for each of `times`: the frame that a player shows at that moment.

    Rising times are the fastest. A time outside the video gives its first or last frame. Only `probe`
    tells whether the file is whole. With `watch` and rising times, every frame of the video is decoded
    and shown to it once.
    """
    decoded: Decoded | None = None
    converter = VideoReformatter()
    last_time, can_seek, pixels = 0.0, watch is None, None
    shown: Any = None
    following: Any = None
    try:
        for time in map(float, times):
            far = following is not None and can_seek and time - following[0] > SEEK_BEYOND_SECONDS
            if decoded is None or time < last_time or far:
                if decoded is not None:
                    decoded.close()
                seek = can_seek and time > SEEK_BEYOND_SECONDS
                decoded = _decode(path, time if seek else None, watch)
                shown = next(decoded, None)
                if seek and (shown is None or shown[0] > time):  # This format has no usable index.
                    decoded.close()
                    decoded, can_seek = _decode(path, None), False
                    shown = next(decoded, None)
                if shown is None:
                    raise DvcError(f"{path}: no frame of it can be decoded")
                following, pixels = next(decoded, None), None
            while following is not None and following[0] <= time + 1e-6:
                shown, following, pixels = following, next(decoded, None), None
            if pixels is None:
                pixels = _upright_rgb(path, shown[1], shown[2], converter)
            last_time = time
            yield time, pixels
        if watch is not None:
            for _ in decoded or ():
                pass
    finally:
        if decoded is not None:
            decoded.close()


class Reel:
    """One decoder for many requests, since a recorder's bare stream can only be read from its start."""

    def __init__(self, path: PathLike) -> None:
        self._wanted: list[float] = []
        self._frames = frames_at(path, iter(self._wanted.pop, None))

    def at(self, times: Iterable[float]) -> Iterator[tuple[float, np.ndarray]]:
        """As `frames_at`. It is fastest if times rise from one request to the next too."""
        for time in times:
            self._wanted.append(time)
            yield next(self._frames)


def frame_rate(path: PathLike) -> float:
    with open_video(path) as (_, stream):
        return 1 / frame_seconds(stream)


def _decode(path: PathLike, seek_to: float | None, watch: Watch | None = None) -> Decoded:
    """(seconds, frame, pixel aspect ratio) from the start, or from the key frame before `seek_to`."""
    with open_video(path) as (container, stream):
        clock, usual = clock_of(path, container), frame_seconds(stream)
        aspect = float(stream.sample_aspect_ratio or 1)
        if stream.width * stream.height > 320 * 240:  # On smaller frames threads cost more than they save.
            stream.thread_type = "AUTO"
        else:
            stream.thread_count = 1
        if seek_to is not None:
            try:
                container.seek(int(clock.stamp(seek_to) / stream.time_base), stream=stream)
            except av.FFmpegError:
                return
        time: float | None = None
        # A broadcast may begin between key frames, and so may a seek in one.
        lost, begins_whole = 0, seek_to is None and container.format.name not in BROADCASTS
        fruitless = 0  # Packets since the last frame
        for packet in packets(container, stream):
            if not packet.size and packet.dts is not None:  # Theora's way of repeating a frame.
                continue
            batch = frames_in(path, packet)
            fruitless += 1
            if batch is None:
                if begins_whole or time is not None:
                    lost += 1
                if lost * usual > MAX_DAMAGED_SECONDS:
                    raise DvcError(f"{path}: the video is damaged from {time or 0:.1f} s")
            for frame in batch or ():
                before = time or 0
                stamp = frame.best_effort_timestamp
                if stamp is not None:
                    time = clock.shown(float(stamp * stream.time_base))
                elif time is not None:
                    time += usual
                elif seek_to is None:
                    time = 0.0
                else:
                    return
                if lost:
                    # After a damaged key frame, a decoder may drop all up to the next without a word.
                    if min(time - before, fruitless * usual) > MAX_DAMAGED_SECONDS + usual:
                        raise DvcError(f"{path}: the video is damaged from {before:.1f} s to {time:.1f} s")
                    logger.warning("%s: skipped %d damaged frames at %.1f s", path, lost, before)
                lost = fruitless = 0
                frame.colorspace = _NEAREST_MATRIX.get(frame.colorspace, frame.colorspace)
                if watch is not None:
                    watch(frame)
                yield time, frame, aspect
        if lost and time is not None:
            logger.warning("%s: skipped %d damaged frames at its end", path, lost)


def _upright_rgb(path: PathLike, frame: Any, aspect: float, converter: VideoReformatter) -> np.ndarray:
    width = max(1, round(frame.width * aspect)) if 0.25 <= aspect <= 4 else frame.width
    check_size(path, width, frame.height)
    try:
        pixels = converter.reformat(frame, width=width, format="rgb24", threads=1).to_ndarray()
    except av.FFmpegError as error:
        raise DvcError(f"{path}: cannot convert its {frame.format.name} frames to RGB: {error}") from error
    pixels = tone_mapped(pixels, frame.color_trc, frame.color_primaries)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is not None:  # Shown x = a x + c y, and shown y = b x + d y.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)
