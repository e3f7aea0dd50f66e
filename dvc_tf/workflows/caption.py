"""Caption videos or feature files, and write the result."""

import functools
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from dvc_tf import storage
from dvc_tf.captioning import windows
from dvc_tf.captioning.batch import Job
from dvc_tf.captioning.inputs import find_inputs, is_feature_file, output_stems, with_labels
from dvc_tf.captioning.interface import OnEvent, VideoCaptioner
from dvc_tf.captioning.resume import Output
from dvc_tf.errors import DvcError
from dvc_tf.formats import places
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.outputs import check_format, format_of
from dvc_tf.storage import PathLike
from dvc_tf.workflows.load import load

logger = logging.getLogger("dvc_tf.caption")


def caption(
    inputs: storage.Paths,
    *,
    model: VideoCaptioner | storage.Paths | None = None,
    duration: float | None = None,
    events: PathLike | None = None,
    truth: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
    speech: bool = False,
    summary: bool = False,
    format: str | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    on_event: OnEvent | None = None,
    beam_args: Sequence[str] = (),
    **settings: Any,
) -> Captions:
    """Find and describe the events of each input.

    An input that fails is listed in the result's `failures`. If every input fails, DvcError is raised.

    Args:
        inputs: Videos, feature files, or folders of either.
        model: What `dvc_tf.load` has returned, or what it takes.
        duration: The seconds that each feature file covers. Videos tell their own.
        events: Annotations or proposals whose spans are captioned, in place of found ones.
        truth: Annotations to show on the page beside the captions.
        columns: The names of the columns of `events` and `truth`, as in `preprocess`.
        fps: Their frame rate, if their times are frames.
        speech: Also write down the spoken words. With no trained model they help to describe the events.
        summary: Also sum each video up in a few statements, each with its times. For text, JSON and the page.
        format: One of those that `dvc-tf caption --help` lists; by default what `out` ends in, else text.
        out: A file, or a folder that gets a file for each input. Without it nothing is written.
        resume: Skip the inputs that `out` holds from the same file, model and options. The result has their
            captions as the model wrote them; corrections stay in `out`.
        on_event: Called with the video's name, each event as it is found, and the video's duration.
        beam_args: Beam's own flags, to spread the inputs over a runner's workers. They need `out`.
        settings: The other arguments of `dvc_tf.load`, such as `server`, `endpoint` or `detail`.
    """
    if isinstance(model, VideoCaptioner) and (settings or beam_args):
        raise DvcError("a loaded model has its settings already, and cannot be sent to a runner's workers")
    if events is not None and (settings.get("detail", "normal") != "normal" or settings.get("skip_idle")):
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
    format = format or format_of(out) or "text"
    check_format(format)
    if summary and format not in ("text", "json", "html"):
        raise DvcError(f"{format} has no place for --summary; text, json and html have")

    given = storage.as_paths(inputs)
    files, failures = find_inputs(given)
    if not files:
        raise DvcError("\n".join(failures.values()) or "no inputs were given")
    if duration is not None and not any(map(is_feature_file, files.values())):
        logger.warning("--duration is for feature files; a video's own duration is used")
    items = with_labels(files, failures, events, truth, columns, fps)

    several = len(given) > 1 or list(files.values()) != given
    one_file, own_files = places.targets(out, format, output_stems(files), several)
    targets = [one_file] if one_file else list(own_files.values())
    folders = [] if isinstance(model, VideoCaptioner) else storage.as_paths(model)
    others = [path for path in (settings.get("pretrained"), events, truth) if path]
    storage.check_targets(targets, [*files.values(), *folders, *others])
    shared = Output(one_file, format, resume, shared=True) if one_file else None
    own = {name: Output(path, format, resume) for name, path in zip(files, own_files.values(), strict=False)}

    captioner = model if isinstance(model, VideoCaptioner) else load(model, lazy=True, **settings)
    if speech and not captioner.reads_speech and out is not None and format not in ("json", "html"):
        logger.warning("a trained model does not read speech, and only json and html hold it, not %s", format)
    job = Job(captioner, format, shared, own, failures, duration, speech, summary, on_event)
    if beam_args:
        from dvc_tf.captioning.spread import Spread

        job.spread = Spread(_loader(folders, settings), os.path.dirname(targets[0]), options)
    return job.run(items)


def _loader(folders: Sequence[str], settings: dict[str, Any]) -> functools.partial[VideoCaptioner]:
    """For a runner's workers, which have other working folders."""
    if os.path.isdir(settings.get("pretrained") or ""):
        settings = settings | {"pretrained": os.path.abspath(settings["pretrained"])}
    if settings.get("endpoint"):
        message = "The workers send frames of the videos to %s at %s"
        logger.info(message, settings["endpoint_model"], settings["endpoint"])
    return functools.partial(
        load, [storage.absolute(path) for path in folders] or None, lazy=True, **settings
    )
