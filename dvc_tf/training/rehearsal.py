"""Runs a recipe's stages briefly on a sample of the videos, and scales their times to all."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records.reader import Records
from dvc_tf.runs.config import Recipe, Stage
from dvc_tf.runs.rows import load_row_captioner
from dvc_tf.runs.system import System
from dvc_tf.runs.weights import save_arrays
from dvc_tf.timeline import Timing
from dvc_tf.training.batches import Batches, Source
from dvc_tf.training.cluster import Cluster
from dvc_tf.training.leftovers import DIVISION_FOLDER, WEIGHTS_PREFIX
from dvc_tf.training.padded import MOST_SHAPES, PaddedBatches
from dvc_tf.training.session import Divide, Session
from dvc_tf.training.stage import create_trainer, shortage, stage_batches
from dvc_tf.training.stopwatch import Stopwatch
from dvc_tf.training.trainer import Trainer
from dvc_tf.training.validation import LOSS_VIDEOS, Scores, Validation

logger = logging.getLogger(__name__)
VIDEOS_A_STEP, VIDEOS_AN_EXAMPLE = 32, 8
"""A stage is timed on a batch for so many typical videos, and on at least an example for so many."""
TIMED_ROWS = 1024
NO_LEARNING = 1e-12
"""The models stay fresh, so that their sentences are as long in one stage as in the next."""


class Sample(NamedTuple):
    """A few videos that stand for all.

    Attributes:
        records: Their records, with the vocabulary of all.
        typical: Each split's ids, in an order whose every start is a fair sample. The records' other videos
            are the largest.
        whole: Each split's videos in the whole set.
    """

    records: Records
    typical: Mapping[str, Sequence[str]]
    whole: Mapping[str, Sequence[Timing]]


class Work(NamedTuple):
    """Seconds for the whole set. Those `by_words` grow with the sentences that the model writes."""

    name: str
    fixed: float = 0.0
    by_words: float = 0.0
    steps: int = 0


def count_events(videos: Sequence[Timing]) -> int:
    return sum(len(video.segments) for video in videos)


def _filling(sizes: Sequence[int], wanted: int) -> list[int]:
    """The places of the first of `sizes` that add up to `wanted`, or as near below as they can."""
    chosen, total = [], 0
    for place, size in enumerate(sizes):
        if total + size <= wanted:
            chosen.append(place)
            total += size
    return chosen or [0]


class Rehearsal:
    """A `Session` in `folder` whose stages take a few steps each. `run` returns their work."""

    def __init__(self, recipe: Recipe, sample: Sample, folder: str, divide: Divide) -> None:
        self.recipe, self.sample, self.folder, self._divide_sample = recipe, sample, folder, divide
        self.working_bytes = 0.0
        """What the whole run holds on the disk for a time, beside its weights."""
        self._watch, self._folds, self._checkpoint_bytes = Stopwatch(), Counter[str](), 0
        self._work: list[Work] = []

    def run(self) -> list[Work]:
        session = Session(self.recipe, self.sample.records, self.folder, None, None, self._divide, True)
        session.train_stage = self._stage
        info = session.run()
        for name in storage.list_files(self.folder):  # A temporary folder has no seals for `tidy` to go by.
            if name.startswith((WEIGHTS_PREFIX, DIVISION_FOLDER)) and name != info.weights_file:
                storage.remove(storage.join(self.folder, name))
        self.working_bytes += 2 * self._checkpoint_bytes  # The old one stays until the new one is whole.
        if prepared := session.sources[0].prepared:
            self.working_bytes += 4 * prepared.width * self._total(self._rows, enlarged=True)
        return [*self._work, Work("starting", self._watch.untimed)]

    def _rows(self, video: Timing) -> int:
        return math.ceil(video.num_rows / self.recipe.features.stride)

    def _total(self, size: Callable[[Timing], int], enlarged: bool) -> float:
        """The sum over all the videos that are trained on."""
        data, whole = self.recipe.data, self.sample.whole
        more = data.enlarge * sum(map(size, whole[data.validation])) if enlarged and data.enlarge else 0
        return sum(map(size, whole[data.train])) + more

    def _divide(self, split: str, target: str, fold_files: Sequence[str]) -> None:
        logger.info("rehearsing the division of split %s", split)
        self._divide_sample(split, target, fold_files)
        if split != self.recipe.data.train:
            return
        caption, source = load_row_captioner(self.folder, True, None), self.sample.records.split(split)
        videos, rows = [], 0
        for video in self.sample.typical[split]:
            if rows < TIMED_ROWS:
                videos.append(source[source.ids.index(video)].features)
                rows += math.ceil(len(videos[-1]) / self.recipe.features.stride)
        seconds = self._watch.call(lambda: caption(videos), first=lambda: caption([videos[0][:1]]))
        total = self._total(self._rows, enlarged=True)
        self._work.append(Work("division", by_words=seconds * total / rows))
        self.working_bytes += 4 * self.recipe.text.max_words * total + sum(map(storage.size, fold_files))

    def _examples(self, system: System, stage: Stage, per_event: bool, video: Timing) -> int:
        """How many examples an epoch makes of a video."""
        if per_event or not len(video.segments):
            return len(video.segments)
        if stage.job not in ("proposer", "selector"):
            return 1
        rows = math.ceil(self._rows(video) / self.recipe.features.proposer_stride)
        return max(getattr(system, stage.part).repeats(video._replace(num_rows=rows)), 1)

    def _stage(
        self,
        name: str,
        system: System,
        records: Records,
        validation: Validation | None,
        cluster: Cluster,
        _: int | None,
        sources: Sequence[Source],
        folder: str,
    ) -> Scores:
        """Stands in for `train_stage`. The folds are only counted, since they are the stage over again."""
        stage, source = system.recipe.stages[name], sources[0]
        if folder != self.folder:
            self._folds[name] += 1
            return {}
        if not getattr(system, stage.part).trainable_weights:
            return {}
        logger.info("rehearsing stage %s", name)

        def batches_of(videos: Sequence[str]) -> Batches:
            positions = [source.split.ids.index(video) for video in videos]
            return stage_batches(system, stage, records, [source._replace(positions=positions)], 0)

        with cluster.strategy.scope():
            still = stage.model_copy(update={"learning_rate": NO_LEARNING})
            trainer = create_trainer(system, still, sources, 0, 1000, 1000)
        try:
            per_event, training = self._time_steps(name, system, source, trainer, batches_of)
            self._work.append(training._replace(fixed=training.fixed + self._time_checkpoint(name, trainer)))
            if validation:
                self._work.append(self._time_validation(name, validation, per_event))
        except tf.errors.ResourceExhaustedError as error:
            raise DvcError(f"stage {name}: {shortage(error, stage, trainer.compiles)}") from error
        return {}

    def _time_steps(
        self,
        name: str,
        system: System,
        source: Source,
        trainer: Trainer,
        batches_of: Callable[[Sequence[str]], Batches],
    ) -> tuple[bool, Work]:
        """Whether an example is one event, and the work of the stage's and its folds' steps."""
        stage, typical = system.recipe.stages[name], self.sample.typical[source.split.name]
        labels = map(source.split.labels, source.positions)
        videos = {x.video_id: Timing(x.duration, x.num_rows, x.segments) for x in labels}
        per_event = batches_of(typical[:1]).per_event
        finds_events = stage.job in ("proposer", "selector")

        def examples(video: Timing) -> int:
            return self._examples(system, stage, per_event, video)

        def load(video: Timing) -> int:
            return examples(video) if finds_events else len(video.segments)

        def filling(ids: Sequence[str], steps: int) -> list[str]:
            return [ids[i] for i in _filling([examples(videos[x]) for x in ids], steps * stage.batch_size)]

        untimed, fitted = self._watch.untimed, []
        # The largest videos are there for the memory that they take, so each must be in a full batch.
        if large := [video for video in videos if video not in typical]:
            heavy = batches_of(filling([*large, *typical], math.ceil(len(large) / stage.batch_size)))
            trainer.fit(heavy.dataset(), steps_per_epoch=len(heavy), verbose=0)
            fitted.append(heavy)
        least = math.ceil(len(typical) / VIDEOS_AN_EXAMPLE / stage.batch_size)
        chosen = filling(typical, max(len(typical) // VIDEOS_A_STEP, least))
        batches = batches_of(chosen)
        seconds = self._watch.fit(trainer, batches.dataset(), len(batches))
        self._count_compiling(name, [*fitted, batches], self._watch.untimed - untimed)

        steps, passes, folds = 0, 0.0, self._folds[name]
        total = self._total(examples, stage.enlarged)
        for count in [total, *(total * (folds - 1) / folds for _ in range(folds))]:
            a_pass = math.ceil(count / stage.batch_size)
            own = stage.epochs * max(math.ceil(stage.min_steps / (stage.epochs * a_pass)), 1)
            steps, passes = steps + own * a_pass, passes + own * count / total
        seconds *= passes * self._total(load, stage.enlarged) / sum(load(videos[x]) for x in chosen)
        if stage.job == "scst" or (stage.job == "cross_entropy" and system.captioner.needs_division):
            return per_event, Work(name, by_words=seconds, steps=steps)
        return per_event, Work(name, fixed=seconds, steps=steps)

    def _count_compiling(self, name: str, fitted: Sequence[Batches], seconds: float) -> None:
        """The sample's shapes took `seconds`, which count as starting. The stage and each fold have more."""
        if shapes := sum(x.survey()[0] for x in fitted if isinstance(x, PaddedBatches)):
            more = max(MOST_SHAPES * (1 + self._folds[name]) - shapes, 0)
            self._work.append(Work(f"{name}, compiling", seconds / shapes * more))

    def _time_checkpoint(self, name: str, trainer: Trainer) -> float:
        """Each epoch saves the weights, the best ones so far, and the optimizer's state."""
        weights = trainer.objective.weights_to_train()
        state = {str(i): x for i, x in enumerate([*weights, *weights, *trainer.optimizer.variables])}
        with storage.temporary(storage.join(self.folder, "checkpoint")) as path:
            seconds = self._watch.call(lambda: save_arrays(path, state))
            self._checkpoint_bytes = max(self._checkpoint_bytes, storage.size(path))
            self.working_bytes += self._folds[name] * storage.size(path)  # A fold's stays to the end.
        return seconds * self.recipe.stages[name].epochs * (1 + self._folds[name])

    def _time_validation(self, name: str, validation: Validation, per_event: bool) -> Work:
        stage, data = validation.system.recipe.stages[name], self.recipe.data
        whole = [video for video in self.sample.whole[data.validation] if len(video.segments)]
        own, left, fits = validation.labels.values(), 1 - data.enlarge, 1 + self._folds[name]
        finds_events = stage.job in ("proposer", "selector")
        times = len(whole) / len(own)
        if not finds_events:
            times = count_events(whole) / sum(len(labels.segments) for labels in own)

        scores = self._watch.call(lambda: validation(stage.part))
        scores *= left * times * math.ceil(stage.epochs / stage.validate_every) * fits
        loss = self._watch.call(validation.loss(stage, per_event))
        loss *= min(left * len(whole), LOSS_VIDEOS) / min(len(own), LOSS_VIDEOS) * stage.epochs * fits
        if finds_events:
            return Work(f"{name}, validation", fixed=loss + scores)
        return Work(f"{name}, validation", fixed=loss, by_words=scores)
