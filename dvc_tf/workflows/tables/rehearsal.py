"""`reproduce --rehearse`: all of a table's work, briefly, and what the whole of it will need."""

import contextlib
import functools
import itertools
import logging
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import tensorflow as tf

from beam_jobs.divide import divide
from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.metrics.dense import dense_scores
from dvc_tf.metrics.installed import METEOR_JAR, PARAPHRASES, installed_file
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoRecord
from dvc_tf.runs import catalog
from dvc_tf.runs.backend import RunModel
from dvc_tf.runs.config import Recipe
from dvc_tf.runs.rows import load_row_captioner
from dvc_tf.runs.system import System
from dvc_tf.timeline import Clip, Event, Timing
from dvc_tf.training import start
from dvc_tf.training.cluster import find_cluster
from dvc_tf.training.rehearsal import Rehearsal, Sample, Work, count_events
from dvc_tf.training.stopwatch import Stopwatch
from dvc_tf.workflows.evaluate import evaluate
from dvc_tf.workflows.predict import Source, predict
from dvc_tf.workflows.tables import disk, sample
from dvc_tf.workflows.tables.plan import Plan
from dvc_tf.workflows.tables.published import Published, compare_with_papers

logger = logging.getLogger(__name__)
TRAINING_VIDEOS = {"CPU": 32, "GPU": 256}
"""Of the sample, which has a quarter as many of each other split. A GPU needs more to be kept busy."""
EVENT_BYTES = 500
"""What a predicted event takes in memory beside its text."""
_ABOUT_THE_SAMPLE = ("dvc_tf.training.session", "dvc_tf.training.start", "dvc_tf.metrics", "dvc_tf.storage")


@contextlib.contextmanager
def _no_scores() -> Iterator[None]:
    """The verdict and the warnings would be about a few steps, a few videos and a temporary folder."""

    def never(_: logging.LogRecord) -> bool:
        return False

    for name in _ABOUT_THE_SAMPLE:
        logging.getLogger(name).addFilter(never)
    try:
        yield
    finally:
        for name in _ABOUT_THE_SAMPLE:
            logging.getLogger(name).removeFilter(never)


@contextlib.contextmanager
def _about(recipe: str) -> Iterator[None]:
    try:
        yield
    except DvcError as error:
        raise DvcError(f"{recipe}: {error}") from error


def _peak_memory() -> dict[str, int]:
    """Of this process, and of its fullest GPU."""
    peaks = {}
    if sys.platform != "win32":
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        peaks["memory"] = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if gpus := tf.config.list_logical_devices("GPU"):
        peaks["gpu_memory"] = max(tf.config.experimental.get_memory_info(gpu.name)["peak"] for gpu in gpus)
    return peaks


