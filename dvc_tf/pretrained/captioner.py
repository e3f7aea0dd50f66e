"""Divide and summarize a video with pretrained models, in memory that does not grow with its length."""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from dvc_tf.pretrained import scenes, wording
from dvc_tf.pretrained.consensus import FrameCaptioner, summarize
from dvc_tf.pretrained.scenes import Frame, Scene
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event
from dvc_tf.video import decode
from dvc_tf.video.encoders import Encode

FPS = 2.0
SQUARE = 236  # Frames are squeezed to this, so that the encoder's centre crop loses almost nothing.
ROWS_PER_GIVEN_SPAN = 24
FRAMES_PER_BATCH = 24
REMEMBERED_FRAMES = 32
_SCAN_SHARE = 0.15  # Of the progress bar.
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class VideoCaptioner:
    """`encode` gives the features that events are found in, and `model` captions frames."""

    def __init__(self, encode: Encode, model: FrameCaptioner) -> None:
        self._encode, self._model = encode, model

    def caption(self, path: PathLike, duration: float, spans: np.ndarray | None = None) -> list[Event]:
        """Events that cover the video, or one for each of `spans` [E, 2]."""
        seconds, pace = (
            duration if spans is None else float(np.diff(spans).sum()),
            scenes.seconds_per_frame(duration),
        )
        name = os.path.basename(path)
        with tqdm(
            desc=name, total=seconds, bar_format=_BAR, leave=False, smoothing=0, miniters=0, disable=None
        ) as bar:

            def advance(done: float) -> None:
                bar.update(min(done, seconds - bar.n))

            if spans is not None:
                given = (self._given_scene(path, start, end) for start, end in spans.tolist())
                return list(self._describe(path, given, pace, advance))
            times = decode.row_times(duration, FPS)
            frames = self._scan(path, times, lambda: advance(_SCAN_SHARE * duration / len(times)))
            found = scenes.find_scenes(frames, len(times), duration)
            return merge(self._describe(path, found, pace, lambda done: advance((1 - _SCAN_SHARE) * done)))

    def _scan(self, path: PathLike, times: np.ndarray, tick: Callable[[], None]) -> Iterator[Frame]:
        squares = (
            np.asarray(Image.fromarray(pixels).resize((SQUARE, SQUARE), Image.Resampling.BILINEAR))
            for _, pixels in decode.frames_at(path, times)
        )
        for time, row in zip(times, self._encode(squares), strict=True):
            tick()
            yield Frame(float(time), row / max(float(np.linalg.norm(row)), 1e-12))

    def _given_scene(self, path: PathLike, start: float, end: float) -> Scene:
        times = start + decode.row_times(end - start, min(FPS, ROWS_PER_GIVEN_SPAN / (end - start)))
        return Scene(start, end, scenes.choose_frames(list(self._scan(path, times, lambda: None))))

    def _describe(
        self, path: PathLike, found: Iterable[Scene], pace: float, advance: Callable[[float], None]
    ) -> Iterator[Event]:
        """Caption scenes in batches.

        A frame that repeats a recent one borrows its image tokens. A scene's best frame is always read, and
        its others while no more than one new frame has been read for every `pace` seconds.
        """
        recent: collections.deque[tuple[Frame, Any]] = collections.deque(maxlen=REMEMBERED_FRAMES)
        batch: list[tuple[Scene, list[Any]]] = []
        allowance = 0.0
        for scene in found:
            allowance += (scene.end - scene.start) / pace
            images: dict[float, Any] = {}
            for frame in scene.frames:
                if twins := [seen for seen in recent if frame.repeats(seen[0])]:
                    images[frame.time] = max(twins, key=lambda seen: float(frame.row @ seen[0].row))[1]
                elif not images or allowance >= 1:
                    [(_, pixels)] = decode.frames_at(path, [frame.time])
                    images[frame.time] = self._model.see(pixels)
                    recent.append((frame, images[frame.time]))
                    allowance -= 1
                advance((scene.end - scene.start) / len(scene.frames))
            batch.append((scene, [images[time] for time in sorted(images)]))
            if sum(len(seen) for _, seen in batch) >= FRAMES_PER_BATCH:
                yield from self._write(batch)
                batch = []
        if batch:
            yield from self._write(batch)

    def _write(self, batch: list[tuple[Scene, list[Any]]]) -> Iterator[Event]:
        distinct = {id(image): image for _, images in batch for image in images}
        place = {key: index for index, key in enumerate(distinct)}
        events = [[place[id(image)] for image in images] for _, images in batch]
        for (scene, _), summary in zip(
            batch, summarize(self._model, list(distinct.values()), events), strict=True
        ):
            yield Event(scene.start, scene.end, *summary)


def merge(events: Iterable[Event]) -> list[Event]:
    """Join neighbours that say the same. The longer one's words stand."""
    merged: list[Event] = []
    for event in events:
        while merged and wording.say_the_same(merged[-1].sentence, event.sentence):
            earlier = merged.pop()
            longer = max(earlier, event, key=lambda e: e.end - e.start)
            event = dataclasses.replace(longer, start=earlier.start, end=event.end)
        merged.append(event)
    return merged
