"""The outputs of `caption`, each with a journal of what is finished, so that a later run can go on."""

import contextlib
import hashlib
import json
import logging
import os
import secrets
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import pydantic

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import places
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.cues import one_line
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.outputs import FORMATS
from dvc_tf.storage import JOURNALS
from dvc_tf.timeline import Timeline

logger = logging.getLogger("dvc_tf.caption")

JOURNAL_SHARE = 0.05
"""A long journal is saved less often, so that saving takes no more than this share of the time."""


@dataclass(frozen=True)
class _Entry:
    stamp: str
    video: Timeline


_Entries = dict[str, _Entry]
_JOURNAL = pydantic.TypeAdapter(tuple[_Entries, _Entries])


class Output:
    """A caption file. A video's `stamp` stands for its input file, the model and the options.

    With `resume`, videos are added to what the file holds. Without, they replace it.
    Commands that add to one file take turns, and each reads the file and its journal anew in its turn.
    """

    def __init__(self, path: str, format: str, resume: bool, shared: bool = False) -> None:
        self.path, self._format, self._resume = path, format, resume
        self._merges = resume and shared and not FORMATS[format].one_video
        folder, name = os.path.split(path)
        self._journal = storage.join(folder, JOURNALS, hashlib.sha256(os.fsencode(name)).hexdigest()[:32])
        storage.migrate(self._journal)
        self._save_after = 0.0
        self._written: _Entries = {}
        self._waiting: _Entries = {}
        self._added: _Entries = {}  # This command's own among the waiting.
        with self._turn():
            self._read_journal()
            if self._merges:
                self._keep_only(self._held())

    def knows(self, name: str) -> bool:
        """Whether this run resumes one that captioned a video of that name."""
        return self._resume and (name in self._written or name in self._waiting)

    def finished(self, name: str, stamp: str) -> Timeline | None:
        """What an earlier run made of the same, for a name that this output `knows`."""
        if name in self._written and self._written[name].stamp == stamp:
            self._waiting.pop(name, None)
            return self._written[name].video
        if name in self._waiting and self._waiting[name].stamp == stamp:
            self._added[name] = self._waiting[name]
            return self._added[name].video
        return None

    def add(self, name: str, stamp: str, video: Timeline) -> None:
        entry = _Entry(stamp, replace(video, video_path=None, truth=()))
        self._waiting[name] = self._added[name] = entry
        if time.monotonic() >= self._save_after:
            self._save_progress()

    def write(self, result: Captions) -> None:
        """Put in the videos that the file lacks. If it lacks none, it is not touched."""
        self._added = {name: self._added[name] for name in result.videos if name in self._added}
        if not self._added:
            return
        with self._turn():
            held = Captions({})
            if self._merges:
                self._read_journal()
                held = self._held()
            self._keep_only(held)
            stamps = {name: entry.stamp for name, entry in self._written.items()}
            new = [name for name, entry in self._added.items() if stamps.get(name) != entry.stamp]
            if new:  # Another command may have been given the same videos.
                self._write_file(held, {name: result.videos[name] for name in new}, result)
            self._written |= {name: self._waiting.pop(name) for name in self._added}
            self._added = {}
            self._save_journal()

    def write_part(self, result: Captions) -> None:
        """What is finished of a job that has broken off. Unless resuming, it replaces no older file."""
        self._save_progress()
        if self._resume or not storage.exists(self.path):
            self.write(replace(result, several=True))
        logger.warning("%s: %d inputs are finished; --resume goes on", self.path, len(result.videos))

    def _write_file(self, held: Captions, new: dict[str, Timeline], result: Captions) -> None:
        videos, notes = {**held.videos, **new}, {**held.notes, **result.notes}
        if trained_on := {*held.trained_on, *result.trained_on}:
            notes["trained_on"] = sorted(trained_on)
        merged = replace(held, videos=videos, notes=notes, several=result.several)
        content = merged.render(self._format, self.path)
        real = places.followed(self.path)
        by_person = self._merges and not storage.is_ours(real)  # Their work goes into the new file too.
        if by_person and (held.videos.keys() & new.keys() or not storage.is_ours(real, by_person=True)):
            storage.back_up(real)
        places.write_output(self.path, content, by_person)

    def _turn(self) -> contextlib.AbstractContextManager[None]:
        return storage.taking_turns(self.path) if self._merges else contextlib.nullcontext()

    def _keep_only(self, held: Captions) -> None:
        self._written = {name: entry for name, entry in self._written.items() if name in held.videos}

    def _held(self) -> Captions:
        """What the file holds now, with any corrections, under the inputs' names."""
        blank = not any(entry.video.events for entry in self._written.values())
        unreadable = blank and self._format == "text"  # Text with no events is not known for captions.
        if unreadable or not storage.exists(self.path):
            return Captions({name: entry.video for name, entry in self._written.items()})
        with storage.temporary_folder() as folder:  # The file's own name need not tell its format.
            stem = secrets.token_hex(8)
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

    def _read_journal(self) -> None:
        written: _Entries = {}
        waiting: _Entries = {}
        if storage.exists(self._journal):
            try:
                written, waiting = _JOURNAL.validate_python(storage.read_json(self._journal))
            except (DvcError, pydantic.ValidationError):
                logger.warning("%s: its journal is damaged, so nothing in it counts as finished", self.path)
        self._written = written if storage.exists(self.path) else {}
        self._waiting = waiting | self._added

    def _save_progress(self) -> None:
        with self._turn():
            start = time.monotonic()
            if self._merges:
                self._read_journal()
            self._save_journal()
        self._save_after = start + (time.monotonic() - start) / JOURNAL_SHARE

    def _save_journal(self) -> None:
        parts = [{name: asdict(e) for name, e in part.items()} for part in (self._written, self._waiting)]
        storage.write_bytes(self._journal, json.dumps(parts, default=float).encode())


def _own_names(read: Sequence[str], own: Sequence[str], text: bool) -> dict[str, str]:
    """Formats and their readers tidy a name's spaces, accents and extension."""
    spelled = {one_line(name) if text else name.strip(): name for name in own} | {name: name for name in own}
    return {name: spelled[match] for name, match in match_ids(read, spelled).items()}
