"""Take each input through a captioner to its output. One that fails does not stop the others."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dvc_tf import progress
from dvc_tf.errors import DvcError
from dvc_tf.pretrained.describer import Unavailable
from dvc_tf.speech.listener import Listener
from dvc_tf.timeline import Event
from dvc_tf.workflows import caption_stamps
from dvc_tf.workflows.caption_inputs import Input, is_feature_file
from dvc_tf.workflows.caption_outputs import CaptionedVideo, CaptionResult
from dvc_tf.workflows.caption_resume import Output
from dvc_tf.workflows.caption_trained import Trained
from dvc_tf.workflows.caption_untrained import OnEvent, Untrained

logger = logging.getLogger("dvc_tf.caption")


class _CallerError(Exception):
    """Carries an error past the guard round each video."""


def fatal(on_event: OnEvent) -> OnEvent:
    """What `on_event` raises, as for a closed pipe, is no fault of one video, and ends the batch."""

    def call(name: str, event: Event, duration: float) -> None:
        try:
            on_event(name, event, duration)
        except Exception as error:
            raise _CallerError(error) from error

    return call


@dataclass
class Batch:
    """Fills `result`, and either the `shared` output or each input's `own`, by name."""

    source: Trained | Untrained
    listener: Listener | None
    format: str
    shared: Output | None
    own: Mapping[str, Output]
    result: CaptionResult
    _stamps: dict[str, str] = field(default_factory=dict)

    def run(self, items: Sequence[Input]) -> None:
        with self.shared.filling(self.result) if self.shared else contextlib.nullcontext():
            todo = self._unfinished(items) if self.shared or self.own else items
            if isinstance(self.source, Untrained):
                self.source.announce(todo)
            for item in progress.bar("Videos", len(todo), todo, unit="video", disable=len(todo) < 2):
                with self._failing_alone(item.path):
                    video = self._caption(item)
                    if output := self.own.get(item.name, self.shared):
                        output.add(item.name, self._stamps[item.name], video)
                    self._finish(item, video)
            videos = self.result.videos
            videos.update({item.name: videos.pop(item.name) for item in items if item.name in videos})

    def _unfinished(self, items: Sequence[Input]) -> list[Input]:
        settings = [self.source.identity(), self.listener and self.listener.model, self.format]
        todo = []
        for item in progress.bar("Checking", len(items), items, unit="input", delay=2):
            with self._failing_alone(item.path):
                stamp = self._stamps[item.name] = caption_stamps.of_input(item, settings)
                output = self.own.get(item.name, self.shared)
                if output and (video := output.finished(item.name, stamp)):
                    self._finish(item, video)
                else:
                    todo.append(item)
        if self.result.videos:
            logger.info("%d of %d inputs are already finished", len(self.result.videos), len(items))
        return todo

    def _caption(self, item: Input) -> CaptionedVideo:
        heard = None
        if self.listener and is_feature_file(item.path):
            logger.warning("%s: a feature file has no sound for --speech", item.path)
        elif self.listener:
            heard = self.listener(item.path)
        events, seconds = self.source(item._replace(speech=heard or ()))
        return CaptionedVideo(tuple(events), seconds, speech=heard)

    def _finish(self, item: Input, video: CaptionedVideo) -> None:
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
            cause = str(error) if isinstance(error, DvcError) else repr(error)
            self.result.failures[path] = cause if cause.startswith(path) else f"{path}: {cause}"
