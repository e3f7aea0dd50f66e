"""Take each input through a captioner to its output. One that fails does not stop the others."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dvc_tf import progress
from dvc_tf.captioning import stamps
from dvc_tf.captioning.inputs import Input, is_feature_file
from dvc_tf.captioning.interface import OnEvent, VideoCaptioner, by_model
from dvc_tf.captioning.pretrained.summary import summarise
from dvc_tf.captioning.resume import Output
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.labels.activitynet import MODEL_LABELLED
from dvc_tf.timeline import Event, Timeline

logger = logging.getLogger("dvc_tf.caption")

SUMMARISED = " with a summary"
"""Ends the stamp of a video whose output has one."""

Keep = Callable[[Input, tuple[str, Timeline] | str], None]
"""Takes an input, and either its stamp and captions or the cause of its failure."""


class _CallerError(Exception):
    """What `on_event` raises, as for a closed pipe, is no fault of one video, and ends the job."""


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, DvcError) else repr(error)


def drafts(videos: Mapping[str, Timeline], captioner: VideoCaptioner) -> Captions:
    """The videos, with the notes that tell who wrote them."""
    notes: dict[str, object] = {"labels": MODEL_LABELLED}
    if trained_on := sorted(match_ids(videos, captioner.trained_on)):
        notes["trained_on"] = trained_on
    return Captions(videos, notes)


@dataclass
class Job:
    """Fills either the `shared` output or each input's `own`, by name. The options are `caption`'s.

    `spread` has the inputs captioned elsewhere. It takes them, `speech`, their stamps' settings and a `Keep`.
    """

    captioner: VideoCaptioner
    format: str
    shared: Output | None
    own: Mapping[str, Output]
    failures: dict[str, str]
    duration: float | None
    speech: bool
    summary: bool
    on_event: OnEvent | None
    spread: Callable[[Sequence[Input], bool, object, Keep], None] | None = None
    _videos: dict[str, Timeline] = field(default_factory=dict)

    def run(self, items: Sequence[Input]) -> Captions:
        items = [item._replace(duration=self.duration) for item in items]
        listener = self.captioner.listener if self.speech else None  # It names a missing extra.
        try:
            todo, settings = items, None
            if self.shared or self.own:
                ears = listener and stamps.of_pretrained(listener.model)
                settings = [self.captioner.identity(self.duration), ears, self.format]
                todo = self._unfinished(items, settings)
            if todo and self.spread:
                self.spread(todo, self.speech, settings, self._keep)
            elif todo:
                self._caption(todo, settings)
        except BaseException:
            if self.shared and self._videos:
                self.shared.write_part(self._result(items))
            raise
        result = self._result(items)
        if not result.videos:
            raise DvcError("\n".join(result.failures.values()))
        if self.shared:
            self.shared.write(result)
        return result

    def _result(self, items: Sequence[Input]) -> Captions:
        """In the inputs' order, after the failures that came before the job."""
        videos = {item.name: self._videos[item.name] for item in items if item.name in self._videos}
        places = {item.path: place for place, item in enumerate(items)}
        failures = dict(sorted(self.failures.items(), key=lambda failure: places.get(failure[0], -1)))
        return replace(drafts(videos, self.captioner), failures=failures, several=bool(failures))

    def _caption(self, items: Sequence[Input], settings: object) -> None:
        self.captioner.announce(items)
        for item in progress.bar("Videos", len(items), items, unit="video", disable=len(items) < 2):
            with self._failing_alone(item.path):
                stamp = stamps.of_input(item, settings) if settings else ""
                self._keep(item, (stamp, self.captioner.timeline(item, self.speech, self._tell)))

    def _tell(self, name: str, event: Event, duration: float) -> None:
        try:
            if self.on_event is not None:
                self.on_event(name, event, duration)
        except Exception as error:
            raise _CallerError(error) from error

    def _unfinished(self, items: Sequence[Input], settings: object) -> list[Input]:
        todo = []
        for item in progress.bar("Checking", len(items), items, unit="input", delay=2):
            with self._failing_alone(item.path):
                if not self._take_finished(item, settings):
                    todo.append(item)
        if self._videos:
            logger.info("%d of %d inputs are already finished", len(self._videos), len(items))
        return todo

    def _take_finished(self, item: Input, settings: object) -> bool:
        output = self.own.get(item.name, self.shared)
        if not (output and output.knows(item.name)):  # A stamp costs a read of the file.
            return False
        stamp = stamps.of_input(item, settings)
        if video := output.finished(item.name, stamp + SUMMARISED):
            self._finish(item, video)
        elif video := output.finished(item.name, stamp):
            if self.summary:  # It needs no model.
                self._keep(item, (stamp, video))
            else:
                self._finish(item, video)
        return video is not None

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
        events = tuple(map(by_model, video.events))  # An older journal does not say so.
        path = None if is_feature_file(item.path) else item.path
        video = replace(video, events=events, video_path=path, truth=item.truth)
        if item.name in self.own:
            self.own[item.name].write(drafts({item.name: video}, self.captioner))
        self._videos[item.name] = video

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
            self.failures[path] = cause if cause.startswith(path) else f"{path}: {cause}"
