"""Caption videos or feature files with a run, an export, a server, or no trained model at all."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Annotation, Clip, Event
from dvc_tf.video import decode
from dvc_tf.video.features import extract_features
from dvc_tf.workflows import caption_inputs, caption_outputs
from dvc_tf.workflows.caption_outputs import CaptionedVideo, CaptionResult
from dvc_tf.workflows.windows import Backend, caption_clips

if TYPE_CHECKING:
    from dvc_tf.pretrained.captioner import VideoCaptioner

logger = logging.getLogger("dvc_tf.caption")

SAME_SPAN_TIOU = 0.9

Source = Callable[[str, Annotation | None, float | None], tuple[list[Event], float]]
"""From a path, its given spans and its annotated duration to its events and its duration."""


def caption(
    inputs: storage.Paths,
    *,
    model: storage.Paths | None = None,
    server: str | None = None,
    name: str = "dvc",
    pretrained: PathLike | None = None,
    duration: float | None = None,
    events: PathLike | None = None,
    truth: PathLike | None = None,
    format: str | None = None,
    out: PathLike | None = None,
) -> CaptionResult:
    """Find and describe the events of each input.

    An input that fails is listed in the result's `failures`. If every input fails, DvcError is raised.

    Args:
        inputs: Videos, feature files, or folders of either.
        model: A run, several runs (an ensemble) or an export.
        server: The http://, https:// or grpc:// address of a served export.
        name: The model's name on that server.
        pretrained: Without `model` and `server`, the frame captioner's Hugging Face id or folder.
        duration: The seconds that each feature file covers. Videos tell their own.
        events: Annotations or proposals whose spans are captioned, in place of found ones.
        truth: Annotations to show on the page beside the captions.
        format: text, json, srt, vtt or html; by default what `out` ends in, else text.
        out: A file, or a folder that gets a file for each input. Without it nothing is written.
    """
    given, models = storage.as_paths(inputs), storage.as_paths(model)
    if sum((bool(models), server is not None, pretrained is not None)) > 1:
        raise DvcError("give only one of --model, --server and --pretrained")
    if duration is not None and not 0 < duration < math.inf:
        raise DvcError(f"the duration must be a positive number of seconds, not {duration}")
    format = format or caption_outputs.format_of(out) or "text"
    caption_outputs.check_format(format)
    files, failures = caption_inputs.find_inputs(given)
    if not files:
        raise DvcError("\n".join(failures.values()) or "no inputs were given")
    if duration is not None and not any(map(caption_inputs.is_feature_file, files.values())):
        logger.warning("--duration is for feature files; a video's own duration is used")
    spans = {} if events is None else caption_inputs.read_labels(events, list(files))
    true = {} if truth is None else caption_inputs.read_labels(truth, list(files))
    several = len(given) > 1 or list(files.values()) != given
    one_file, own_files = caption_outputs.targets(out, format, list(files), several)
    read = [*files.values(), *storage.as_paths(events), *storage.as_paths(truth)]
    caption_outputs.check_targets([one_file] if one_file else list(own_files.values()), read)

    if server is None:
        runtime.load_tensorflow()
    backend = _backend(models, server, name) if models or server is not None else None
    source = _trained(backend, duration) if backend else _untrained(pretrained)

    result = CaptionResult({}, failures, getattr(backend, "trained_on", ()))
    try:
        for stem, path in tqdm(files.items(), unit="video", leave=False, disable=len(files) < 2 or None):
            annotated = [known[stem].duration for known in (spans, true) if stem in known]
            try:
                if events is not None and stem not in spans:
                    raise DvcError(f"{path}: {events} has no events for {stem!r}")
                found, seconds = source(path, spans.get(stem), next(filter(None, annotated), None))
                video = CaptionedVideo(
                    _tidy(found, seconds, given=events is not None),
                    seconds,
                    None if caption_inputs.is_feature_file(path) else path,
                    true[stem].events if stem in true else (),
                )
                if own_files:
                    CaptionResult({stem: video}, {}, result.trained_on).write(own_files[stem], format)
                result.videos[stem] = video
            except _Unavailable:
                raise
            except DvcError as error:
                failures[path] = str(error) if str(error).startswith(path) else f"{path}: {error}"
    except BaseException:
        if one_file and result.videos and not storage.exists(one_file):
            result.write(one_file, format)
            logger.warning("%s holds the %d finished inputs", one_file, len(result.videos))
        raise
    if not result.videos:
        raise DvcError("\n".join(failures.values()))
    if one_file:
        result.write(one_file, format)
    return result


class _Unavailable(DvcError):
    """A fault of the model and not of an input, so that there is no use in going on."""


def _backend(models: list[str], server: str | None, name: str) -> Backend:
    if server is not None:
        from dvc_tf.serving.client import connect

        return connect(server, name)
    others = [folder for folder in models if not storage.exists(storage.join(folder, "run.json"))]
    if not others:
        from dvc_tf.inference.backend import RunModel

        return RunModel(models)
    if not any(file.endswith("saved_model.pb") for file in storage.list_files(others[0])):
        raise DvcError(
            f"{others[0]}: neither a run of `dvc-tf train` (run.json) nor a model of `dvc-tf export` "
            "(<number>/saved_model.pb). A Hugging Face model goes after --pretrained"
        )
    if len(models) > 1:
        raise DvcError(f"{others[0]}: an ensemble is made of runs; give the runs, or export them together")
    from dvc_tf.serving.local import ExportedModel

    return ExportedModel(models[0])


def _trained(backend: Backend, duration: float | None) -> Source:
    origin = backend.description["feature_origin"]

    def source(path: str, given: Annotation | None, annotated: float | None) -> tuple[list[Event], float]:
        if caption_inputs.is_feature_file(path):
            features, seconds = caption_inputs.read_features(path, origin, duration, annotated)
        else:
            features, seconds = extract_features(path, origin)
        spans = None if given is None else caption_inputs.spans_within(given.events, seconds, path)
        [found] = caption_clips(
            backend, [Clip(features, seconds, None if spans is None else spans.astype(np.float32))]
        )
        if spans is not None:  # As the user wrote them, not rounded to float32.
            found = [
                dataclasses.replace(e, start=s, end=t)
                for e, (s, t) in zip(found, spans.tolist(), strict=True)
            ]
        return found, seconds

    return source


def _untrained(pretrained: PathLike | None) -> Source:
    @functools.cache
    def captioner() -> "VideoCaptioner":
        from dvc_tf.pretrained.checkpoint import load_captioner

        try:
            return load_captioner(pretrained)
        except DvcError as error:
            raise _Unavailable(str(error)) from error

    def source(path: str, given: Annotation | None, annotated: float | None) -> tuple[list[Event], float]:
        if caption_inputs.is_feature_file(path):
            raise DvcError(f"{path}: a feature file needs a trained model; give --model or --server")
        seconds = decode.probe(path).duration  # First, so that a bad file starts no download.
        spans = None if given is None else caption_inputs.spans_within(given.events, seconds, path)
        return captioner().caption(path, seconds, spans), seconds

    return source


def _tidy(events: Sequence[Event], duration: float, given: bool) -> tuple[Event, ...]:
    """Found events inside the video and in time order, with no sentence twice for one span.

    Numbers get float32's shortest form, so that a run, its export and a server write the same file.
    """
    if given:
        return tuple(events)
    kept: dict[str, list[Event]] = {}
    for event in sorted(events, key=lambda event: -event.score):
        start, end, score = (float(str(np.float32(x))) for x in (event.start, event.end, event.score))
        start, end = max(start, 0.0), duration if end >= np.float32(duration) else end
        twins = kept.setdefault(event.sentence, [])
        if start < end and not any(
            min(end, e.end) - max(start, e.start) >= SAME_SPAN_TIOU * (max(end, e.end) - min(start, e.start))
            for e in twins
        ):
            twins.append(dataclasses.replace(event, start=start, end=end, score=score))
    found = sorted((e for twins in kept.values() for e in twins), key=lambda e: (e.start, e.end))
    if not found:
        raise DvcError("the model gave no event inside the video")
    return tuple(found)
