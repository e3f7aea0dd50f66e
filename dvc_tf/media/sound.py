"""A video's sound on the picture's clock, a few minutes at a time."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import av
import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.media.container import clock_of, open_video, packets
from dvc_tf.storage import PathLike

logger = logging.getLogger(__name__)

RATE = 16000
BLOCK_SECONDS, CUT_WITHIN_SECONDS = 180, 20
DRIFT_SECONDS = 0.1
"""Sound that is further than this from its time stamps is put back on them."""
_PAUSE = RATE // 4
_REACH = 64
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_QUARTER_TURN = _OFFSETS * np.pi / 2 * np.sinc(_OFFSETS / 2) ** 2 * np.hamming(len(_OFFSETS))
"""A Hilbert filter: it turns the phase of every frequency of a voice by 90 degrees."""


class Track(NamedTuple):
    """`stream` is its number in the file. `language` is empty where the file does not say."""

    stream: int
    language: str
    commentary: bool


def tracks(path: PathLike) -> list[Track]:
    """Those that can be decoded, the main one first."""
    aside = av.stream.Disposition.comment | av.stream.Disposition.visual_impaired
    with open_video(path) as (container, _):
        streams, best = container.streams.audio, container.streams.best("audio")
        known = [stream for stream in streams if stream.codec_context is not None]
        if streams and not known:
            raise DvcError(f"{path}: its sound's codec is unknown to FFmpeg; leave out --speech")
        if len(known) < len(streams):
            logger.warning(
                "%s: FFmpeg can decode only %d of its %d sound tracks", path, len(known), len(streams)
            )
        known.sort(key=lambda stream: best is None or stream.index != best.index)
        return [
            Track(s.index, "" if s.language in (None, "und") else s.language, bool(s.disposition & aside))
            for s in known
        ]


def blocks(path: PathLike, duration: float, track: Track) -> Iterator[tuple[float, np.ndarray]]:
    """(start in seconds, mono float32 at RATE), each cut at a quiet moment."""
    buffer, filled, start = np.empty(BLOCK_SECONDS * RATE, np.float32), 0, 0
    for samples in _aligned(_mono(_decoded(path, track)), duration):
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
        if abs(due - played) > (DRIFT_SECONDS * RATE if played else 0):
            if due > end:  # A damaged stamp must not silence all that follows.
                continue
            yield np.broadcast_to(np.float32(0), max(0, due - played))
            samples, played = samples[max(0, played - due) :], max(played, due)
        yield (samples := np.nan_to_num(samples[: end - played], posinf=0, neginf=0))
        played += len(samples)


def _mono(pieces: Iterable[tuple[float | None, np.ndarray]]) -> Iterator[tuple[float | None, np.ndarray]]:
    """Every second channel is turned by 90 degrees, so a pair adds up whether or not one is inverted."""
    held = np.zeros((2, 2 * _REACH))
    for time, channels in pieces:
        sides = np.stack([channels[:, 0::2].sum(1), channels[:, 1::2].sum(1)]) / np.sqrt(channels.shape[1])
        left, right = sides = np.concatenate([held, sides], 1)
        held = sides[:, -2 * _REACH :]
        yield time, (left[_REACH:-_REACH] + np.convolve(right, _QUARTER_TURN, "valid")).astype(np.float32)


def _decoded(path: PathLike, track: Track) -> Iterator[tuple[float | None, np.ndarray]]:
    """(time, [samples, channels] at RATE)."""
    with open_video(path) as (container, _):
        for time, piece in resampled(path, container, container.streams[track.stream], "flt", None, RATE):
            yield time, piece.to_ndarray().reshape(piece.samples, -1)


def resampled(
    path: PathLike, container: Any, stream: Any, format: str, layout: str | None, rate: int, warn: bool = True
) -> Iterator[tuple[float | None, Any]]:
    """A track's frames, each with its time where the file gives one. Damaged packets are left out."""
    clock, kind, damaged = clock_of(path, container), None, 0
    resampler: Any = None
    for packet in packets(container, stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            damaged += 1
            continue
        for frame in frames:
            own_kind = (frame.format.name, frame.layout.name, frame.sample_rate)
            if own_kind != kind:  # Broadcasts change these midway.
                kind, resampler = own_kind, av.AudioResampler(format, layout, rate)
            time = None if frame.pts is None else clock.shown(float(frame.pts * stream.time_base))
            for piece in resampler.resample(frame):
                yield time, piece
                time = None
    if damaged and warn:
        logger.warning("%s: skipped %d damaged packets of its sound", path, damaged)
