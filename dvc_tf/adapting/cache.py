"""The frozen networks' work on labelled videos, as TFRecords that are named by what they depend on.

Shapes: P tokens of a prompt, L tokens of a sentence, C channels, K alternatives.
"""

import hashlib
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from dvc_tf import storage
from dvc_tf.captioning.pretrained.adapted import Prompt
from dvc_tf.captioning.pretrained.pace import Footage, Piece
from dvc_tf.errors import DvcError
from dvc_tf.records import example, framing

VERSION = 1
"""Raise it with any change to the prompts, the choice of frames or these records."""
_KINDS = {"names": "bytes", "arrays": "bytes"}


class Seen(NamedTuple):
    """An event's prompt. `past` [2 x adapted layers, key heads, P - 1, head size] has its keys and values."""

    tokens: np.ndarray
    pictures: np.ndarray
    row: np.ndarray
    past: np.ndarray

    def prompt(self) -> Prompt:
        return Prompt(self.tokens.tolist(), list(self.pictures))


class Said(NamedTuple):
    """A label's `targets` [L], and the `states` [L, C] before each, as they enter the adapted layers.

    Without an adapter, the targets get `log_probs` [L], and the `likeliest` [L, K] tokens get `theirs`.
    """

    sentence: np.ndarray
    targets: np.ndarray
    states: np.ndarray
    log_probs: np.ndarray
    likeliest: np.ndarray
    theirs: np.ndarray


class Lesson(NamedTuple):
    """A labelled event. It has no `stem` for its files if no describer is asked, as where nothing moves.

    In a video that is held out, `before` is the no-training mode's sentence, and `nobody` is the detector's.
    """

    stem: str | None
    footage: Footage
    before: str
    nobody: bool
    known: str = ""
    """Before a running camera, the sentence that the adapter rewords."""


class Study(NamedTuple):
    """A video's lessons in the labels' order, and the no-training mode's events as (start, end, idle)."""

    lessons: list[Lesson]
    found: list[tuple[float, float, bool]]
    pieces: list[tuple[Footage, Piece]]


class Example(NamedTuple):
    stem: str
    sentences: tuple[str, ...]


def name_of(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def seen_file(folder: str, stem: str) -> str:
    return storage.join(folder, f"{stem}.seen.tfrecord")


def write_seen(folder: str, stem: str, seen: Seen) -> None:
    _write(seen_file(folder, stem), [seen._asdict()])


def read_seen(folder: str, stem: str) -> Seen:
    [record] = _read(seen_file(folder, stem))
    return Seen(**record)


def add_said(folder: str, stem: str, said: Iterable[Said]) -> None:
    with storage.taking_turns(path := storage.join(folder, f"{stem}.said.tfrecord")):
        _write(path, [one._asdict() for one in (*read_said(folder, stem).values(), *said)])


def read_said(folder: str, stem: str) -> dict[str, Said]:
    """Every sentence that the event has had so far."""
    path = storage.join(folder, f"{stem}.said.tfrecord")
    records = _read(path) if storage.exists(path) else []
    return {record["sentence"].item(): Said(**record) for record in records}


def write_study(path: str, study: Study) -> None:
    head = {"lessons": json.dumps(study.lessons), "found": json.dumps(study.found)}
    pieces = [
        piece._asdict() | {"footage": footage, "rows": piece.rows.astype(np.float16)}
        for footage, piece in study.pieces
    ]
    _write(path, [head, *pieces])


def read_study(path: str) -> Study:
    head, *records = _read(path)
    pieces = []
    for record in records:
        rows = record.pop("rows").astype(np.float64)
        plain = {name: value.tolist() for name, value in record.items()}
        pieces.append((plain.pop("footage"), Piece(rows, **plain)))
    lessons = [Lesson(*lesson) for lesson in json.loads(head["lessons"].item())]
    return Study(lessons, [tuple(event) for event in json.loads(head["found"].item())], pieces)


def _npy(value: Any) -> bytes:
    stream = io.BytesIO()
    np.save(stream, value, allow_pickle=False)
    return stream.getvalue()


def _write(path: str, records: Sequence[Mapping[str, Any]]) -> None:
    with storage.open_write(path) as stream:
        for record in records:
            values = {"names": [name.encode() for name in record], "arrays": [*map(_npy, record.values())]}
            data = example.serialize(_KINDS, values)
            stream.writelines([framing.header(len(data)), data, framing.footer(google_crc32c.value(data))])


def _read(path: str) -> list[dict[str, np.ndarray]]:
    stream = io.BytesIO(storage.read_bytes(path))
    try:
        parsed = [example.parse(_KINDS, data) for data in framing.records(stream)]
    except ValueError as error:
        raise DvcError(f"{path}: {error}; delete this file, and run the command again") from error
    return [
        {name.decode(): np.load(io.BytesIO(data)) for name, data in zip(*record.values(), strict=True)}
        for record in parsed
    ]
