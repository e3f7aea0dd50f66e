"""What stands before every kind of model. Nothing that uses it asks which kind it has."""

import abc
import contextlib
import functools
import logging
import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

from dvc_tf import progress, storage
from dvc_tf.captioning.inputs import Input, is_feature_file
from dvc_tf.captioning.speech.listener import Listener
from dvc_tf.errors import DvcError
from dvc_tf.timeline import Event, Timeline

logger = logging.getLogger("dvc_tf.caption")

OnEvent = Callable[[str, Event, float], None]
"""Takes a video's name, one of its events, and its duration."""


class VideoCaptioner(abc.ABC):
    """A loaded model, from `dvc_tf.load`. Threads may share it."""

    trained_on: tuple[str, ...] = ()
    """The validation videos that it was trained on, which `evaluate` refuses to score."""
    reads_speech = False

    def events(
        self,
        video: storage.PathLike | BinaryIO,
        *,
        spans: Iterable[tuple[float, float]] | None = None,
        duration: float | None = None,
        speech: bool = False,
    ) -> Iterator[Event]:
        """Yield the video's events as they are found. A fault that you can mend raises DvcError.

        Args:
            video: A path, or a file that is open for reading bytes. A trained model also takes feature files.
            spans: Distinct starts and ends in seconds. Each gets one event, in their order, cut to the video.
            duration: The seconds that a feature file covers. A video tells its own.
            speech: Let the spoken words help to describe the events. A trained model does not read them.
        """
        given = None if spans is None else _as_events(spans)
        with _as_path(video) as path:
            with progress.hidden():
                item = Input(os.path.basename(path), path, given, duration)
                if speech and self.reads_speech:
                    item = item._replace(speech=self._listen(path))
                seconds, described = self.read(item)
            if late := [span.start for span in given or () if span.start >= seconds]:
                raise DvcError(f"{path}: a span starts at {late[0]:g} s, and the video lasts {seconds:g} s")
            found = iter(described)
            while True:
                with progress.hidden():  # Not across the yield, where the caller's own code runs.
                    event = next(found, None)
                if event is None:
                    return
                yield by_model(event)

    def timeline(self, item: Input, speech: bool = False, on_event: OnEvent | None = None) -> Timeline:
        """All of one input, for the command, the Beam job and `:caption`. It shows progress."""
        heard = self._listen(item.path) if speech else None
        duration, found = self.read(item._replace(speech=heard))
        events = []
        for event in map(by_model, found):
            events.append(event)
            if on_event is not None:
                on_event(item.name, event, duration)
        return Timeline(tuple(events), duration, speech=heard)

    @abc.abstractmethod
    def read(self, item: Input) -> tuple[float, Iterable[Event]]:
        """The input's duration, and its events."""

    @abc.abstractmethod
    def identity(self, duration: float | None) -> object:
        """All that the captions depend on besides the input, as JSON values, for `--resume`."""

    def announce(self, items: Sequence[Input]) -> None:  # noqa: B027
        """Say what a batch will cost the user, before the first of it is spent."""

    @functools.cached_property
    def listener(self) -> Listener:
        return Listener()

    def _listen(self, path: str) -> tuple[Event, ...] | None:
        if is_feature_file(path):
            logger.warning("%s: a feature file has no sound for --speech", path)
            return None
        return self.listener(path)


def by_model(event: Event) -> Event:
    return replace(event, labelled_by="model")


def _as_events(spans: Iterable[tuple[float, float]]) -> tuple[Event, ...]:
    try:
        events = tuple(Event(float(start), float(end)) for start, end in spans)
    except (TypeError, ValueError) as error:
        raise DvcError(f"spans must be pairs of seconds, such as [(0, 12.5)]: {error}") from error
    if odd := [event for event in events if not 0 <= event.start < event.end < math.inf]:
        raise DvcError(f"spans: {odd[0].start:g} to {odd[0].end:g} s is no span of a video")
    if len(set(events)) < len(events):
        raise DvcError("spans: one of them stands twice")
    return events


def _own_path(file: BinaryIO) -> str | None:
    """Where an unread file lies, with any meta data beside it."""
    try:
        unread = file.tell() == 0 and os.path.samestat(os.fstat(file.fileno()), os.stat(file.name))
    except (OSError, AttributeError, TypeError):
        return None
    return file.name if unread and isinstance(file.name, str) and os.path.isfile(file.name) else None


@contextlib.contextmanager
def _as_path(video: storage.PathLike | BinaryIO) -> Iterator[str]:
    """A stream is copied, since a video is read several times over, and a pipe only once."""
    if isinstance(video, str | os.PathLike):
        yield os.fspath(video)
        return
    try:
        readable = isinstance(video.read(0), bytes)
    except (AttributeError, ValueError, OSError):
        readable = False
    if not readable:
        raise DvcError('give a path, or a file that is open for reading bytes: open(path, "rb")')
    if own := _own_path(video):
        yield own
        return
    name = getattr(video, "name", None)
    name = name if isinstance(name, str) else "the open file"
    with storage.temporary_folder() as folder:
        path = os.path.join(folder, "input" + storage.suffix(name))
        with open(path, "wb") as copy:
            shutil.copyfileobj(video, copy)
            if not copy.tell():
                raise DvcError(f"{name}: nothing is left to read; if it was read before, call seek(0)")
        try:
            yield path
        except DvcError as error:
            raise DvcError(str(error).replace(path, name)) from error
