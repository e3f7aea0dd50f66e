"""What `caption` returns, and where caption files go."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.labels.activitynet import MODEL_LABELLED
from dvc_tf.formats.outputs import FORMATS, check_format, format_of, render
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Timeline

__all__ = ["CaptionResult", "check_format", "format_of", "targets"]


@dataclass(frozen=True)
class CaptionResult:
    """`videos` by file stem, and in `failures` the reason for each input that could not be captioned.

    `trained_on` holds the validation videos that the runs were trained on, for `evaluate` to refuse.
    `notes` holds more entries for the JSON's `dvc_tf` key.
    """

    videos: dict[str, Timeline]
    failures: dict[str, str] = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    notes: dict[str, Any] = field(default_factory=dict)

    def render(self, format: str = "text", place: PathLike | None = None) -> str:
        """The captions in one of the formats of `caption`. Some hold only one video.

        `place` is the file that they are for, from which a page links its video.
        """
        notes = {"labels": MODEL_LABELLED, **self.notes}
        if trained_on := sorted(match_ids(self.videos, self.trained_on)):
            notes["trained_on"] = trained_on
        videos = {
            name: replace(
                video, events=tuple(replace(e, labelled_by=e.labelled_by or "model") for e in video.events)
            )
            for name, video in self.videos.items()
        }
        file = None if place is None else os.fspath(place)
        return render(Captions(videos, notes, several=bool(self.failures), place=file), format)

    def write(self, path: PathLike, format: str) -> None:
        write_output(path, self.render(format, path))


def write_output(path: PathLike, content: str, by_person: bool = False) -> None:
    """Every caption file is written here."""
    storage.write_bytes(followed(path), content.encode(errors="backslashreplace"), by_person=by_person)


def followed(path: PathLike) -> PathLike:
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
