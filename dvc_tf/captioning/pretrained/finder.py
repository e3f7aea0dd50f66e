"""Find a video's events: by activity where one camera keeps running, and by looks where it is edited."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dvc_tf import progress
from dvc_tf.captioning.pretrained import activity, facts, motion, scenes, takes, watch
from dvc_tf.captioning.pretrained.pace import Recut, as_it_is
from dvc_tf.captioning.pretrained.partition import spread
from dvc_tf.captioning.pretrained.scan import Frame, scan, shrunk
from dvc_tf.captioning.pretrained.scenes import Scene
from dvc_tf.captioning.pretrained.takes import Stretch
from dvc_tf.captioning.pretrained.watch import Detect, Watch
from dvc_tf.media import decode
from dvc_tf.media.encoders import Encode
from dvc_tf.storage import PathLike

SHORT_SECONDS = 60.0
"""A shorter edited video is encoded at two frames a second, and a longer one at one."""
ROWS_PER_GIVEN_SPAN = 16
WITHIN = 0.8
"""A given span is measured as a running camera's if this share of it lies in one stretch."""


class Finder:
    """Of one video."""

    def __init__(self, encode: Encode, detect: Detect, path: PathLike, duration: float) -> None:
        self._encode, self._detect, self._path, self._duration = encode, detect, path, duration
        self._reel, self._glimpses = decode.Reel(path), decode.Reel(path)
        self._last: tuple[Stretch, Watch] | None = None

    def find(self, detail: str, recut: Recut = as_it_is) -> Iterator[Scene]:
        """The events that cover the video."""
        for stretch in self.stretches():
            yield from self.within(stretch, detail, recut)

    def within(
        self, stretch: Stretch, detail: str, recut: Recut, scanned: list[Frame] | None = None
    ) -> Iterator[Scene]:
        """The events that cover a stretch. The frames of an edited one are added to `scanned`."""
        if stretch.moments:
            seen = self._watch(stretch)
            edges = np.linspace(stretch.start, stretch.end, len(seen.times) + 1).round(3).tolist()
            edges[-1] = stretch.end
            for low, high in activity.spans(seen, detail, recut):
                yield _scene(edges[low], edges[high], seen, stretch.take, low, high)
            return
        rate = 2.0 if self._duration < SHORT_SECONDS else 1.0
        times = stretch.start + decode.row_times(stretch.end - stretch.start, rate)
        with self._bar("Scanning", len(times), self._reel.at(times)) as frames:
            rows: Iterable[Frame] = scan(frames, self._encode)
            if scanned is not None:
                rows = list(rows)
                scanned += rows
            yield from scenes.find_scenes(rows, len(times), stretch.start, stretch.end, detail, recut)

    def given(
        self,
        spans: Sequence[Sequence[float]],
        stretches: Iterable[Stretch] | None = None,
        scanned: Sequence[Frame] = (),
    ) -> Iterator[Scene]:
        """An event for each span, in their order. Frames that are `scanned` already are not encoded again."""
        measured: dict[int, Scene] = {}
        last = max(end for _, end in spans)
        for stretch in itertools.takewhile(lambda part: part.start < last, stretches or self.stretches()):
            inside = [
                (i, start, end)
                for i, (start, end) in enumerate(spans)
                if min(end, stretch.end) - max(start, stretch.start) >= WITHIN * (end - start)
            ]
            if stretch.moments and inside:
                seen = self._watch(stretch)
                for i, start, end in inside:
                    low, high = seen.times.searchsorted([start, end]).tolist()
                    low = min(low, len(seen.times) - 1)
                    measured[i] = _scene(start, end, seen, stretch.take, low, max(high, low + 1))
        for i, (start, end) in enumerate(spans):
            frames = [frame for frame in scanned if start <= frame.time < end]
            if i in measured:
                yield measured[i]
            elif len(frames) >= max(scenes.FRAMES, WITHIN * (end - start)):
                yield scenes.make_scene(start, end, frames)
            else:
                times = start + decode.row_times(end - start, min(4.0, ROWS_PER_GIVEN_SPAN / (end - start)))
                yield scenes.make_scene(start, end, list(scan(self._reel.at(times), self._encode)))

    def stretches(self) -> Iterator[Stretch]:
        """A slow camera is read at its own rate, since a repeated frame would pass for a rest."""
        times = decode.row_times(self._duration, min(motion.RATE, decode.frame_rate(self._path)))
        with self._bar("Watching", len(times), decode.frames_at(self._path, times)) as frames:
            yield from takes.stretches(iter(frames), len(times), self._duration, self._encode)

    def _watch(self, stretch: Stretch) -> Watch:
        def read(times: Sequence[float]) -> Iterator[np.ndarray]:
            return (shrunk(frame) for _, frame in self._bar("Following", len(times), self._reel.at(times)))

        if self._last and self._last[0] is stretch:
            return self._last[1]
        times = [stretch.moments[i].time for i in (0, len(stretch.moments) // 2, -1)]
        glimpses = [shrunk(frame) for _, frame in self._glimpses.at(times)]
        earlier = None
        if self._last and (self._last[0].take, self._last[0].end) == (stretch.take, stretch.start):
            earlier = self._last[1]
        seen = watch.watch(stretch.moments, glimpses, read, self._detect, earlier)
        self._last = stretch, seen
        return seen

    def _bar(self, doing: str, count: int, frames: Iterable[tuple[float, np.ndarray]]) -> Any:
        return progress.bar(f"{doing} {os.path.basename(self._path)}", count, frames, unit="frame", delay=1)


def _scene(start: float, end: float, seen: Watch, take: int, low: int, high: int) -> Scene:
    known = facts.measure(seen, take, low, high)
    weights = np.sqrt(seen.changed[low:high].mean((1, 2))) + 1e-3
    times = seen.times[low:high][spread(weights, scenes.FRAMES if known.views else 1)].clip(start, end)
    return Scene(start, end, tuple(times.tolist()), None, not known.views, known)
