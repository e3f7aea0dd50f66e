"""Caption videos or feature files with a run, an export, a server, or no trained model at all."""

import functools
import logging
import os
from collections.abc import Callable, Mapping, Sequence

from dvc_tf import storage
from dvc_tf.captioning import inputs as caption_inputs
from dvc_tf.captioning import outputs, windows
from dvc_tf.captioning.batch import Batch, Source, fatal
from dvc_tf.captioning.outputs import CaptionResult
from dvc_tf.captioning.pretrained.describer import Wishes
from dvc_tf.captioning.resume import JOURNALS, Output
from dvc_tf.captioning.speech.listener import Listener
from dvc_tf.captioning.trained import Trained, open_backend
from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Event

logger = logging.getLogger("dvc_tf.caption")


def _trained(
    models: list[str], server: str | None, name: str, allow_code: bool, duration: float | None
) -> Trained:
    backend = open_backend(models, server, name, allow_code)
    return Trained(backend, models, server and f"{server} {name}", duration)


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
    speech: bool = False,
    summary: bool = False,
    resume: bool = False,
    on_event: Callable[[str, Event, float], None] | None = None,
    allow_code: bool = False,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
    beam_args: Sequence[str] = (),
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
        speech: Also write down the spoken words. With no trained model they help to describe the events.
        summary: Also sum each video up in a few statements, each with its times. For text, JSON and the page.
        resume: Skip the inputs that `out` holds from the same file, model and options. The result has their
            captions as the model wrote them; corrections stay in `out`.
        on_event: With no trained model: called with the video's name, each event as it is found, and the
            video's duration.
        allow_code: Let a run import the outside code that its recipe names.
        columns: The names of the columns of `events` and `truth`, as in `preprocess`.
        fps: Their frame rate, if their times are frames.
        beam_args: Beam's own flags, to spread the inputs over a runner's workers. They need `out`.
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
    if duration is not None:
        windows.check_duration(duration)
    if beam_args:
        from beam_jobs.options import pipeline_options

        options = pipeline_options(beam_args)
        if out is None or on_event is not None:
            raise DvcError(
                "a runner's workers show no captions as they go; give --out, in a place they reach"
            )
    if resume and out is None:
        raise DvcError("--resume goes on with what --out holds; give --out")
    format = format or outputs.format_of(out) or "text"
    outputs.check_format(format)
    if summary and format not in ("text", "json", "html"):
        raise DvcError(f"{format} has no place for --summary; text, json and html have")
    listener = Listener() if speech else None
    if speech and is_trained and out is not None and format not in ("json", "html"):
        logger.warning("a trained model does not read speech, and only json and html hold it, not %s", format)
    files, failures = caption_inputs.find_inputs(given)
    if not files:
        raise DvcError("\n".join(failures.values()) or "no inputs were given")
    if duration is not None and not any(map(caption_inputs.is_feature_file, files.values())):
        logger.warning("--duration is for feature files; a video's own duration is used")
    items = caption_inputs.with_labels(files, failures, events, truth, columns, fps)

    several = len(given) > 1 or list(files.values()) != given
    stems = caption_inputs.output_stems(files)
    one_file, own_files = outputs.targets(out, format, stems, several)
    folder = None if pretrained is None else os.fspath(pretrained)
    read = [*files.values(), *models, *filter(None, (folder, events, truth))]
    storage.check_targets([one_file] if one_file else list(own_files.values()), read)
    shared = Output(one_file, format, resume, shared=True) if one_file else None
    own = {name: Output(path, format, resume) for name, path in zip(files, own_files.values(), strict=False)}

    if beam_args:  # Workers have other working folders.
        models = [storage.absolute(path) for path in models]
        folder = os.path.abspath(folder) if folder and os.path.isdir(folder) else folder
    open_source: Callable[[], Source]
    if is_trained:
        open_source = functools.partial(_trained, models, server, name, allow_code, duration)
    else:
        from dvc_tf.captioning.untrained import Untrained  # A trained model needs no ONNX Runtime.

        open_source = functools.partial(
            Untrained,
            folder,
            endpoint,
            endpoint_model,
            wishes,
            detail,
            skip_idle,
            on_event and fatal(on_event),
        )
    source, spread = open_source(), None
    if beam_args:
        from dvc_tf.captioning.spread import Spread

        place = os.path.dirname(one_file or next(iter(own_files.values())))
        spread = Spread(open_source, speech, storage.join(place, JOURNALS), options)
        if endpoint is not None:
            logger.info("The workers send frames of the videos to %s at %s", endpoint_model, endpoint)
    result = CaptionResult({}, failures, source.trained_on)
    Batch(source, listener, format, shared, own, result, spread, summary).run(items)
    if not result.videos:
        raise DvcError("\n".join(failures.values()))
    return result
