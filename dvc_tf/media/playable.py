"""Videos as browsers play them: H.264 and AAC in MP4, with the times that the captions count in."""

import heapq
import itertools
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any

import av
import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.media.container import frame_seconds, open_video, probe, start_time
from dvc_tf.media.decode import frames_at
from dvc_tf.media.sound import resampled
from dvc_tf.media.time_stamps import NEAR_ZERO_SECONDS, renumbered

LONGEST_SIDE = 960
MOST_FRAMES_A_SECOND = 30
SAMPLE_RATE = 48000
WORK_SECONDS = 0.5
_PICTURES = {"h264", "vp8", "vp9", "av1"}
_SOUNDS = {"aac", "mp3", "opus", "vorbis", "flac"}


class Playable:
    """A video, or a copy of it at `spare` that each call of `advance` takes a little further."""

    def __init__(self, path: str, spare: str, recode: bool) -> None:
        self.path: str | None = None
        self._lock = threading.Lock()
        self._work = self._prepare(path, spare, recode)
        self._fault = ""

    def advance(self) -> float:
        """The share that is done. At 1, `path` is the file to play."""
        with self._lock:
            until = time.monotonic() + WORK_SECONDS
            try:
                for done in self._work:
                    if time.monotonic() > until:
                        return min(done, 0.99)
            except DvcError as error:
                self._fault = str(error)
            if self._fault:
                raise DvcError(self._fault)
            return 1

    def close(self) -> None:
        with self._lock:
            self._work.close()

    def _prepare(self, path: str, spare: str, recode: bool) -> Generator[float, None, None]:
        with open_video(path) as (source, picture):
            kind, codec = source.format.name.split(",")[0], picture.codec_context
            usual = (
                not recode and kind in ("mov", "matroska", "flv") and codec.pix_fmt in ("yuv420p", "yuvj420p")
            )
            sounds = {s.codec_context and s.codec_context.codec.canonical_name for s in source.streams.audio}
            if (
                usual
                and codec.codec.canonical_name in _PICTURES
                and sounds <= _SOUNDS
                and len(source.streams.video) == 1
                and source.duration
                and start_time(source) <= NEAR_ZERO_SECONDS
                and kind != "flv"
            ):
                self.path = path
                return
            duration = probe(path).duration
            frames: Iterator[Any]
            with av.open(spare, "w", "mp4") as target:
                if usual and codec.name == "h264":
                    frames = (p for p in renumbered(source, [picture], target) if p.pts is not None)
                else:
                    frames = _recoded(path, duration, picture, target)
                # Each adds its stream before its first packet, and `merge` starts both before it yields.
                for packet in heapq.merge(frames, _sound(path, duration, target), key=_seconds):
                    yield _seconds(packet) / duration
                    target.mux(packet)
        self.path = spare


def _seconds(packet: Any) -> float:
    return float((packet.dts or 0) * packet.time_base)


def _recoded(path: str, duration: float, picture: Any, target: Any) -> Iterator[Any]:
    """The frames that the captioner would see at each time."""
    rate = max(1, min(MOST_FRAMES_A_SECOND, round(1 / frame_seconds(picture))))
    stream = target.add_stream("libx264", rate, {"preset": "ultrafast", "g": str(2 * rate)})
    times = ((index + 0.5) / rate for index in range(max(1, round(duration * rate))))
    for index, (_, pixels) in enumerate(frames_at(path, times)):
        if index == 0:
            scale = min(1, LONGEST_SIDE / max(pixels.shape))
            stream.height, stream.width = (max(2, int(side * scale) // 2 * 2) for side in pixels.shape[:2])
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
        frame.pts = index
        yield from stream.encode(frame)
    yield from stream.encode()


def _sound(path: str, duration: float, target: Any) -> Iterator[Any]:
    """The first sound track, with silence where it starts late, pauses or is damaged."""
    with open_video(path) as (source, _):
        track = next((s for s in source.streams.audio if s.codec_context), None)
        if track is None:
            return
        stream, written = target.add_stream("aac", SAMPLE_RATE, layout="stereo"), 0
        silence = np.zeros((2, SAMPLE_RATE // 50), np.float32)
        for start, sound in resampled(path, source, track, "fltp", "stereo", SAMPLE_RATE, warn=False):
            gap = round(start * SAMPLE_RATE) - written if start is not None and start < duration else 0
            pause = itertools.repeat(silence, gap // silence.shape[1])
            for part in itertools.chain(pause, [sound.to_ndarray()]):
                frame = av.AudioFrame.from_ndarray(part, "fltp", "stereo")
                frame.sample_rate, frame.pts = SAMPLE_RATE, written
                written += frame.samples
                yield from stream.encode(frame)
        yield from stream.encode()
