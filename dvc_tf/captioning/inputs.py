"""What `caption` reads: videos, feature files, and the spans that annotation files give for them."""

import logging
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.caption_files import VideoFiles
from dvc_tf.formats.features import arrays, tables
from dvc_tf.formats.features.folder import META
from dvc_tf.formats.features.source import read_feature_file
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.proposals import read_proposals
from dvc_tf.media import sources
from dvc_tf.records.origin import ORIGIN, Origin
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event, Timeline

logger = logging.getLogger("dvc_tf.caption")

FEATURE_EXTENSIONS = (".npy", ".npz", *arrays.HDF5)
# Not looked for in folders. Named outright, they go to the feature reader, which reads or explains them.
_OTHER_FEATURE_EXTENSIONS = (*tables.SUFFIXES, ".safetensors", *arrays.PICKLES)
_END_SLACK = 0.05


class Input(NamedTuple):
    """A file to caption.

    Attributes:
        given: The spans to describe, in place of found ones.
        duration: What the user says that a feature file covers. It overrules the file's own meta data.
        stated: What labels say that it covers, for want of both.
        truth: Labels for the page.
        speech: The spoken words, if anyone has listened.
    """

    name: str
    path: str
    given: tuple[Event, ...] | None = None
    duration: float | None = None
    stated: float | None = None
    truth: tuple[Event, ...] = ()
    speech: tuple[Event, ...] | None = None

    def spans(self, duration: float) -> np.ndarray | None:
        return None if self.given is None else spans_within(self.given, duration, self.path)


def is_feature_file(path: str) -> bool:
    return path.lower().endswith(FEATURE_EXTENSIONS + _OTHER_FEATURE_EXTENSIONS)


def _as_text(name: str) -> str:
    """A name that is not UTF-8 is read as Western European, since every format needs text."""
    data = name.encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "backslashreplace")


def find_inputs(inputs: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each file by its name, and the reason for each input that gives no file."""
    paths: list[str] = []
    failures: dict[str, str] = {}
    for given in inputs:
        try:
            paths += _files(given)
        except DvcError as error:
            failures[given] = str(error)
    files: dict[str, str] = {}
    for stem, path in sources.name_files(paths).items():
        name = _as_text(stem)
        if files.setdefault(name, path) != path:
            raise DvcError(f"{files[name]} and {path} would both be called {name}; rename one of them")
    return files, failures


def output_stems(files: Mapping[str, str]) -> list[str]:
    """Each input's name as its file spells it, so that a player finds the subtitles beside the video."""
    return list(sources.name_files(files.values()))


def _files(given: str) -> list[str]:
    """A file itself, or a folder's videos, or else its feature files."""
    if (names := sources.folder_files(given)) is None:
        return [given]
    if "run.json" in names:
        raise DvcError(f"{given}: this is a run, not an input; put --model before each run")
    names = [name for name in names if not name.endswith(("_fps.npy", "_timestamps_ms.npy"))]
    found = sources.videos_among(names) or [n for n in names if n.lower().endswith(FEATURE_EXTENSIONS)]
    if not found:
        raise DvcError(f"{given}: the folder holds no videos and no feature files")
    sources.mention_left_out(given, (name for name in {*names} - {*found} if not name.endswith(".json")))
    return [storage.join(given, name) for name in found]


def read_features(
    path: str, origin: Origin | None, duration: float | None, annotated: float | None
) -> tuple[np.ndarray, float]:
    """A feature file's rows and duration: the one given, else `extract`'s, else the annotations'."""
    features = read_feature_file(path)
    stored = _beside(storage.join(os.path.dirname(path), ORIGIN))
    if origin and stored and not origin.fits(made := Origin.of(stored)):
        raise DvcError(
            f"{path}: these features come from {made}, but the model was trained on "
            f"{origin}; give it the video, or extract that in the model's way"
        )
    if duration is None:
        duration = _beside(os.path.splitext(path)[0] + META).get("duration", annotated)
    if not isinstance(duration, numbers.Real):
        raise DvcError(f"{path}: a feature file does not say how long its video is; give --duration SECONDS")
    return features, float(duration)


def _beside(path: str) -> dict[str, Any]:
    content = storage.read_json(path) if storage.exists(path) else {}
    return content if isinstance(content, dict) else {}


def with_labels(
    files: Mapping[str, str],
    failures: dict[str, str],
    events: PathLike | None,
    truth: PathLike | None,
    columns: Mapping[str, str] | None,
    fps: float | None,
) -> list[Input]:
    """The inputs with what the two files say of them. One that `events` does not know joins `failures`."""
    videos = VideoFiles.named({name: path for name, path in files.items() if not is_feature_file(path)})
    hints = {"columns": columns, "fps": fps, "durations": videos}
    spans = {} if events is None else _read_labels(events, list(files), **hints)
    true = {} if truth is None else _read_labels(truth, list(files), **hints)
    items = []
    for name, path in files.items():
        if events is not None and name not in spans:
            failures[path] = f"{path}: {events} has no events for {name!r}"
            continue
        given, labels = spans.get(name, Timeline()), true.get(name, Timeline())
        own = None if events is None else given.events
        items.append(Input(name, path, own, stated=given.duration or labels.duration, truth=labels.events))
    return items


def _read_labels(path: PathLike, names: Sequence[str], **hints: Any) -> dict[str, Timeline]:
    """What a file of annotations or proposals says of those `names` that it knows."""
    try:
        labels = read_annotations(path, **hints)
    except DvcError as error:
        try:
            labels = {
                video: Timeline(tuple(events)) for video, events in read_proposals(path, **hints).items()
            }
        except DvcError:
            raise error from None
    if len(names) == len(labels) == 1 and os.fspath(path).lower().endswith((".srt", ".vtt")):
        return dict(zip(names, labels.values(), strict=True))
    matched = match_ids(names, list(labels))
    if not matched:
        example = f"; it has ids such as {next(iter(labels))!r}" if labels else ""
        raise DvcError(f"{path}: it says nothing of {names[0]!r}{example}")
    return {name: labels[video] for name, video in matched.items()}


def spans_within(events: Sequence[Event], duration: float, path: str) -> np.ndarray:
    """[E, 2]: the distinct spans, cut to the video. Each one that is cut or left out is reported."""
    spans = []
    for event in events:
        start, end = max(event.start, 0.0), min(event.end, duration)
        span = f"{path}: the span from {event.start:g} to {event.end:g} s"
        if not np.float32(start) < np.float32(end):
            logger.warning("%s holds nothing of the video's %g s, and is left out", span, duration)
            continue
        if event.start < 0 or event.end > duration + _END_SLACK:
            logger.warning("%s is cut to the video's %g s", span, duration)
        spans.append((start, end))
    if not spans:
        raise DvcError(f"{path}: none of the given spans is inside this video")
    return np.array(list(dict.fromkeys(spans)), np.float64)
