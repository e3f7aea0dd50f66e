"""What `caption` reads: videos, feature files, and the spans that annotation files give for them."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers import arrays, feature_tables
from dvc_tf.readers.annotations import read_annotations
from dvc_tf.readers.features import read_feature_file
from dvc_tf.readers.ids import match_ids
from dvc_tf.readers.proposals import read_proposals
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Annotation, Event
from dvc_tf.video.container import VIDEO_EXTENSIONS
from dvc_tf.video.features import same_features
from dvc_tf.video.folder import META, ORIGIN

logger = logging.getLogger("dvc_tf.caption")

FEATURE_EXTENSIONS = (".npy", ".npz", *arrays.HDF5)
# Not looked for in folders. Named outright, they go to the feature reader, which reads or explains them.
_OTHER_FEATURE_EXTENSIONS = (*feature_tables.SUFFIXES, ".safetensors", *arrays.PICKLES)
_END_SLACK = 0.05


class Input(NamedTuple):
    """A file to caption, with the spans `given` for it, and the `duration` and `truth` that labels state."""

    name: str
    path: str
    given: Annotation | None = None
    duration: float | None = None
    truth: tuple[Event, ...] = ()
    speech: Sequence[Event] = ()

    def spans(self, duration: float) -> np.ndarray | None:
        return None if self.given is None else spans_within(self.given.events, duration, self.path)


def is_feature_file(path: str) -> bool:
    return path.lower().endswith(FEATURE_EXTENSIONS + _OTHER_FEATURE_EXTENSIONS)


def stem_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _name_of(path: str) -> str:
    """A stem that is not UTF-8 is read as Western European, since every format needs text."""
    stem = stem_of(path).encode(errors="surrogateescape")
    try:
        return stem.decode()
    except UnicodeDecodeError:
        return stem.decode("cp1252", "backslashreplace")


def find_inputs(inputs: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each file by its stem, and the reason for each input that gives no file."""
    files: dict[str, str] = {}
    failures: dict[str, str] = {}
    for given in inputs:
        try:
            paths = _files(given)
        except DvcError as error:
            failures[given], paths = str(error), []
        for path in paths:
            stem = _name_of(path)
            first = files.setdefault(stem, path)
            if os.path.realpath(first) != os.path.realpath(path):
                raise DvcError(f"{first} and {path} would both be called {stem}; rename one of them")
    return files, failures


def _files(given: str) -> list[str]:
    """A file itself, or a folder's videos, or else its feature files."""
    names = storage.list_files(given)
    if not names and not os.path.isdir(given):
        if not storage.exists(given):
            raise DvcError(f"{given}: no such file or folder")
        return [given]
    if "run.json" in names:
        raise DvcError(f"{given}: this is a run, not an input; put --model before each run")
    visible = [name for name in names if not any(part.startswith(".") for part in name.split("/"))]
    visible = [name for name in visible if not name.endswith(("_fps.npy", "_timestamps_ms.npy"))]
    for extensions in (VIDEO_EXTENSIONS, FEATURE_EXTENSIONS):
        if found := [name for name in visible if name.lower().endswith(extensions)]:
            if others := sorted(name for name in {*visible} - {*found} if not name.endswith(".json")):
                more = f" and {len(others) - 3} more" if len(others) > 3 else ""
                logger.info("%s: left out: %s%s", given, ", ".join(others[:3]), more)
            return [storage.join(given, name) for name in found]
    raise DvcError(f"{given}: the folder holds no videos and no feature files")


def read_features(
    path: str, origin: Mapping[str, Any] | None, duration: float | None, annotated: float | None
) -> tuple[np.ndarray, float]:
    """A feature file's rows and duration: the one given, else `extract`'s, else the annotations'."""
    features = read_feature_file(path)
    made = _beside(storage.join(os.path.dirname(path), ORIGIN))
    if origin and made and not same_features(origin, made):
        theirs, ours = (f"{o.get('encoder')} at {o.get('fps')} fps" for o in (made, origin))
        cause = f"these features come from {theirs}, but the model was trained on"
        if made.get("fingerprint", made.get("encoder")) != origin.get("fingerprint", origin.get("encoder")):
            raise DvcError(f"{path}: {cause} {'other weights of that name' if ours == theirs else ours}")
        logger.warning("%s: %s %s", path, cause, ours)
    if duration is None:
        duration = _beside(os.path.splitext(path)[0] + META).get("duration", annotated)
    if not isinstance(duration, int | float):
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
    spans = {} if events is None else _read_labels(events, list(files), columns, fps)
    true = {} if truth is None else _read_labels(truth, list(files), columns, fps)
    items = []
    for name, path in files.items():
        if events is not None and name not in spans:
            failures[path] = f"{path}: {events} has no events for {name!r}"
            continue
        duration = next(
            filter(None, (known[name].duration for known in (spans, true) if name in known)), None
        )
        items.append(Input(name, path, spans.get(name), duration, true[name].events if name in true else ()))
    return items


def _read_labels(
    path: PathLike, names: Sequence[str], columns: Mapping[str, str] | None, fps: float | None
) -> dict[str, Annotation]:
    """What a file of annotations or proposals says of those `names` that it knows."""
    try:
        labels = read_annotations(path, columns=columns, fps=fps)
    except DvcError as error:
        try:
            labels = {
                video: Annotation(None, tuple(events))
                for video, events in read_proposals(path, columns=columns, fps=fps).items()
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
        raise DvcError(f"{path}: the events file has no span inside this video")
    return np.array(list(dict.fromkeys(spans)), np.float64)
