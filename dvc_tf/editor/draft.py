"""A caption file under review. Nothing is saved over a version that was not seen."""

import contextlib
import hashlib
import json
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.entries import entry
from dvc_tf.timeline import Event, Statement, Timeline


class Conflict(DvcError):
    """The events were changed by someone else."""


class Version(NamedTuple):
    video: Timeline
    revision: str


def revision(name: str, events: tuple[Event, ...]) -> str:
    content = json.dumps([name, [entry(event) for event in events]])
    return f'"{hashlib.sha256(content.encode()).hexdigest()[:32]}"'


def _summary_after(before: Timeline, events: tuple[Event, ...]) -> tuple[Statement, ...] | None:
    """A statement is outdated if an event within its spans was rewritten, moved, deleted or added."""
    if before.summary is None:
        return None
    kept = {(event.start, event.end, event.sentence) for event in events}
    said = {event.sentence for event in before.events}
    changed = [event for event in before.events if (event.start, event.end, event.sentence) not in kept]
    changed += [event for event in events if event.sentence not in said]
    return tuple(
        statement._replace(outdated=True)
        if any(event.start < end and start < event.end for event in changed for start, end in statement.spans)
        else statement
        for statement in before.summary
    )


class Draft:
    """The labels of `source`, corrected in the file at `path`, which need not exist before the first change.

    `read_first` gives the captions as they were before any correction, and `write` returns what it wrote.
    """

    def __init__(
        self,
        source: str,
        path: str,
        read: Callable[[], Captions],
        read_first: Callable[[Captions], Captions],
        write: Callable[[Captions], Captions],
    ) -> None:
        self.source, self.path = os.path.realpath(source), path
        self._read, self._read_first, self._write = read, read_first, write
        self._lock = threading.RLock()
        self._load(self._stamp_on_disk())

    def _load(self, stamp: tuple[int, ...] | None) -> None:
        self.captions = self._as_read = self._read()
        self._stamp = stamp
        self._first: Captions | None = None
        self._revisions: dict[str, str] = {}

    def _stamp_on_disk(self) -> tuple[int, ...] | None:
        if not os.path.exists(self.path):
            return None
        facts = os.stat(self.path)
        return facts.st_ino, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size

    def refresh(self) -> None:
        """A file that cannot be read leaves the captions as they were."""
        with self._lock:
            if (stamp := self._stamp_on_disk()) != self._stamp:
                self._load(stamp)

    def last_read(self, name: str) -> Version | None:
        with self._lock:
            if (video := self.captions.videos.get(name)) is None:
                return None
            if name not in self._revisions:
                self._revisions[name] = revision(name, video.events)
            return Version(video, self._revisions[name])

    def version(self, name: str) -> Version:
        """As it is on the disk now."""
        self.refresh()
        if (version := self.last_read(name)) is None:
            raise DvcError(f"{self.path} no longer has the video {name}.")
        return version

    def first_events(self, name: str) -> tuple[Event, ...]:
        """The events before any correction, as far as they can still be read."""
        with self._lock:
            if self._first is None:
                self._first = self.captions
                with contextlib.suppress(DvcError):
                    self._first = self._read_first(self.captions)
            return self._first.videos.get(name, Timeline()).events

    def save(self, name: str, events: tuple[Event, ...], built_on: str) -> str:
        """Returns the new revision."""
        with self._lock, storage.taking_turns(self.path):
            video, current = self.version(name)
            if video.events == events:
                return current
            if current != built_on:
                raise Conflict("another tab or program has changed this video's captions.")
            summary = _summary_after(self._as_read.videos[name], events)  # So undoing lifts the mark.
            corrected = replace(video, events=events, summary=summary, corrected=True)
            self.captions = self._write(
                replace(self.captions, videos={**self.captions.videos, name: corrected})
            )
            self._stamp = self._stamp_on_disk()
            del self._revisions[name]
            return revision(name, events)
