"""A span of a video as a file that plays anywhere: H.264 and AAC in MP4, upright, SDR, at a steady rate."""

import heapq
import itertools
import logging
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np

from dvc_tf import runtime
from dvc_tf.errors import DvcError
from dvc_tf.media.container import clock_of, open_video
from dvc_tf.media.decode import frames_at
from dvc_tf.media.sound import DRIFT_SECONDS, resampled

logger = logging.getLogger(__name__)

LONGEST_SIDE, QUALITY = 3840, 18
SLOWEST, FASTEST = 23, 60
"""Frames a second. Those of a slower video are repeated, so that each comes on time."""
SAMPLE_RATE = 48000
_STAMP_SECONDS = 0.001
"""Containers round their frames' times by up to this."""
_BT709 = 1
_SEEK_BEFORE_SECONDS = 2.0


def write_clip(
    path: str, start: float, end: float, target: str, side: int = LONGEST_SIDE, quality: int = QUALITY
) -> None:
    """Write the local file `target`. It opens with the frame that a player shows at `start`.

    `side` is the most pixels along its longer side, and `quality` x264's rate factor: less is better.
    """
    try:
        with av.open(target, "w", "mp4", options={"movflags": "+faststart"}) as clip:
            streams = _picture(path, start, end, clip, side, quality), _sound(path, start, end, clip)
            # Each adds its stream before its first packet, and `merge` starts both before it yields.
            for packet in heapq.merge(*streams, key=lambda packet: (packet.dts or 0) * packet.time_base):
                clip.mux(packet)
    except (av.FFmpegError, OSError) as error:
        raise DvcError(f"{path}: cannot write its clip to {target}: {error.strerror or error}") from error


def _rate(path: str) -> Fraction:
    with open_video(path) as (_, picture):
        rate = Fraction(max(picture.guessed_rate or 0, picture.average_rate or 0) or 25)
    return min(rate * math.ceil(SLOWEST / rate), Fraction(FASTEST)).limit_denominator(1001)


def _picture(path: str, start: float, end: float, clip: Any, side: int, quality: int) -> Iterator[Any]:
    rate = _rate(path)
    stream = clip.add_stream("libx264", rate, {"preset": "veryfast", "crf": str(quality)})
    codec = stream.codec_context
    codec.pix_fmt, codec.thread_count = "yuv420p", runtime.thread_limit()
    codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
    times = (start + _STAMP_SECONDS + index / rate for index in range(max(1, round((end - start) * rate))))
    for index, (_, pixels) in enumerate(frames_at(path, times)):
        height, width = (length // 2 * 2 or 1 for length in pixels.shape[:2])
        if index == 0:
            scale = min(1, side / max(height, width))
            codec.height, codec.width = (max(2, round(length * scale / 2) * 2) for length in (height, width))
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[:height, :width]), "rgb24").reformat(
            codec.width, codec.height, "yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG", threads=1
        )
        frame.pts, frame.time_base = index, 1 / rate
        yield from stream.encode(frame)
    yield from stream.encode()


def _pieces(path: str, track: int, start: float) -> Iterator[tuple[float | None, np.ndarray]]:
    """(time, [2, samples]) from no later than `start`. If a seek misses, they come from the file's start."""
    for seek_to in (start - _SEEK_BEFORE_SECONDS, 0):
        with open_video(path) as (source, picture):
            if seek_to > 0:
                try:
                    source.seek(
                        int(clock_of(path, source).stamp(seek_to) / picture.time_base), stream=picture
                    )
                except av.FFmpegError:
                    continue
            pieces = resampled(path, source, source.streams[track], "fltp", "stereo", SAMPLE_RATE, warn=False)
            first = list(itertools.islice(pieces, 1))
            if seek_to <= 0 or (first and first[0][0] is not None and first[0][0] <= start):
                yield from ((time, piece.to_ndarray()) for time, piece in itertools.chain(first, pieces))
                return


def _samples(path: str, track: int, start: float, count: int) -> Iterator[np.ndarray]:
    """`count` samples from `start` on, with silence where the sound starts late, pauses or has ended."""
    given, at = 0, None
    for time, piece in _pieces(path, track, start):
        due = round(((time or 0) - start) * SAMPLE_RATE)
        if at is None or (time is not None and (at < 0 or abs(due - at) > DRIFT_SECONDS * SAMPLE_RATE)):
            at = due
        if at >= count:
            break
        yield from _silence(at - given)
        given = max(given, at)
        if (part := piece[:, given - at : count - at]).size:
            yield part
            given += part.shape[1]
        at += piece.shape[1]
    yield from _silence(count - given)


def _silence(count: int) -> Iterator[np.ndarray]:
    for at in range(0, count, SAMPLE_RATE):
        yield np.zeros((2, min(SAMPLE_RATE, count - at)), np.float32)


def _sound(path: str, start: float, end: float, clip: Any) -> Iterator[Any]:
    with open_video(path) as (source, _):
        tracks = [source.streams.best("audio"), *source.streams.audio]
        track = next((track.index for track in tracks if track is not None and track.codec_context), None)
        if track is None:
            if source.streams.audio:
                logger.warning("%s: its sound's codec is unknown to FFmpeg, so the clip is silent", path)
            return
    stream, written = clip.add_stream("aac", SAMPLE_RATE, layout="stereo"), 0
    for part in _samples(path, track, start, round((end - start) * SAMPLE_RATE)):
        frame = av.AudioFrame.from_ndarray(
            np.nan_to_num(part, posinf=0, neginf=0).copy("C"), "fltp", "stereo"
        )
        frame.sample_rate, frame.pts = SAMPLE_RATE, written
        written += frame.samples
        yield from stream.encode(frame)
    yield from stream.encode()
