"""Find a video's events: by activity where one camera keeps running, and by looks where it is edited."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dvc_tf import progress
from dvc_tf.pretrained import activity, facts, motion, scenes, takes, watch
from dvc_tf.pretrained.partition import spread
from dvc_tf.pretrained.scan import scan, shrunk
from dvc_tf.pretrained.scenes import Scene
from dvc_tf.pretrained.takes import Stretch
from dvc_tf.pretrained.watch import Detect, Watch
from dvc_tf.storage import PathLike
from dvc_tf.video import decode
from dvc_tf.video.encoders import Encode

SHORT_SECONDS = 60.0
"""A shorter edited video is encoded at two frames a second, and a longer one at one."""
ROWS_PER_GIVEN_SPAN = 16


def read(path: PathLike, times: Iterable[float]) -> Iterator[np.ndarray]:
    return (shrunk(frame) for _, frame in decode.frames_at(path, times))


class Finder:
    def __init__(self, encode: Encode, detect: Detect) -> None:
        self._encode, self._detect = encode, detect

    def find(self, path: PathLike, duration: float, detail: str) -> Iterator[Scene]:
        """The events that cover the video."""
        for stretch in self._stretches(path, duration):
            if stretch.moments:
                seen = self._watch(path, stretch)
                edges = np.linspace(stretch.start, stretch.end, len(seen.times) + 1).round(3).tolist()
                edges[-1] = stretch.end
                for low, high in activity.spans(seen, detail):
                    yield _scene(edges[low], edges[high], seen, stretch.take, low, high)
            else:
                rate = 2.0 if duration < SHORT_SECONDS else 1.0
                times = stretch.start + decode.row_times(stretch.end - stretch.start, rate)
                name = f"Scanning {os.path.basename(path)}"
                with progress.bar(
                    name, len(times), decode.frames_at(path, times), unit="frame", delay=1
                ) as frames:
                    rows = scan(frames, self._encode)
                    yield from scenes.find_scenes(rows, len(times), stretch.start, stretch.end, detail)

    def given(self, path: PathLike, duration: float, spans: Sequence[Sequence[float]]) -> Iterator[Scene]:
        """An event for each span, in their order."""
        measured: dict[int, Scene] = {}
        last = max(end for _, end in spans)
        for stretch in itertools.takewhile(lambda part: part.start < last, self._stretches(path, duration)):
            inside = [
                i for i, (start, end) in enumerate(spans) if stretch.start <= (start + end) / 2 < stretch.end
            ]
            if stretch.moments and inside:
                seen = self._watch(path, stretch)
                for i in inside:
                    low, high = seen.times.searchsorted(spans[i]).tolist()
                    low = min(low, len(seen.times) - 1)
                    measured[i] = _scene(
                        spans[i][0], spans[i][1], seen, stretch.take, low, max(high, low + 1)
                    )
        for i, (start, end) in enumerate(spans):
            if i in measured:
                yield measured[i]
            else:
                times = start + decode.row_times(end - start, min(4.0, ROWS_PER_GIVEN_SPAN / (end - start)))
                yield scenes.make_scene(start, end, list(scan(decode.frames_at(path, times), self._encode)))

    def _stretches(self, path: PathLike, duration: float) -> Iterator[Stretch]:
        times = decode.row_times(duration, motion.RATE)
        name = f"Watching {os.path.basename(path)}"
        with progress.bar(name, len(times), decode.frames_at(path, times), unit="frame", delay=1) as frames:
            yield from takes.stretches(iter(frames), len(times), duration, self._encode)

    def _watch(self, path: PathLike, stretch: Stretch) -> Watch:
        def frames(times: Sequence[float]) -> Iterable[np.ndarray]:
            return progress.bar("Following", len(times), read(path, times), unit="frame", delay=1)

        return watch.watch(stretch.moments, frames, self._detect)


def _scene(start: float, end: float, seen: Watch, take: int, low: int, high: int) -> Scene:
    known = facts.measure(seen, take, low, high)
    weights = np.sqrt(seen.changed[low:high].mean((1, 2))) + 1e-3
    times = seen.times[low:high][spread(weights, scenes.FRAMES if known.views else 1)].clip(start, end)
    return Scene(start, end, tuple(times.tolist()), None, not known.views, known)
