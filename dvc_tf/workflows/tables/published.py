"""ActivityNet's published files, checked from their headers before anything is written."""

import contextlib
import dataclasses
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from beam_jobs.build_records import VideoTask
from beam_jobs.options import pipeline_options
from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.source import FeatureReader, FeatureSource, open_features
from dvc_tf.formats.repair import repair_events
from dvc_tf.progress import bar
from dvc_tf.records.reader import Records, Split
from dvc_tf.records.tokens import check_rules
from dvc_tf.runs.recipes import load_recipe, shipped
from dvc_tf.timeline import Event, Timing
from dvc_tf.workflows.preprocess import TRAIN, VAL, collect, refuse_bad
from dvc_tf.workflows.tables.earlier import runs_trained_on
from dvc_tf.workflows.tables.plan import Plan

logger = logging.getLogger(__name__)
ANNOTATIONS = {TRAIN: ["train.json"], VAL: ["val_1.json", "val_2.json"]}
_PACKED = re.compile(r"\.(zip|tar|tgz|tar\.gz|part-?\d+)$")


class PaperFeatures(NamedTuple):
    name: str
    width: int
    seconds_per_row: float


PAPER_FEATURES = {
    "paper/das/": PaperFeatures("C3D", 500, 8 / 30),
    "paper/tsrm/": PaperFeatures("TSN", 3072, 0.5),
}
ROW_TOLERANCE = 1.5
"""Frame rates differ from video to video, so rows may be this many times as long or short as the paper's."""
COMPARED_VIDEOS = 32
"""Of each split, whose values tell whether earlier records hold the same features."""


def text_rules_of(plan: Plan) -> str:
    """Those of the paper that the recipes' captioners belong to."""
    rules = {"tsrm" if recipe.captioner.name == "tsrm_cmg" else "das" for recipe in plan.recipes.values()}
    if len(rules) > 1:
        raise DvcError("these recipes are of both papers, whose text rules differ; give --text-rules")
    return rules.pop()


def _annotation_files(folder: storage.PathLike) -> dict[str, list[str]]:
    names = [name for own in ANNOTATIONS.values() for name in own]
    if absent := [name for name in names if not storage.exists(storage.join(folder, name))]:
        raise DvcError(
            f"{folder}: it has no {absent[0]}; --annotations is the unpacked folder with {', '.join(names)}. "
            "For other labels, run preprocess and give --records"
        )
    return {split: [storage.join(folder, name) for name in own] for split, own in ANNOTATIONS.items()}


def _open(features: storage.Paths) -> FeatureSource:
    paths = storage.as_paths(features)
    try:
        return open_features(paths)
    except DvcError as error:
        inside = (
            storage.join(x, name) for x in paths if storage.is_folder(x) for name in storage.visible_files(x)
        )
        if packed := next((x for x in (*paths, *inside) if _PACKED.search(x) and storage.exists(x)), None):
            first = "join the parts with cat, unzip the whole" if ".part" in packed[-9:] else "unpack it"
            raise DvcError(f"{packed}: it is still packed; {first}, and give that as --features") from error
        raise


def _timing(task: VideoTask, reader: FeatureReader, width: int) -> Timing:
    rows, own = reader.shape(task.video_id, task.location)
    place = f"{task.location.parts[0]}: video {task.video_id}"
    if own != width:
        raise DvcError(f"{place}: its features have width {own}, but the other videos have {width}")
    if not (duration := task.duration or task.location.duration()):
        raise DvcError(f"{place}: its annotations give no duration")
    spans = [(event.start, event.end) for event in repair_events(task.events, duration)[0]]
    return Timing(duration, rows, np.array(spans, np.float32).reshape(-1, 2))


def _readable(task: VideoTask, reader: FeatureReader) -> np.ndarray | None:
    try:
        return reader.read(task.video_id, task.location)
    except DvcError:
        return None


def _as_written(references: Sequence[Mapping[str, Sequence[Event]]]) -> list[dict[str, list[tuple]]]:
    return [
        {k: [(x.start, x.end, x.sentence) for x in own] for k, own in file.items()} for file in references
    ]


