"""What stands before every kind of model. Nothing that uses it asks which kind it has."""

import abc
import contextlib
import functools
import logging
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
            spans: Starts and ends in seconds, to describe in place of found events.
            duration: The seconds that a feature file covers. A video tells its own.
            speech: Let the spoken words help to describe the events. A trained model does not read them.
        """
        given = None if spans is None else tuple(Event(start, end) for start, end in spans)
        with _as_path(video) as path:
            with progress.hidden():
                item = Input(os.path.basename(path), path, given, duration)
                if speech and self.reads_speech:
                    item = item._replace(speech=self._listen(path))
                found = iter(self.read(item)[1])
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


@contextlib.contextmanager
def _as_path(video: storage.PathLike | BinaryIO) -> Iterator[str]:
    """An open file is copied, since a video is read several times over, and a pipe only once."""
    if isinstance(video, str | os.PathLike):
        yield os.fspath(video)
        return
    if not hasattr(video, "read") or not isinstance(video.read(0), bytes):
        raise DvcError('give a path, or a file that is open for reading bytes: open(path, "rb")')
    name = getattr(video, "name", None)
    name = name if isinstance(name, str) else "the open file"
    with storage.temporary_folder() as folder:
        path = os.path.join(folder, "input" + storage.suffix(name))
        with open(path, "wb") as copy:
            shutil.copyfileobj(video, copy)
        try:
            yield path
        except DvcError as error:
            raise DvcError(str(error).replace(path, name)) from error
