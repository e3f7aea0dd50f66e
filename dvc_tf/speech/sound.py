"""A video's sound on the picture's clock, a few minutes at a time."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike
from dvc_tf.video.container import clock_of, open_video, packets

logger = logging.getLogger("dvc_tf.speech")

RATE = 16000
BLOCK_SECONDS, CUT_WITHIN_SECONDS = 180, 20
DRIFT_SECONDS = 0.1
"""Sound that is further than this from its time stamps is put back on them."""
_PAUSE = RATE // 4


def blocks(path: PathLike, duration: float) -> Iterator[tuple[float, np.ndarray]]:
    """(start in seconds, mono float32 at RATE), each cut at a quiet moment. None if there is no sound."""
    buffer, filled, start = np.empty(BLOCK_SECONDS * RATE, np.float32), 0, 0
    for samples in _aligned(_decoded(path), duration):
        while len(samples):
            part, samples = np.split(samples, [len(buffer) - filled])
            buffer[filled : filled + len(part)] = part
            filled += len(part)
            if filled == len(buffer):
                loudness = np.square(buffer[-CUT_WITHIN_SECONDS * RATE :]).reshape(-1, _PAUSE).sum(1)
                filled = int(loudness[::-1].argmin()) * _PAUSE + _PAUSE // 2
                yield start / RATE, buffer[:-filled].copy()
                buffer[:filled] = buffer[-filled:]
                start += len(buffer) - filled
    if filled:
        yield start / RATE, buffer[:filled]


def _aligned(pieces: Iterable[tuple[float | None, np.ndarray]], duration: float) -> Iterator[np.ndarray]:
    """What a player plays from 0:00: silence until the sound starts, and wherever it pauses."""
    played, end = 0, round(duration * RATE)
    for time, samples in pieces:
        due = played if time is None else round(time * RATE)
        if abs(due - played) > DRIFT_SECONDS * RATE * bool(played):
            if due > end:  # A damaged stamp must not silence all that follows.
                continue
            yield np.broadcast_to(np.float32(0), max(0, due - played))
            samples, played = samples[max(0, played - due) :], max(played, due)
        yield (samples := np.nan_to_num(samples[: end - played], posinf=0, neginf=0))
        played += len(samples)


def _decoded(path: PathLike) -> Iterator[tuple[float | None, np.ndarray]]:
    with open_video(path) as (container, _):
        stream = container.streams.best("audio")
        if stream is None:
            return
        if stream.codec_context is None:
            raise DvcError(f"{path}: its sound's codec is unknown to FFmpeg; leave out --speech")
        clock, kind, damaged = clock_of(path, container), None, 0
        resampler: Any = None
        for packet in packets(container, stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                damaged += 1
                continue
            for frame in frames:
                if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
                    resampler = av.AudioResampler("flt", "mono", RATE)  # Broadcasts change these midway.
                time = None if frame.pts is None else clock.shown(float(frame.pts * stream.time_base))
                for mono in resampler.resample(frame):
                    yield time, mono.to_ndarray()[0]
                    time = None
        if damaged:
            logger.warning("%s: skipped %d damaged packets of its sound", path, damaged)