class Published:
    """Features with their annotations. `videos` holds each split's usable ones, by id."""

    def __init__(
        self, features: storage.Paths, annotations: storage.PathLike, text_rules: str, skip_bad: bool
    ) -> None:
        check_rules(text_rules)
        files = _annotation_files(annotations)
        # Missing videos are refused below, together with the damaged ones.
        found = collect(_open(features), files, text_rules, skip_bad=True)
        self._found = dataclasses.replace(found, skip_bad=skip_bad)
        self.width = self._found.width
        self.videos: dict[str, dict[str, Timing]] = {name: {} for name in files}
        tasks = [(name, task) for name, own in self._found.tasks.items() for task in own]
        faults = {}
        with contextlib.closing(FeatureReader()) as reader:
            for name, task in bar("checking the features", iterable=tasks, unit="video"):
                try:
                    self.videos[name][task.video_id] = _timing(task, reader, self.width)
                except DvcError as error:
                    faults[task.video_id] = str(error)
        self._report(faults, skip_bad)
        logger.info("features of width %d; text rules %s", self.width, text_rules)

    def _report(self, faults: Mapping[str, str], skip_bad: bool) -> None:
        """The counts come before any refusal, since they tell a few lost videos from half a download."""
        tasks = self._found.tasks
        bad = {name: [faults[x.video_id] for x in own if x.video_id in faults] for name, own in tasks.items()}
        for name, own in self.videos.items():
            logger.info("%s: %d of %d videos have features", name, len(own), len(tasks[name]))
        for name, own in self.videos.items():
            if not own:
                raise DvcError(
                    f"{bad[name][0]}\nNo video of split {name} is usable. If the features come in an archive "
                    "for each split, unpack both into one folder, or give --features for each."
                )
        refuse_bad(faults, skip_bad)
        for name, causes in bad.items():
            if causes:
                fate = "are not trained on" if name == TRAIN else "score 0"
                logger.warning("%s: the other %d %s, such as %s", name, len(causes), fate, causes[0])

    @property
    def rows(self) -> int:
        return sum(timing.num_rows for own in self.videos.values() for timing in own.values())

    @property
    def record_bytes(self) -> int:
        return 4 * self.rows * self.width

    def _split_difference(self, old: Split, reader: FeatureReader) -> str | None:
        videos, tasks = self.videos[old.name], {x.video_id: x for x in self._found.tasks[old.name]}
        if _as_written(old.references()) != _as_written(self._found.splits[old.name].references):
            return f"the annotations of split {old.name} differ"
        if lost := set(old.ids) - videos.keys():
            return f"video {min(lost)} has no features now"
        for video in sorted(videos.keys() - set(old.ids)):  # It may have been left out for its values.
            if _readable(tasks[video], reader) is not None:
                return f"video {video} had no features then"
        if old.info.rows != sum(videos[video].num_rows for video in old.ids):
            return f"the features of split {old.name} have other lengths"
        for position in range(0, len(old), max(len(old) // COMPARED_VIDEOS, 1)):
            rows = _readable(tasks[old.ids[position]], reader)
            if rows is None or not np.array_equal(rows, old[position].features):
                return f"the features of video {old.ids[position]} differ"
        return None

    def _difference(self, old: Records) -> str | None:
        """How the records of these files would differ, as far as headers and a few videos tell."""
        before = old.manifest.feature_width, old.manifest.text_rules, sorted(old.manifest.splits)
        now = self.width, self._found.vocabulary.rules, sorted(self.videos)
        for what, a, b in zip(("feature width", "text rules", "splits"), before, now, strict=True):
            if a != b:
                return f"{what}: {a} then, {b} now"
        with contextlib.closing(FeatureReader()) as reader:
            return next(
                filter(None, (self._split_difference(old.split(x), reader) for x in self.videos)), None
            )

    def check_replacing(self, folder: str, out: storage.PathLike) -> None:
        """Refuse to put other records in place of those that a run in `out` needs to go on."""
        try:
            old = Records(folder)
            runs = runs_trained_on(old, out)
            difference = self._difference(old) if runs else None
        except DvcError:  # There are none, or they are damaged and must be written again.
            return
        if difference:
            raise DvcError(
                f"{folder}: {runs[0]} was trained on these records, and the files given would make others "
                f"({difference}); choose another --out, or go on with --records {folder}"
            )

    def write(self, out: str, ids: Mapping[str, Collection[str]] | None = None) -> None:
        """The records of all videos, or of each split's `ids`."""
        (self._found.only(ids) if ids else self._found).write(out, pipeline_options())


def compare_with_papers(plan: Plan, width: int, videos: Collection[Timing]) -> None:
    """Warn where a paper's recipe would get other features than the paper's, or rows of another length."""
    seconds = float(np.median([video.duration / video.num_rows for video in videos]))
    for folder, paper in PAPER_FEATURES.items():
        names = [name for name in plan.recipes if name.startswith(folder) and name in shipped()]
        if names and width != paper.width:
            logger.warning(
                "%s: the paper used %s features of width %d, and these have %d, so its figures do not apply",
                *(folder.rstrip("/"), paper.name, paper.width, width),
            )
        for name in names:
            own = seconds * plan.recipes[name].features.stride
            theirs = paper.seconds_per_row * load_recipe(name).features.stride
            if not 1 / ROW_TOLERANCE < own / theirs < ROW_TOLERANCE:
                logger.warning(
                    "%s: its rows would be %.2g s long, and the paper's were %.2g s; see features.stride",
                    *(name, own, theirs),
                )
                break
