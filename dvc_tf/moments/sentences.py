"""The sentences of caption files, stored with their rows and words, so that each is encoded once.

A file is read again whenever it may have changed. A video's sentences are stored under their digest, so only
the videos that did change are encoded again. Each is one transaction, and a kill loses only that one.
"""

import contextlib
import functools
import json
import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.formats import values
from dvc_tf.formats.annotations import open_labels, read_file
from dvc_tf.formats.caption_files import VideoFiles, read_captions
from dvc_tf.formats.cues import one_line
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.label_folder import Source, has_events
from dvc_tf.formats.labels import subtitles
from dvc_tf.hub import download, minilm, sessions
from dvc_tf.hub.download import WEIGHTS
from dvc_tf.moments import words
from dvc_tf.storage import digests
from dvc_tf.timeline import Timeline

logger = logging.getLogger("dvc_tf.search")

VERSION = 1
"""Raise it with any change to the tables, to `words.tokens` or to how a caption file is read."""
SCALE = 400
"""Rows are stored in bytes, as so many times their values."""
SETTLED_SECONDS = 3
"""A file that was written this lately may be written again with the same time stamp."""
_TABLES = """
PRAGMA page_size = 32768;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS videos (path BLOB, name TEXT, key TEXT, duration REAL, corrected INTEGER);
CREATE INDEX IF NOT EXISTS videos_by_path ON videos (path);
CREATE INDEX IF NOT EXISTS videos_by_key ON videos (key);
CREATE TABLE IF NOT EXISTS sentences (key TEXT PRIMARY KEY, counts BLOB, tokens BLOB, rows BLOB, said TEXT);
"""


class Sentence(NamedTuple):
    """A caption `describes` the picture. Speech does not, and subtitles may be either."""

    start: float
    end: float
    text: str
    describes: bool


class Track(NamedTuple):
    """What one file says about the video that it calls `name`. `key` finds its sentences."""

    name: str
    key: str
    duration: float | None
    corrected: bool


class Encoded(NamedTuple):
    """Of N sentences: `counts` [N] of their `tokens`, and `rows` [N, D] in int8."""

    counts: np.ndarray
    tokens: np.ndarray
    rows: np.ndarray


class _Watched(VideoFiles):
    """Notes that a file's times rest on a video's duration, as the end of a last chapter does."""

    asked = False

    def __getitem__(self, video: str) -> float:
        self.asked = True
        return super().__getitem__(video)


def _stamp(path: str) -> str | None:
    """The same for as long as the file is, or None if that cannot be told."""
    if storage.is_remote(path):
        return digests.of_files([path])
    with contextlib.suppress(OSError):
        facts = os.stat(path)
        if abs(time.time() - facts.st_mtime) > SETTLED_SECONDS and os.path.isfile(path):
            return repr((facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))
    return None


def _sentences(video: Timeline, describes: bool) -> list[Sentence]:
    found = (
        Sentence(min(event.start, event.end), max(event.start, event.end), one_line(event.sentence), kind)
        for events, kind in ((video.events, describes), (video.speech or (), False))
        for event in sorted(events, key=lambda event: event.start)
    )
    return list(dict.fromkeys(sentence for sentence in found if sentence.text))


def _read(file: LabelFile, in_folder: bool) -> dict[str, Timeline]:
    """A folder may hold notes, and the results of an earlier search."""
    if file.suffix == ".html":
        return dict(read_captions(file.path).videos)
    with values.in_file(file.path):
        if in_folder and not has_events(file):
            return {}
    return {name: source.labels for name, source in read_file(file).items()}