def _choose(plan: Plan, videos: Mapping[str, Mapping[str, Timing]]) -> tuple[dict, dict]:
    """Each split's typical ids, and those together with the largest videos of a split that is trained on."""
    recipes = plan.recipes.values()
    count = TRAINING_VIDEOS["GPU" if tf.config.list_logical_devices("GPU") else "CPU"]
    trained = {recipe.data.train for recipe in recipes}
    batch = max((stage.batch_size for recipe in recipes for stage in recipe.stages.values()), default=1)
    typical, every = {}, {}
    for name, own in videos.items():
        typical[name] = sample.typical(own, max(count, batch) if name in trained else count // 4)
        every[name] = {*typical[name], *(sample.largest(own) if name in trained else ())}
    return typical, {name: own for name, own in every.items() if own}


def _check(plan: Plan, records: Records) -> None:
    """Build every row's models, with a handful of words, so that no late row fails on its settings."""
    for name in (METEOR_JAR, PARAPHRASES):
        installed_file(name)
    counts = sorted(records.vocabulary.counts, reverse=True)
    few_words = records.vocabulary.cut(counts[min(8, len(counts) - 1)])
    for name, recipe in plan.recipes.items():
        with _about(name):
            start.choose_videos(recipe, records)
            system = System(catalog.with_defaults(recipe), few_words, records.manifest.feature_width)
            start.check_stages(system, set())
    for members in plan.rows:
        if len({len(start.first_vocabulary(plan.recipes[x], records, None)) for x in members}) > 1:
            raise DvcError(f"{'+'.join(members)}: an ensemble needs one vocabulary; see text.min_count")


def _true_events(record: VideoRecord) -> list[Event]:
    pairs = zip(record.segments.tolist(), record.sentences, strict=True)
    return [Event(first, last, sentence) for (first, last), sentence in pairs]


def _in_memory(events: Sequence[Event], every_segment: bool) -> int:
    reported = [part for event in events for part in event.evidence] if every_segment else events
    return sum(EVENT_BYTES + sys.getsizeof(one.sentence) for one in reported)


def _scaled(work: Work, times: int, words: float) -> dict[str, Any]:
    """The least and most seconds: with sentences as the rehearsal wrote them, and `words` times as long."""
    seconds = sorted(times * (work.fixed + share * work.by_words) for share in (words, 1.0))
    return {"name": work.name, "steps": times * work.steps, "seconds": seconds}


class _Table:
    """Rehearses rows. Runs that differ only in their seed are rehearsed once."""

    def __init__(self, plan: Plan, few: Sample, scratch: str) -> None:
        self.plan, self.few, self.scratch = plan, few, scratch
        self._rehearsed: dict[str, tuple[Rehearsal, list[Work]]] = {}
        self._counted: set[tuple[str, int]] = set()

    def _run(self, recipe: Recipe) -> tuple[Rehearsal, list[Work]]:
        key = recipe.model_dump_json(exclude={"seed"})
        if key not in self._rehearsed:
            folder = storage.join(self.scratch, f"run-{len(self._rehearsed)}")

            def divide_sample(split: str, target: str, fold_files: Sequence[str]) -> None:
                files: Sequence[str | None] = fold_files or [None]
                loaders = [functools.partial(load_row_captioner, folder, True, file) for file in files]
                divide(self.few.records.folder, split, target, loaders, (), recipe.features.stride)

            rehearsal = Rehearsal(recipe, self.few, folder, divide_sample)
            self._rehearsed[key] = rehearsal, rehearsal.run()
        return self._rehearsed[key]

    def _score_one(self, runs: Sequence[str], events: Source, video: str) -> float:
        """The table's own commands, on one video. Returns the bytes that their file has for each event."""
        plan, one, path = self.plan, *(storage.join(self.scratch, x) for x in ("one", "predictions.json"))
        sample.copy_videos(self.few.records, one, {plan.split: [video]})
        document = predict(runs, one, plan.split, path, events=events, allow_code=True)
        evaluate(path, f"{one}#{plan.split}", protocol=plan.protocol, exclude_trained=True)
        lines = len(document["results"][video]) / document["dvc_tf"].get("average_over", 1)
        return storage.size(path) / max(lines, 1)

    def _predict(self, runs: Sequence[str], events: Source) -> tuple[Work, float, float, float]:
        """The work, true over written sentence length, and the predictions' bytes in memory and on disk."""
        logger.info("rehearsing the prediction and scoring of %s events", events)
        watch, model = Stopwatch(), RunModel(runs, allow_code=True)
        split, typical = self.few.records.split(self.plan.split), self.few.typical[self.plan.split]
        unseen = next((video for video in typical if video not in model.trained_on), typical[0])
        event_bytes = self._score_one(runs, events, unseen)

        def clip(record: VideoRecord) -> Clip:
            return Clip(record.features, record.duration, record.segments if events == "truth" else None)

        # A full batch, since a smaller one would take more time for each video, and less memory.
        whole = self.few.whole[split.name]
        again = itertools.cycle(split[split.ids.index(video)] for video in typical)
        batch = next(model.batches(itertools.islice(again, len(whole)), clip))
        truth = {str(number): _true_events(record) for number, record in enumerate(batch)}
        found: dict[str, list[Event]] = {}

        def caption_and_score() -> None:
            found.update(zip(truth, model.caption([*map(clip, batch)]), strict=True))
            dense_scores(found, [truth], unicode=True)

        train = self.few.records.split(model.runs[0].info.recipe.data.train)
        longest = max(range(len(train)), key=lambda position: train.labels(position).num_rows)
        seconds = watch.call(caption_and_score, first=lambda: model.caption([clip(train[longest])]))

        predicted = [event for own in found.values() for event in own]
        times = count_events(whole) / len(predicted) if events == "truth" else len(whole) / len(batch)
        vocabulary, most = model.runs[0].system.vocabulary, model.runs[0].info.recipe.text.max_words
        true = fmean([min(len(x), most) + 1 for i in range(len(train)) for x in train.labels(i).tokens])
        written = fmean([len(vocabulary.encode(event.sentence)) + 1 for event in predicted] or [true])
        work = Work(f"scoring {events} events", watch.untimed, seconds * times)
        memory = _in_memory(predicted, model.pipeline.decoding.report == "all")
        return work, true / written, times * memory, times * len(predicted) * event_bytes

    def row(self, members: Sequence[str]) -> dict[str, Any]:
        """What the row needs beyond the runs of earlier rows."""
        plan = self.plan
        rehearsed = [self._run(plan.recipes[member]) for member in members]
        runs = [rehearsal.folder for rehearsal, _ in rehearsed]
        scoring, words, memory, files = zip(
            *(self._predict(runs, x) for x in plan.events(members)), strict=True
        )
        new = {run for repeat in range(plan.seeds) for run in plan.runs(members, repeat)} - self._counted
        self._counted |= new
        work, kept = [], plan.seeds * sum(files)
        for member, (rehearsal, training) in dict(zip(members, rehearsed, strict=True)).items():
            if times := sum(name == member for name, _ in new):
                work += [_scaled(x, times, words[0]) for x in training]
                kept += times * disk.folder_bytes(rehearsal.folder)
        work += [_scaled(x, plan.seeds, words[0]) for x in scoring]
        working = max(rehearsal.working_bytes for rehearsal, _ in rehearsed)
        return _needs("+".join(members), work, kept, working, max(memory))


def _needs(
    name: str, work: Sequence[dict[str, Any]], kept: float, working: float = 0, more_memory: float = 0
) -> dict[str, Any]:
    peaks = _peak_memory()
    if "memory" in peaks:
        peaks["memory"] += int(more_memory)
    seconds = [float(sum(x["seconds"][side] for x in work)) for side in (0, 1)]
    sizes = {"disk": int(kept), "working_disk": int(working)}
    return {"recipe": name, "seconds": seconds, **peaks, **sizes, "work": list(work)}


def rehearse(plan: Plan, data: Published | Records, out: storage.PathLike) -> list[dict[str, Any]]:
    """What each row needs, after what writing the records needs if they are still to be written."""
    if find_cluster().workers > 1:
        raise DvcError("--rehearse runs on one machine; unset TF_CONFIG")
    if isinstance(data, Published):
        videos = data.videos
    else:
        used = {name for x in plan.recipes.values() for name in (x.data.train, x.data.validation, plan.split)}
        videos = {name: sample.timings(data, name) for name in data.manifest.splits if name in used}
        compare_with_papers(plan, data.manifest.feature_width, videos[plan.split].values())
    typical, ids = _choose(plan, videos)
    needs = []
    with storage.temporary_folder() as scratch, _no_scores():
        folder, began = storage.join(scratch, "records"), time.perf_counter()
        if isinstance(data, Published):
            data.write(folder, ids)
            times = data.rows / sum(videos[name][x].num_rows for name, own in ids.items() for x in own)
            writing = Work("preprocess", (time.perf_counter() - began) * times)
            needs.append(_needs("records", [_scaled(writing, 1, 1.0)], data.record_bytes))
        else:
            sample.copy_videos(data, folder, ids)
        records = Records(folder)
        # --skip-bad may have dropped one for its values, which no header tells.
        typical = {name: [x for x in typical[name] if x in records.split(name).ids] for name in ids}
        few = Sample(records, typical, {name: list(own.values()) for name, own in videos.items()})
        _check(plan, records)
        logger.info("the files and the settings of every row are in order")
        table = _Table(plan, few, scratch)
        for number, members in enumerate(plan.rows, 1):
            logger.info("%s (row %d of %d)", "+".join(members), number, len(plan.rows))
            with _about("+".join(members)):
                needs.append(table.row(members))
    total = sum(row["disk"] for row in needs) + max(row["working_disk"] for row in needs)
    if short := disk.shortage(out, total):
        logger.warning("%s", short)
    return needs
