"""Caption a video with pretrained models, in memory that hardly grows with its length."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from multiprocessing.pool import ThreadPool

import numpy as np

from dvc_tf import progress
from dvc_tf.pretrained import choice, scenes, wording
from dvc_tf.pretrained.describer import MAX_CHARACTERS, Describer, Request
from dvc_tf.pretrained.scan import scan, shrunk
from dvc_tf.pretrained.scenes import Scene
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event
from dvc_tf.video import decode
from dvc_tf.video.encoders import Encode, EncodeText

SHORT_SECONDS = 60.0
"""A shorter video is scanned at two frames a second, and a longer one at one."""
ROWS_PER_GIVEN_SPAN = 16
REMEMBERED_EVENTS = 32
LOOKS_ALIKE, SAME_PICTURE, SAME_MEANING = 0.75, 0.95, 0.93
"""Cosines between two events' rows, twice, and between their sentences'."""


class VideoCaptioner:
    """`encode` and `encode_text` are the two sides of one encoder."""

    def __init__(
        self,
        encode: Encode,
        encode_text: EncodeText,
        describer: Describer,
        detail: str = "normal",
        skip_idle: bool = False,
    ) -> None:
        self._encode, self._encode_text, self._describer = encode, encode_text, describer
        self._detail, self._skip_idle = detail, skip_idle

    def find(self, path: PathLike, duration: float, spans: np.ndarray | None = None) -> Iterator[Scene]:
        """The events that cover the video, or one for each of `spans` [E, 2]."""
        if spans is not None:
            for start, end in spans.tolist():
                times = start + decode.row_times(end - start, min(4.0, ROWS_PER_GIVEN_SPAN / (end - start)))
                yield scenes.make_scene(start, end, list(scan(decode.frames_at(path, times), self._encode)))
            return
        times = decode.row_times(duration, 2.0 if duration < SHORT_SECONDS else 1.0)
        name = f"Scanning {os.path.basename(path)}"
        with progress.bar(name, len(times), decode.frames_at(path, times), unit="frame", delay=1) as frames:
            found = scenes.find_scenes(scan(frames, self._encode), len(times), duration, self._detail)
            yield from (scene for scene in found if not (scene.idle and self._skip_idle))

    def caption(
        self,
        path: PathLike,
        duration: float,
        found: Iterable[Scene],
        given: bool = False,
        speech: Sequence[Event] = (),
    ) -> Iterator[Event]:
        """Each event as soon as it is known. Neighbours that mean the same are one, unless `given`."""
        with progress.bar(os.path.basename(path), duration, bar_format=progress.SHARE) as bar:
            described = self._describe(path, found, speech)
            for _, event in described if given or self._detail == "fine" else self._merge(described):
                bar.update(max(0.0, event.end - bar.n))
                yield event

    def _describe(
        self, path: PathLike, found: Iterable[Scene], speech: Sequence[Event]
    ) -> Iterator[tuple[Scene, Event]]:
        """In waves of requests, each of which knows only the earlier waves, so that a rerun asks the same."""
        past: collections.deque[tuple[Scene, Event]] = collections.deque(maxlen=REMEMBERED_EVENTS)
        stream, describer = iter(found), self._describer
        while wave := list(itertools.islice(stream, describer.at_once)):
            plans: list[Event | Request] = [self._plan(path, scene, past, speech) for scene in wave]
            requests = [plan for plan in plans if isinstance(plan, Request)]
            if len(requests) > 1:
                with ThreadPool(len(requests)) as pool:  # Unlike an executor, it does not hold up Ctrl-C.
                    answers = iter(pool.map(describer.describe, requests))
            else:
                answers = map(describer.describe, requests)
            for scene, plan in zip(wave, plans, strict=True):
                if isinstance(plan, Request):
                    chosen = choice.choose(
                        next(answers), scene.row, self._encode_text, plan, describer.wishes
                    )
                    plan = Event(scene.start, scene.end, *chosen)
                past.append((scene, dataclasses.replace(plan, start=scene.start, end=scene.end)))
                yield past[-1]

    def _plan(
        self, path: PathLike, scene: Scene, past: Iterable[tuple[Scene, Event]], speech: Sequence[Event]
    ) -> Event | Request:
        """What to ask, or the earlier event of an idle picture that has been described before."""
        heard = " ".join(e.sentence for e in speech if scene.start <= (e.start + e.end) / 2 < scene.end)
        alike = [(float(scene.row @ other.row), event) for other, event in past if _same_kind(scene, other)]
        cosine, earlier = max(alike, key=lambda pair: pair[0], default=(0.0, Event(0, 0)))
        if scene.idle and cosine >= (LOOKS_ALIKE if scene.fixed else SAME_PICTURE) and not heard:
            return earlier
        return Request(
            [shrunk(frame) for _, frame in decode.frames_at(path, scene.times)],
            [time - scene.start for time in scene.times],
            scene.end - scene.start,
            scene.idle,
            scene.fixed,
            heard if len(heard) <= MAX_CHARACTERS else heard[:MAX_CHARACTERS] + " ...",
            earlier.sentence if cosine >= LOOKS_ALIKE and not scene.fixed else "",  # A visitor may be new.
        )

    def _merge(self, described: Iterable[tuple[Scene, Event]]) -> Iterator[tuple[Scene, Event]]:
        """The longer one's words stand."""
        held = None
        for scene, event in described:
            if held is not None and self._same(*held, scene, event):
                longer = max(held, (scene, event), key=lambda pair: pair[1].end - pair[1].start)
                scene, event = longer[0], dataclasses.replace(longer[1], start=held[1].start, end=event.end)
            elif held is not None:
                yield held
            held = scene, event
        if held is not None:
            yield held

    def _same(self, scene: Scene, event: Event, next_scene: Scene, next_event: Event) -> bool:
        if event.end != next_event.start or scene.idle != next_scene.idle:
            return False
        sentences, cosine = (event.sentence, next_event.sentence), scene.row @ next_scene.row
        if scene.idle and cosine >= SAME_PICTURE:
            return True
        if cosine >= LOOKS_ALIKE:
            wishes = self._describer.wishes
            first, second = (choice.meaning(text, self._encode_text, wishes, scene.row) for text in sentences)
            if first @ second >= SAME_MEANING:
                return True
        return cosine >= LOOKS_ALIKE - 0.25 and wording.say_the_same(*sentences)


def _same_kind(first: Scene, second: Scene) -> bool:
    return (first.idle, first.fixed) == (second.idle, second.fixed)
