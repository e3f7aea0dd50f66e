"""The outputs of `caption`, each with a journal of what is finished, so that a later run can go on."""

import contextlib
import hashlib
import json
import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import pydantic

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers.ids import match_ids
from dvc_tf.workflows import caption_outputs
from dvc_tf.workflows.caption_files import read_captions
from dvc_tf.workflows.caption_outputs import CaptionResult
from dvc_tf.writers.captions import CaptionedVideo, Captions
from dvc_tf.writers.cues import one_line
from dvc_tf.writers.formats import FORMATS, render

logger = logging.getLogger("dvc_tf.caption")

JOURNALS = ".captioned"
JOURNAL_SHARE = 0.05
"""A long journal is saved less often, so that saving takes no more than this share of the time."""


@dataclass(frozen=True)
class _Entry:
    stamp: str
    video: CaptionedVideo


_Entries = dict[str, _Entry]
_JOURNAL = pydantic.TypeAdapter(tuple[_Entries, _Entries])


class Output:
    """A caption file. A video's `stamp` stands for its input file, the model and the options.

    With `resume`, videos are added to what the file holds. Without, they replace it.
    """

    def __init__(self, path: str, format: str, resume: bool, shared: bool = False) -> None:
        self.path, self._format, self._resume = path, format, resume
        self._merges = resume and shared and not FORMATS[format].one_video
        folder, name = os.path.split(path)
        self._journal = storage.join(folder, JOURNALS, hashlib.sha256(os.fsencode(name)).hexdigest()[:32])
        self._written, self._waiting = self._read_journal()
        self._save_after = 0.0
        if not storage.exists(path):
            self._written = {}
        elif self._merges:
            held = self._held().videos
            self._written = {name: entry for name, entry in self._written.items() if name in held}

    def knows(self, name: str) -> bool:
        """Whether this run resumes one that captioned a video of that name."""
        return self._resume and (name in self._written or name in self._waiting)

    def finished(self, name: str, stamp: str) -> CaptionedVideo | None:
        """What an earlier run made of the same, for a name that this output `knows`."""
        if name in self._written and self._written[name].stamp == stamp:
            self._waiting.pop(name, None)
            return self._written[name].video
        entry = self._waiting.get(name)
        return entry.video if entry and entry.stamp == stamp else None

    def add(self, name: str, stamp: str, video: CaptionedVideo) -> None:
        self._waiting[name] = _Entry(stamp, replace(video, video_path=None, truth=()))
        if time.monotonic() >= self._save_after:
            self._save_journal()

    def write(self, result: CaptionResult, several: bool = False) -> None:
        """Put in the videos that the file lacks. If it lacks none, it is not touched."""
        new = {name: video for name, video in result.videos.items() if name in self._waiting}
        if not new:
            return
        held = self._held() if self._merges else Captions({})
        drafts = {
            name: replace(video, events=tuple(replace(e, labelled_by="model") for e in video.events))
            for name, video in new.items()
        }
        notes = json.loads(result.render("json"))["dvc_tf"] if self._format == "json" else {}
        if trained_on := {*held.notes.get("trained_on", ()), *notes.get("trained_on", ())}:
            notes["trained_on"] = sorted(trained_on)
        videos = {**held.videos, **drafts}
        whole = replace(held, videos=videos, notes={**held.notes, **notes}, several=several)
        caption_outputs.write_output(self.path, render(whole, self._format))
        self._written = {name: entry for name, entry in self._written.items() if name in held.videos}
        self._written |= {name: self._waiting.pop(name) for name in new}
        self._save_journal()

    @contextlib.contextmanager
    def filling(self, result: CaptionResult) -> Iterator[None]:
        """Writes `result` when the block ends. Unless resuming, a part of it replaces no older file."""
        try:
            yield
        except BaseException:
            if result.videos:
                self._save_journal()
                if self._resume or not storage.exists(self.path):
                    self.write(result, several=True)
                logger.warning("%s: %d inputs are finished; --resume goes on", self.path, len(result.videos))
            raise
        self.write(result, several=bool(result.failures))

    def _held(self) -> Captions:
        """What the file holds now, with any corrections, under the inputs' names."""
        blank = not any(entry.video.events for entry in self._written.values())
        if not storage.exists(self.path) or (
            blank and self._format == "text"
        ):  # Then it is not ours to read.
            return Captions({name: entry.video for name, entry in self._written.items()})
        with tempfile.TemporaryDirectory() as folder:  # The file's own name need not tell its format.
            stem = os.path.basename(folder)
            copy = os.path.join(folder, stem + FORMATS[self._format].extension)
            storage.write_bytes(copy, storage.read_bytes(self.path))
            try:
                held = read_captions(copy)
            except DvcError as error:
                cause = str(error).replace(copy, self.path)
                raise DvcError(f"{cause}\n--resume adds to this file; mend it, or move it away") from error
        names = _own_names(list(held.videos), [*self._written, *self._waiting], self._format == "text")
        if self._written:  # Text does not name its only video.
            names[stem] = next(iter(self._written))
        return replace(held, videos={names.get(name, name): video for name, video in held.videos.items()})

    def _read_journal(self) -> Sequence[_Entries]:
        if storage.exists(self._journal):
            try:
                return _JOURNAL.validate_python(storage.read_json(self._journal))
            except (DvcError, pydantic.ValidationError):
                logger.warning("%s: its journal is damaged, so nothing in it counts as finished", self.path)
        return {}, {}

    def _save_journal(self) -> None:
        start = time.monotonic()
        parts = [{name: asdict(e) for name, e in part.items()} for part in (self._written, self._waiting)]
        storage.write_bytes(self._journal, json.dumps(parts, default=float).encode())
        self._save_after = start + (time.monotonic() - start) / JOURNAL_SHARE


def _own_names(read: Sequence[str], own: Sequence[str], text: bool) -> dict[str, str]:
    """Formats and their readers tidy a name's spaces, accents and extension."""
    spelled = {one_line(name) if text else name.strip(): name for name in own} | {name: name for name in own}
    return {name: spelled[match] for name, match in match_ids(read, spelled).items()}
