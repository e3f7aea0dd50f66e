"""What `caption` returns, and where caption files go."""

import itertools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers.ids import match_ids
from dvc_tf.storage import PathLike
from dvc_tf.writers.captions import CaptionedVideo, Captions
from dvc_tf.writers.formats import FORMATS, check_format, format_of, render
from dvc_tf.writers.submission import MODEL_LABELLED

__all__ = ["CaptionResult", "CaptionedVideo", "check_format", "check_targets", "format_of", "targets"]

logger = logging.getLogger("dvc_tf.caption")


@dataclass(frozen=True)
class CaptionResult:
    """`videos` by file stem, and in `failures` the reason for each input that could not be captioned.

    `trained_on` holds the validation videos that the runs were trained on, for `evaluate` to refuse.
    `notes` holds more entries for the JSON's `dvc_tf` key.
    """

    videos: dict[str, CaptionedVideo]
    failures: dict[str, str] = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    notes: dict[str, Any] = field(default_factory=dict)

    def render(self, format: str = "text") -> str:
        """The captions in one of the formats of `caption`. Some hold only one video."""
        notes = {"labels": MODEL_LABELLED, **self.notes}
        if trained_on := sorted(match_ids(self.videos, self.trained_on)):
            notes["trained_on"] = trained_on
        videos = {
            name: replace(
                video, events=tuple(replace(e, labelled_by=e.labelled_by or "model") for e in video.events)
            )
            for name, video in self.videos.items()
        }
        return render(Captions(videos, notes, several=bool(self.failures)), format)

    def write(self, path: PathLike, format: str) -> None:
        write_output(path, self.render(format))


def write_output(path: PathLike, content: str, keep: bool = False) -> None:
    """Every caption file is written here. With `keep`, a different file in the way gets a backup."""
    data = content.encode(errors="backslashreplace")
    if keep and storage.exists(path) and storage.read_bytes(path) != data:
        back_up(path, ".bak")
    storage.write_bytes(_followed(path), data)


def back_up(path: PathLike, suffix: str) -> str:
    """Copy a file to a free name, unless a backup already holds the same, and return that name."""
    data = storage.read_bytes(path)
    names = (f"{os.fspath(path)}{suffix}{number if number > 1 else ''}" for number in itertools.count(1))
    backup = next(name for name in names if not storage.exists(name) or storage.read_bytes(name) == data)
    storage.write_bytes(backup, data)
    logger.warning("%s: what it held is kept as %s", path, backup)
    return backup


def _followed(path: PathLike) -> PathLike:
    """A link is written through, not replaced."""
    return os.path.realpath(path) if os.path.islink(path) else path


def targets(
    out: PathLike | None, format: str, stems: Sequence[str], several: bool
) -> tuple[str | None, dict[str, str]]:
    """The one file to write, or else each input's own. `several` tells of a folder or a list of inputs."""
    if out is None:
        return None, {}
    out = os.fspath(out)
    if os.path.isdir(out) or out.endswith(("/", os.sep)) or (several and format_of(out) is None):
        return None, {stem: storage.join(out, stem + FORMATS[format].extension) for stem in stems}
    if len(stems) > 1 and FORMATS[format].one_video:
        raise DvcError(f"{out}: {format} holds one video; for several, give --out a folder")
    return out, {}


def check_outside(paths: Sequence[str], source: str) -> None:
    """A file among the labels of a folder would be read with them the next time."""
    inside = os.path.join(os.path.realpath(source), "")
    for path in paths:
        if os.path.realpath(path).startswith(inside):
            raise DvcError(f"{path}: this is inside the input {source}; give --out another place")


def check_targets(paths: Sequence[str], read: Sequence[str]) -> None:
    """Fail before the slow work if a result cannot be written, or would replace what is being read."""
    kept = {os.path.realpath(name) for path in read for name in (path, path.rpartition("#")[0] or path)}
    for path in paths:
        real = os.path.realpath(path)
        if path in read or (os.path.exists(real) and kept & {real, os.path.dirname(real)}):
            raise DvcError(f"{path}: this is also an input; give --out another name")
        if os.path.exists(real) and not os.path.isfile(real):
            raise DvcError(f"{path}: cannot write it: it is not an ordinary file")
    for path in paths[:1]:
        trial = storage.temporary_name(_followed(path))
        try:
            storage.write_bytes(trial, b"")
        except DvcError as error:
            raise DvcError(str(error).replace(trial, path)) from error
        storage.remove(trial)
