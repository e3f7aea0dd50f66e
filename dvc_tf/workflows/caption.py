"""Caption videos or feature files with a run, an export, a server, or no trained model at all."""

import logging
import math
import os
from collections.abc import Callable, Mapping

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError
from dvc_tf.pretrained.describer import Unavailable, Wishes
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event
from dvc_tf.workflows import caption_inputs, caption_outputs
from dvc_tf.workflows.caption_inputs import Input
from dvc_tf.workflows.caption_outputs import CaptionedVideo, CaptionResult
from dvc_tf.workflows.caption_trained import Trained, open_backend
from dvc_tf.workflows.caption_untrained import Untrained

logger = logging.getLogger("dvc_tf.caption")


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
    endpoint: str | None = None,
    endpoint_model: str | None = None,
    context: str | None = None,
    prompt: str | None = None,
    language: str | None = None,
    detail: str = "normal",
    skip_idle: bool = False,
    on_event: Callable[[str, Event, float], None] | None = None,
    allow_code: bool = False,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
) -> CaptionResult:
    """Find and describe the events of each input.

    An input that fails is listed in the result's `failures`. If every input fails, DvcError is raised.

    Args:
        inputs: Videos, feature files, or folders of either.
        model: A run, several runs (an ensemble) or an export.
        server: The http://, https:// or grpc:// address of a served export.
        name: The model's name on that server.
        pretrained: Without `model` and `server`, a SmolVLM's Hugging Face id or folder.
        duration: The seconds that each feature file covers. Videos tell their own.
        events: Annotations or proposals whose spans are captioned, in place of found ones.
        truth: Annotations to show on the page beside the captions.
        format: One of those that `dvc-tf caption --help` lists; by default what `out` ends in, else text.
        out: A file, or a folder that gets a file for each input. Without it nothing is written.
        endpoint: The base of an OpenAI-compatible API that describes the frames, in place of SmolVLM.
        endpoint_model: The vision model's name there.
        context: With no trained model: what the footage is, and its words.
        prompt: With no trained model: the question to ask of each event.
        language: With `endpoint`: the language to write in.
        detail: With no trained model: coarse, normal or fine events.
        skip_idle: With no trained model: leave out the events in which nothing moves.
        on_event: With no trained model: called with the video's name, each event as it is found, and the
            video's duration.
        allow_code: Let a run import the outside code that its recipe names.
        columns: The names of the columns of `events` and `truth`, as in `preprocess`.
        fps: Their frame rate, if their times are frames.
    """
    given, models = storage.as_paths(inputs), storage.as_paths(model)
    if sum((bool(models), server is not None, pretrained is not None, endpoint is not None)) > 1:
        raise DvcError("give only one of --model, --server, --pretrained and --endpoint")
    is_trained, wishes = bool(models) or server is not None, Wishes(context, prompt, language)
    if is_trained and (wishes != Wishes() or detail != "normal" or skip_idle or endpoint_model):
        raise DvcError(
            "--context, --prompt, --language, --detail, --skip-idle and --endpoint-model are for captioning "
            "with no trained model; leave out them, or --model and --server"
        )
    if events is not None and (detail != "normal" or skip_idle):
        raise DvcError("--detail and --skip-idle choose the events, which --events has given")
    if duration is not None and not 0 < duration < math.inf:
        raise DvcError(f"the duration must be a positive number of seconds, not {duration}")
    format = format or caption_outputs.format_of(out) or "text"
    caption_outputs.check_format(format)
    files, failures = caption_inputs.find_inputs(given)
    if not files:
        raise DvcError("\n".join(failures.values()) or "no inputs were given")
    if duration is not None and not any(map(caption_inputs.is_feature_file, files.values())):
        logger.warning("--duration is for feature files; a video's own duration is used")
    spans = {} if events is None else caption_inputs.read_labels(events, list(files), columns, fps)
    true = {} if truth is None else caption_inputs.read_labels(truth, list(files), columns, fps)
    several = len(given) > 1 or list(files.values()) != given
    one_file, own_files = caption_outputs.targets(out, format, list(files), several)
    read = [*files.values(), *storage.as_paths(events), *storage.as_paths(truth)]
    caption_outputs.check_targets([one_file] if one_file else list(own_files.values()), read)

    items = []
    for stem, path in files.items():
        if events is not None and stem not in spans:
            failures[path] = f"{path}: {events} has no events for {stem!r}"
            continue
        annotated = (known[stem].duration for known in (spans, true) if stem in known)
        items.append(Input(stem, path, spans.get(stem), next(filter(None, annotated), None)))

    source: Trained | Untrained
    if is_trained:
        source = Trained(open_backend(models, server, name, allow_code), duration)
    else:
        folder = None if pretrained is None else os.fspath(pretrained)
        source = Untrained(folder, endpoint, endpoint_model, wishes, detail, skip_idle, on_event)
        source.announce(items)

    result = CaptionResult({}, failures, source.trained_on)
    try:
        for item in progress.bar("Videos", len(items), items, unit="video", disable=len(items) < 2):
            stem, path = item.name, item.path
            try:
                found, seconds = source(item)
                video = CaptionedVideo(
                    tuple(found),
                    seconds,
                    None if caption_inputs.is_feature_file(path) else path,
                    true[stem].events if stem in true else (),
                )
                if own_files:
                    CaptionResult({stem: video}, {}, result.trained_on).write(own_files[stem], format)
                result.videos[stem] = video
            except Unavailable:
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
