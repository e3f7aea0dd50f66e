"""From videos and their labels to a small model that writes the user's words and finds their events."""

import contextlib
import functools
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import platformdirs

from beam_jobs.caption import run_with_model
from beam_jobs.options import pipeline_options
from dvc_tf import runtime, storage
from dvc_tf.adapting import cache as records
from dvc_tf.adapting import pacing, report, student, teaching
from dvc_tf.adapting.cache import Study
from dvc_tf.adapting.labels import Video, check_language, read_videos
from dvc_tf.adapting.pacing import Paced
from dvc_tf.adapting.student import Student
from dvc_tf.adapting.teaching import Taught
from dvc_tf.captioning import stamps
from dvc_tf.captioning.batch import cause_of
from dvc_tf.captioning.pretrained import local
from dvc_tf.captioning.pretrained.adaptation import Adaptation, Base, Settings, base_of
from dvc_tf.captioning.pretrained.captioner import ENCODER
from dvc_tf.errors import DvcError
from dvc_tf.hub import detr, download, sessions
from dvc_tf.hub.files import read_tokenizer
from dvc_tf.storage import PathLike, Paths

logger = logging.getLogger("dvc_tf.adapt")

Studied = list[tuple[Video, Study]]


@dataclass(frozen=True)
class Adapting:
    """Whether the model has learnt `sentences` and `events`, the `verdict` in words, and the page's path."""

    sentences: bool
    events: bool
    verdict: list[str]
    report: str


def adapt(
    labels: Paths,
    videos: Paths,
    out: PathLike,
    *,
    pretrained: PathLike | None = None,
    cache: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
    beam_args: Sequence[str] = (),
) -> Adapting:
    """Adapt the pretrained models to these labels. What does not gain on held-out videos stays as it was.

    A run that was killed, or one with more labels, goes on from the cache.

    Args:
        labels: Files or folders of labels. Drafts that nobody has checked are left out.
        videos: The labelled videos, or folders of them.
        out: The model's folder. The report is written beside it, since it shows labels and pictures.
        pretrained: The SmolVLM to start from: a Hugging Face id or a folder.
        cache: The folder for the frozen networks' work; by default in the user's cache.
        columns: A table's own names for video, start, end and sentence.
        fps: The rate of times that are frames or timecodes.
        beam_args: Beam's own flags. A runner's workers must reach the videos and `cache`.
    """
    options, out = pipeline_options(beam_args), os.fspath(out)
    page = storage.absolute(out).rstrip("/" + os.sep) + "-report.html"
    if any(name == "run.json" or name.endswith("saved_model.pb") for name in storage.list_files(out)):
        raise DvcError(f"{out}: it holds a run or an export; give --out a folder of its own")
    inputs = [*storage.as_paths(labels), *storage.as_paths(videos)]
    storage.check_targets([storage.join(out, stamps.ADAPTER_FILE), page], inputs)
    labelled = read_videos(labels, videos, columns=columns, fps=fps)
    name = os.fspath(pretrained or local.DEFAULT_MODEL)
    tokenizer = read_tokenizer(download.find_model(name, [download.TOKENIZER]))
    check_language(inputs[0], labelled, lambda text: tokenizer.encode(text, add_special_tokens=False).ids)

    base = base_of(name)
    folder = _cache_folder(cache, base)
    studied = _study(labelled, base, folder, options)
    runtime.load_tensorflow()
    paced = pacing.fit(studied)
    taught = teaching.teach(studied, base, folder)
    model = _gains(base, taught, paced)
    _keep_former(out, model.settings)
    model.save(out)
    lines = [*report.of_sentences(taught), report.of_events(paced)]
    title = os.path.basename(page).removesuffix("-report.html")
    content = report.page(title, lines, taught.comparisons if taught else [])
    storage.write_bytes(page, content.encode(errors="backslashreplace"))
    return Adapting(bool(model.settings.describes), bool(model.settings.cuts), lines, page)


def _gains(base: Base, taught: Taught | None, paced: Paced | None) -> Adaptation:
    """A model of only those parts that did better than no training."""
    describes = [kind for kind, verdict in taught.verdicts.items() if verdict.has_gained] if taught else []
    words = taught if describes else None
    events = paced if paced and paced.has_gained else None
    settings = Settings(
        base=base,
        describes=describes,
        max_tokens=words.max_tokens if words else local.MAX_TOKENS,
        cuts=events.footage if events else [],
        pace=events.pace if events else None,
    )
    proposer = events.proposer if events else []
    if words is None:
        return Adaptation(settings, proposer=proposer)
    return Adaptation(settings, words.adapter, words.rarities, proposer)


def _keep_former(out: str, new: Settings) -> None:
    """A model that had learnt a part which the new one has not gets a backup."""
    if storage.exists(path := storage.join(out, stamps.ADAPTER_FILE)):
        with contextlib.suppress(DvcError):  # A file that is not ours is backed up as it is replaced.
            old = Adaptation.load(out).settings
            if {*old.describes} - {*new.describes} or {*old.cuts} - {*new.cuts}:
                storage.back_up(path)


def _cache_folder(cache: PathLike | None, base: Base) -> str:
    """Other weights or other arithmetic give other states, so each gets a folder of its own."""
    others = [stamps.of_pretrained(name) for name in (ENCODER, detr.DEFAULT_MODEL)]
    name = records.name_of(records.VERSION, base.digest, others, stamps.precision(), sessions.exact_bits())
    return storage.absolute(storage.join(cache or platformdirs.user_cache_path("dvc-tf") / "adapt", name))


def _work(worker: Student, video: Video) -> str | None:
    try:
        worker.study(video)
    except Exception as error:
        return cause_of(error)
    return None


def _study(videos: Sequence[Video], base: Base, folder: str, options: Any) -> Studied:
    todo = [video for video in videos if not student.is_studied(folder, video)]
    events, held = sum(len(video.labels) for video in videos), sum(video.held_out for video in videos)
    message = "%d events in %d videos, of which %d are held out; %d videos are in the cache at %s"
    logger.info(message, events, len(videos), held, len(videos) - len(todo), folder)
    failures = []

    def take(number: int, cause: str | None) -> None:
        if cause is not None:
            failures.append(cause if cause.startswith(todo[number].path) else f"{todo[number].path}: {cause}")

    if todo:
        run_with_model(
            "Reading", functools.partial(Student, base, folder), _work, todo, folder, options, take
        )
    if failures:
        raise DvcError(
            "\n".join([*failures, "The other videos are in the cache; mend these, or take them out"])
        )
    return [(video, records.read_study(video.study_file(folder))) for video in videos]
