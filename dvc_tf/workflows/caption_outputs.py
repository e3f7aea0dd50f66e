"""What `caption` returns and writes."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers.ids import match_ids
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event
from dvc_tf.writers.page import page
from dvc_tf.writers.submission import submission
from dvc_tf.writers.subtitles import srt, vtt
from dvc_tf.writers.text import text

FORMAT_VERSION = 1
EXTENSIONS = {"text": ".txt", "json": ".json", "srt": ".srt", "vtt": ".vtt", "html": ".html"}
ONE_VIDEO_FORMATS = ("srt", "vtt", "html")


@dataclass(frozen=True)
class CaptionedVideo:
    """`video_path` is None for a feature file."""

    events: tuple[Event, ...]
    duration: float
    video_path: str | None = None
    truth: tuple[Event, ...] = ()


@dataclass(frozen=True)
class CaptionResult:
    """`videos` by file stem, and in `failures` the reason for each input that could not be captioned.

    `trained_on` holds the validation videos that the runs were trained on, for `evaluate` to refuse.
    """

    videos: dict[str, CaptionedVideo]
    failures: dict[str, str] = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()

    def render(self, format: str = "text") -> str:
        """The captions as text, json, srt, vtt or html. The last three hold one video."""
        check_format(format)
        if format == "json":
            durations = {name: video.duration for name, video in self.videos.items()}
            facts: dict[str, Any] = {
                "format_version": FORMAT_VERSION,
                "labels": "model-labelled",
                "durations": durations,
            }
            if trained_on := sorted(match_ids(self.videos, self.trained_on)):
                facts["trained_on"] = trained_on
            results = {name: video.events for name, video in self.videos.items()}
            return json.dumps(submission(results, dvc_tf=facts), ensure_ascii=False, indent=1) + "\n"
        if format == "text" and len(self.videos) + len(self.failures) > 1:
            return "\n".join(f"{name}\n{text(video.events)}" for name, video in self.videos.items())
        if len(self.videos) != 1:
            raise DvcError(f"{format} holds one video, and there are {len(self.videos)}")
        [(name, video)] = self.videos.items()
        if format == "html":
            return page(name, video.events, video.duration, video.video_path, video.truth)
        return {"text": text, "srt": srt, "vtt": vtt}[format](video.events)

    def write(self, path: PathLike, format: str) -> None:
        storage.write_bytes(_followed(path), self.render(format).encode(errors="backslashreplace"))


def _followed(path: PathLike) -> PathLike:
    """A link is written through, not replaced."""
    return os.path.realpath(path) if os.path.islink(path) else path


def check_format(format: str) -> None:
    if format not in EXTENSIONS:
        raise DvcError(f"{format}: no such format; give one of {', '.join(EXTENSIONS)}")


def format_of(out: PathLike | None) -> str | None:
    extension = os.path.splitext(out or "")[1].lower()
    return next((format for format, known in EXTENSIONS.items() if known == extension), None)


def targets(
    out: PathLike | None, format: str, stems: Sequence[str], several: bool
) -> tuple[str | None, dict[str, str]]:
    """The one file to write, or else each input's own. `several` tells of a folder or a list of inputs."""
    if out is None:
        return None, {}
    out = os.fspath(out)
    if os.path.isdir(out) or out.endswith(("/", os.sep)) or (several and format_of(out) is None):
        return None, {stem: storage.join(out, stem + EXTENSIONS[format]) for stem in stems}
    if len(stems) > 1 and format in ONE_VIDEO_FORMATS:
        raise DvcError(f"{out}: {format} holds one video; for several, give --out a folder")
    return out, {}


def check_targets(paths: Sequence[str], read: Sequence[str]) -> None:
    """Fail before the slow work if a result cannot be written, or would replace what is being read."""
    kept = {os.path.realpath(path) for path in read}
    for path in paths:
        real = os.path.realpath(path)
        if os.path.exists(real) and kept & {real, os.path.dirname(real)}:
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
