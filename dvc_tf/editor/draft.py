"""A caption file under review. Nothing is saved over a version that was not seen."""

import hashlib
import json
import os
import threading
from collections.abc import Callable
from dataclasses import replace

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.entries import entry
from dvc_tf.timeline import Event, Statement, Timeline


class Conflict(DvcError):
    """The events were changed by someone else."""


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
    """The file at `path`, which need not exist before the first change. `write` returns what it wrote."""

    def __init__(
        self, path: str, read: Callable[[], Captions], write: Callable[[Captions], Captions]
    ) -> None:
        self.path, self._read, self._write = path, read, write
        self._lock = threading.RLock()
        self._stamp = self._stamp_on_disk()
        self.captions = self._as_read = read()

    def _stamp_on_disk(self) -> tuple[int, ...] | None:
        if not os.path.exists(self.path):
            return None
        facts = os.stat(self.path)
        return facts.st_ino, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size

    def video(self, name: str) -> Timeline:
        """As it is on the disk now."""
        with self._lock:
            if (stamp := self._stamp_on_disk()) != self._stamp:
                self.captions = self._as_read = self._read()
                self._stamp = stamp
            if name not in self.captions.videos:
                raise Conflict(f"{self.path} no longer has the video {name}; start dvc-tf review again")
            return self.captions.videos[name]

    def save(self, name: str, events: tuple[Event, ...], built_on: str) -> None:
        with self._lock, storage.taking_turns(self.path):
            video = self.video(name)
            if video.events == events:  # Also a request that is repeated because its answer was lost.
                return
            if revision(name, video.events) != built_on:
                raise Conflict("another tab or program has changed this video's captions.")
            summary = _summary_after(self._as_read.videos[name], events)  # So undoing lifts the mark.
            corrected = replace(video, events=events, summary=summary, corrected=True)
            self.captions = self._write(
                replace(self.captions, videos={**self.captions.videos, name: corrected})
            )
            self._stamp = self._stamp_on_disk()
