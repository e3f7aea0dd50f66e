"""Take each input through a captioner to its output. One that fails does not stop the others."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from dvc_tf import progress
from dvc_tf.captioning import stamps as caption_stamps
from dvc_tf.captioning.inputs import Input, is_feature_file
from dvc_tf.captioning.outputs import CaptionResult
from dvc_tf.captioning.pretrained.describer import Unavailable
from dvc_tf.captioning.pretrained.summary import summarise
from dvc_tf.captioning.resume import Output
from dvc_tf.captioning.speech.listener import Listener
from dvc_tf.captioning.trained import Trained
from dvc_tf.errors import DvcError
from dvc_tf.timeline import Event, Timeline

if TYPE_CHECKING:
    from dvc_tf.captioning.untrained import OnEvent, Untrained

logger = logging.getLogger("dvc_tf.caption")

SUMMARISED = " with a summary"
"""Ends the stamp of a video whose output has one."""

Source: TypeAlias = "Trained | Untrained"
Keep = Callable[[Input, tuple[str, Timeline] | str], None]
"""Takes an input, and either its stamp and captions or the cause of its failure."""


class _CallerError(Exception):
    """Carries an error past the guard round each video."""


def fatal(on_event: "OnEvent") -> "OnEvent":
    """What `on_event` raises, as for a closed pipe, is no fault of one video, and ends the batch."""

    def call(name: str, event: Event, duration: float) -> None:
        try:
            on_event(name, event, duration)
        except Exception as error:
            raise _CallerError(error) from error

    return call


def caption_one(source: Source, listener: Listener | None, item: Input) -> Timeline:
    heard = None
    if listener and is_feature_file(item.path):
        logger.warning("%s: a feature file has no sound for --speech", item.path)
    elif listener:
        heard = listener(item.path)
    events, seconds = source(item._replace(speech=heard or ()))
    return Timeline(tuple(events), seconds, speech=heard)


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, DvcError) else repr(error)


def _put_in_order(found: dict[str, Any], keys: Sequence[str]) -> None:
    found.update({key: found.pop(key) for key in keys if key in found})


@dataclass
class Batch:
    """Fills `result`, and either the `shared` output or each input's `own`, by name.

    `spread` has the inputs captioned elsewhere. It takes them, the settings for their stamps, and a `Keep`.
    """

    source: Source
    listener: Listener | None
    format: str
    shared: Output | None
    own: Mapping[str, Output]
    result: CaptionResult
    spread: Callable[[Sequence[Input], object, Keep], None] | None = None
    summary: bool = False

    def run(self, items: Sequence[Input]) -> None:
        with self.shared.filling(self.result) if self.shared else contextlib.nullcontext():
            todo, settings = items, None
            if self.shared or self.own:
                ears = self.listener and caption_stamps.of_pretrained(self.listener.model)
                settings = [self.source.identity(), ears, self.format]
                todo = self._unfinished(items, settings)
            if todo:
                (self.spread or self._here)(todo, settings, self._keep)
            _put_in_order(self.result.videos, [item.name for item in items])
            _put_in_order(self.result.failures, [item.path for item in items])

    def _here(self, items: Sequence[Input], settings: object, keep: Keep) -> None:
        if not isinstance(self.source, Trained):
            self.source.announce(items)
        for item in progress.bar("Videos", len(items), items, unit="video", disable=len(items) < 2):
            with self._failing_alone(item.path):
                stamp = caption_stamps.of_input(item, settings) if settings else ""
                keep(item, (stamp, caption_one(self.source, self.listener, item)))

    def _unfinished(self, items: Sequence[Input], settings: object) -> list[Input]:
        todo = []
        for item in progress.bar("Checking", len(items), items, unit="input", delay=2):
            with self._failing_alone(item.path):
                output, stamp = self.own.get(item.name, self.shared), ""
                summed = plain = None
                if output and output.knows(item.name):  # A stamp costs a read of the file.
                    stamp = caption_stamps.of_input(item, settings)
                    summed = output.finished(item.name, stamp + SUMMARISED)
                    plain = None if summed else output.finished(item.name, stamp)
                if plain and self.summary:  # Its summary needs no model.
                    self._keep(item, (stamp, plain))
                elif video := summed or plain:
                    self._finish(item, video)
                else:
                    todo.append(item)
        if self.result.videos:
            logger.info("%d of %d inputs are already finished", len(self.result.videos), len(items))
        return todo

    def _keep(self, item: Input, outcome: tuple[str, Timeline] | str) -> None:
        with self._failing_alone(item.path):
            if isinstance(outcome, str):
                raise DvcError(outcome)
            stamp, video = outcome
            if self.summary:
                video = replace(video, summary=summarise(video.events, video.speech or ()))
                stamp += SUMMARISED
            if output := self.own.get(item.name, self.shared):
                output.add(item.name, stamp, video)
            self._finish(item, video)

    def _finish(self, item: Input, video: Timeline) -> None:
        video = replace(video, video_path=None if is_feature_file(item.path) else item.path, truth=item.truth)
        if item.name in self.own:
            self.own[item.name].write(CaptionResult({item.name: video}, {}, self.result.trained_on))
        self.result.videos[item.name] = video

    @contextlib.contextmanager
    def _failing_alone(self, path: str) -> Iterator[None]:
        try:
            yield
        except _CallerError as error:
            raise error.args[0] from None
        except Unavailable:
            raise
        except Exception as error:
            cause = cause_of(error)
            self.result.failures[path] = cause if cause.startswith(path) else f"{path}: {cause}"