class Store:
    """Use it in a `with` block. `hints` are keywords of `read_annotations`."""

    def __init__(self, cache: str, videos: Mapping[str, str], **hints: Any) -> None:
        self._cache, self.hints = cache, {name: hint for name, hint in hints.items() if hint is not None}
        self._durations = _Watched(None)
        self._durations.data = dict(videos)
        self._file = cache

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if "_database" in vars(self):
            self._database.close()
        if isinstance(error, sqlite3.Error):
            raise DvcError(f"{self._file}: {error}; if it is damaged, delete it and search again") from error

    @functools.cached_property
    def encoder(self) -> minilm.SentenceEncoder:
        try:
            return minilm.SentenceEncoder(minilm.find())
        except DvcError as error:
            raise Unavailable(str(error)) from error

    @functools.cached_property
    def _database(self) -> sqlite3.Connection:
        model = download.PINS[minilm.MODEL]  # Nothing is downloaded for a folder that holds only notes.
        if download.own_folder(minilm.MODEL):
            model = sessions.cache_key(VERSION, [minilm.find() / WEIGHTS])
        self._file = os.path.join(self._cache, f"sentences-{VERSION}-{model[:16]}.sqlite")
        database = sqlite3.connect(self._file, timeout=120)
        database.executescript(_TABLES)
        return database

    def tracks(self, path: str, in_folder: bool) -> list[Track]:
        """Those of a caption file as it is now."""
        self._durations.asked = False
        file = open_labels(path, durations=self._durations, **self.hints)
        stamp, stored_as = _stamp(file.path), os.fsencode(storage.absolute(path))
        stamp = stamp and repr((stamp, in_folder, self.hints))
        if self._database.execute(
            "SELECT 1 FROM files WHERE path=? AND stamp=?", (stored_as, stamp)
        ).fetchone():
            found = self._database.execute(
                "SELECT name, key, duration, corrected FROM videos WHERE path=? ORDER BY rowid", (stored_as,)
            )
            return [Track(json.loads(name), *rest) for name, *rest in found]
        videos, tracks = _read(file, in_folder), []
        for name in progress.bar(f"Reading {os.path.basename(path)}", iterable=videos, unit="video", delay=2):
            video = videos[name]
            key = self._keep(_sentences(video, describes=file.suffix not in subtitles.SUFFIXES))
            tracks.append(Track(name, key, video.duration, Source(file, name, video).corrected))
        self._note(stored_as, None if self._durations.asked else stamp, tracks)
        return tracks

    def _keep(self, sentences: list[Sentence]) -> str:
        said = json.dumps(sentences)
        key = digests.short(said.encode())
        if not self._database.execute("SELECT 1 FROM sentences WHERE key=?", (key,)).fetchone():
            texts = [sentence.text for sentence in sentences]
            places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
            rows = self.encoder(list(places))[[places[text] for text in texts]]
            rows = np.rint(rows * SCALE).clip(-127, 127).astype(np.int8)
            tokens = [words.tokens(text) for text in texts]
            if tokens:
                tokens[-1].append(0)  # No phrase runs on into the next video.
            counts = np.array([len(own) for own in tokens], "<u4")
            joined = np.array([token for own in tokens for token in own], "<u4")
            with self._database:
                self._database.execute(
                    "INSERT OR IGNORE INTO sentences VALUES (?, ?, ?, ?, ?)",
                    (key, counts.tobytes(), joined.tobytes(), rows.tobytes(), said),
                )
        return key

    def _note(self, path: bytes, stamp: str | None, tracks: Sequence[Track]) -> None:
        """Replace what is stored of a file, and drop the sentences that no file has any more."""
        with self._database as database:
            old = database.execute("SELECT key FROM videos WHERE path=?", (path,)).fetchall()
            database.execute("DELETE FROM videos WHERE path=?", (path,))
            database.execute("DELETE FROM files WHERE path=?", (path,))
            if tracks or stamp:
                database.execute("INSERT INTO files VALUES (?, ?)", (path, stamp))
            new = [(path, json.dumps(name), *rest) for name, *rest in tracks]
            database.executemany("INSERT INTO videos VALUES (?, ?, ?, ?, ?)", new)
            database.executemany(
                "DELETE FROM sentences WHERE key=? AND NOT EXISTS "
                "(SELECT 1 FROM videos WHERE videos.key = sentences.key)",
                old,
            )

    def forget_removed(self, folder: str, present: Sequence[str]) -> None:
        """Drop the files that a folder no longer has."""
        below = os.fsencode(storage.join(storage.absolute(folder), ""))
        stored = self._database.execute(
            "SELECT path FROM files WHERE path>? AND path<?", (below, below + b"\xff")
        )
        for path in {path for (path,) in stored} - {os.fsencode(storage.absolute(path)) for path in present}:
            self._note(path, None, [])

    def _get(self, columns: str, key: str) -> tuple[Any, ...]:
        found = self._database.execute(f"SELECT {columns} FROM sentences WHERE key=?", (key,)).fetchone()
        if found is None:
            raise Unavailable("a caption file has changed during the search; search again")
        return found

    def encoded(self, keys: Sequence[str]) -> Iterator[Encoded]:
        for key in keys:
            counts, tokens, rows = self._get("counts, tokens, rows", key)
            rows = np.frombuffer(rows, np.int8).reshape(-1, self.encoder.width)
            yield Encoded(np.frombuffer(counts, "<u4"), np.frombuffer(tokens, "<u4"), rows)

    def sentences(self, key: str) -> list[Sentence]:
        return [Sentence(*sentence) for sentence in json.loads(self._get("said", key)[0])]
