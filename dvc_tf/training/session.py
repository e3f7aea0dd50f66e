"""Runs a recipe's stages in order, and goes on where an earlier command stopped."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
import yaml

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.pages.report import report_page
from dvc_tf.records.division import Division
from dvc_tf.records.reader import Records
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.runs import catalog
from dvc_tf.runs.config import Recipe
from dvc_tf.runs.recipes import RECIPE_FILE, RUN_FILE
from dvc_tf.runs.run import VOCABULARY_FILE, RunInfo
from dvc_tf.runs.system import System
from dvc_tf.runs.weights import load_arrays, restore, save_arrays, snapshot
from dvc_tf.training import start
from dvc_tf.training.batches import Source
from dvc_tf.training.cluster import find_cluster
from dvc_tf.training.history import sample_line
from dvc_tf.training.leftovers import DIVISION_FOLDER, WEIGHTS_PREFIX, forget, tidy
from dvc_tf.training.prepared import PreparedFeatures
from dvc_tf.training.stage import all_labels, train_stage
from dvc_tf.training.validation import Scores, Validation
from dvc_tf.training.verdict import judge

logger = logging.getLogger(__name__)
REPORT_FILE = "report.html"
FIRST_WEIGHTS = f"{WEIGHTS_PREFIX}0.npz"
COMPUTING = {"precision", "jit_compile"}
WORTH_PREPARING = 4
"""Features that pooling and PCA shrink this many times are prepared once, not in every step."""
Divide = Callable[[str, str, Sequence[str]], None]
"""Runs the division job for a split into a folder, with these folds' weights or else with the run's own."""


def _first_difference(old: Any, new: Any, key: str) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in [*old, *new]:
            if old.get(name) != new.get(name):
                return _first_difference(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    return f"{key} differs" if isinstance(old or new, dict) else f"{key} was {old}, and is now {new}"


class Session:
    """One `train` command. Every step of it ends by renaming a file, so it may be killed at any moment."""

    def __init__(
        self,
        recipe: Recipe,
        records: Records,
        folder: str,
        max_steps: int | None,
        init: str | None,
        divide: Divide,
        allow_code: bool = False,
    ) -> None:
        for stored in (init, folder):
            if stored and storage.exists(storage.join(stored, RUN_FILE)):
                RunInfo.load(stored).recipe.check_code(stored, allow_code)
        self.cluster = find_cluster()
        self.recipe, self.records, self.folder = catalog.with_defaults(recipe), records, folder
        self.max_steps, self.init, self.divide = max_steps, init, divide
        self.train_stage: Callable[..., Scores] = train_stage  # A rehearsal puts its own here.
        self.cluster.announce(self.recipe)
        self.sources, self.held_out = start.choose_videos(recipe, records)
        self._check_stored_proposals()

    def _path(self, *names: str) -> str:
        return storage.join(self.folder, *names)

    def _check_stored_proposals(self) -> None:
        chooses = any(s.job == "selector" or s.events == "candidates" for s in self.recipe.stages.values())
        if self.recipe.proposer or not chooses:
            return
        for labels in all_labels([*self.sources, self.held_out] if self.held_out else self.sources):
            if labels.tokens and not len(labels.proposals):
                raise DvcError(
                    f"{self.records.folder}: video {labels.video_id} has no stored proposals, and "
                    "the recipe has no proposer; preprocess with --proposals"
                )

    def _request(self) -> dict[str, Any]:
        """What must be the same for a command to go on with a folder."""
        origin = None
        if self.init:
            info = RunInfo.load(self.init)
            if info.unfinished_stages:
                raise DvcError(
                    f"{self.init}: its training stopped at stage {info.unfinished_stages[0]}; finish it first"
                )
            origin = info.fingerprint
        return {
            "recipe": self.recipe.model_dump(),
            "max_steps": self.max_steps,
            "records_fingerprint": self.records.manifest.fingerprint,
            "init_fingerprint": origin,
        }

    def _create_system(self, vocabulary: Vocabulary) -> System:
        with self.cluster.strategy.scope():
            return System(self.recipe, vocabulary, self.records.manifest.feature_width)

    def _begin(self, request: dict[str, Any]) -> tuple[System, RunInfo]:
        names = {name for name in storage.list_files(self.folder) if not name.startswith(".")}
        if FIRST_WEIGHTS in names:  # A command that was killed before it wrote run.json.
            names = {n for n in names if not n.startswith((FIRST_WEIGHTS, VOCABULARY_FILE, RECIPE_FILE))}
        if names:
            raise DvcError(f"{self.folder}: it is not a run, and holds other files, such as {min(names)}")
        system = self._create_system(start.first_vocabulary(self.recipe, self.records, self.init))
        taken = start.copy_weights(system, self.records, self.init) if self.init else set()
        start.adapt(system, self.sources[0], taken)
        start.fill_memory(system, self.records, self.sources)
        seen = start.seen_in_other_splits(self.records, self.sources)
        if self.init:
            seen.update(RunInfo.load(self.init).enlarged_with)
        info = RunInfo(
            **request,
            feature_width=system.feature_width,
            feature_origin=self.records.manifest.feature_origin,
            extent=start.measure(self.sources),
            enlarged_with=sorted(seen),
            weights_file=FIRST_WEIGHTS,
            finished_stages={},
        )
        self.cluster.wait_for_all()
        if self.cluster.is_chief:
            save_arrays(self._path(info.weights_file), system.variables)
            system.vocabulary.save(self._path(VOCABULARY_FILE))
            self._save_info(info)
        return system, info

    def _save_info(self, info: RunInfo) -> None:
        text = yaml.safe_dump(info.recipe.model_dump(), sort_keys=False)
        storage.write_bytes(self._path(RECIPE_FILE), text.encode())
        info.save(self.folder)

    def _finish_stage(self, system: System, info: RunInfo, name: str, scores: Scores) -> RunInfo:
        finished = {**info.finished_stages, name: scores}
        info = info.model_copy(
            update={"finished_stages": finished, "weights_file": f"{WEIGHTS_PREFIX}{len(finished)}.npz"}
        )
        if self.cluster.is_chief:
            save_arrays(self._path(info.weights_file), system.variables)
            info.save(self.folder)
            tidy(self.folder, info)
        self.cluster.wait_for_all()
        return info

    def _fold_files(self, name: str) -> list[str]:
        """Where the weights of the segment captioner's folds go, if a division will use them."""
        stages = list(self.recipe.stages.values())[list(self.recipe.stages).index(name) :]
        folds, split = stages[0].folds, self.sources[0].split
        if folds == 1 or not self._division_pays() or all(stage.job != "division" for stage in stages):
            return []
        if len({i % folds for i in self.sources[0].positions if split.labels(i).tokens}) < 2:
            logger.warning("%s: too few videos have captions to hold any out of the division", name)
            return []
        return [self._path(DIVISION_FOLDER, name, str(fold), "weights.npz") for fold in range(folds)]

    def _train_folds(
        self,
        name: str,
        files: Sequence[str],
        system: System,
        train: Callable[..., Scores],
        sources: Sequence[Source],
    ) -> None:
        """For each fold, a segment captioner that has not seen it. `system` is left as it was."""
        first = snapshot(system.variables)
        for fold, file in enumerate(files):
            if not storage.exists(file):
                logger.info("%s: training without fold %d of %d", name, fold + 1, len(files))
                rest = [
                    s._replace(positions=[i for i in s.positions if i % len(files) != fold]) for s in sources
                ]
                train(rest, os.path.dirname(file))
                if self.cluster.is_chief:
                    save_arrays(file, system.variables)
                restore(system.variables, first, file)
            self.cluster.wait_for_all()

    def _divided(self, name: str, fold_files: Sequence[str]) -> list[Source]:
        """The training videos with the sentences of the division stage `name`, run if need be."""
        sources = []
        for source in self.sources:
            folder = self._path(DIVISION_FOLDER, name, source.split.name)
            if self.cluster.is_chief and not Division.is_complete(folder):
                logger.info(
                    "%s: writing a sentence for each feature row of split %s", name, source.split.name
                )
                self.divide(source.split.name, folder, fold_files)
            self.cluster.wait_for_all()
            sources.append(source._replace(division=Division(folder)))
        return sources

    def _division_pays(self) -> bool:
        """A short trial reads few rows, which the summarizer then divides itself."""
        return self.max_steps is None or 1000 * self.max_steps >= self.sources[0].split.info.rows

    def _validation(self, system: System, info: RunInfo) -> Validation | None:
        if self.held_out is None:
            return None
        split, seen = self.held_out.split, set(info.enlarged_with)
        labelled = [i for i in self.held_out.positions if split.labels(i).tokens and split.ids[i] not in seen]
        source = self.held_out._replace(positions=sorted(labelled[: self.max_steps]))
        return Validation(system, self.records, source) if labelled else None

    def _report(self, info: RunInfo, validation: Validation | None) -> None:
        report = judge(self.folder, info, self.sources, validation)
        storage.write_bytes(self._path(REPORT_FILE), report_page(report).encode(errors="replace"))
        samples = [sample_line(sample.sentence, sample.references[0]) for sample in report.samples[::4]]
        for line in [*samples, *report.verdict]:
            logger.info("%s", line)
        for line in report.advice:
            logger.warning("%s", line)
        logger.info("The report is %s", self._path(REPORT_FILE))

    def _run_stages(self, system: System, info: RunInfo) -> RunInfo:
        if system.feature_width * self.recipe.features.stride >= WORTH_PREPARING * system.prepared_width:
            self.sources = [
                source._replace(
                    prepared=PreparedFeatures(source.split, system.prepare_rows, system.prepared_width)
                )
                for source in self.sources
            ]
        validation = self._validation(system, info)
        division, fold_files = None, []
        for name, stage in self.recipe.stages.items():
            if stage.job in ("division", "segment_captioner"):
                wanted = stage.job == "division" and system.captioner.needs_division and self._division_pays()
                division = name if wanted else None
            if stage.job == "segment_captioner" and system.captioner.needs_division:
                fold_files = self._fold_files(name)
            if name in info.finished_stages:
                continue
            sources: Sequence[Source] = self.sources
            if division and stage.job in ("division", "cross_entropy", "scst"):
                sources = self._divided(division, fold_files)
            scores: Scores = {}
            if stage.job != "division":
                sources = sources if stage.enlarged else sources[:1]
                train = functools.partial(
                    self.train_stage, name, system, self.records, validation, self.cluster, self.max_steps
                )
                if stage.job == "segment_captioner":
                    self._train_folds(name, fold_files, system, train, sources)
                scores = train(sources, self.folder)
            info = self._finish_stage(system, info, name, scores)
        if self.cluster.is_chief:
            self._report(info, validation)
        self.cluster.wait_for_all()
        return info

    def _continued(self, info: RunInfo, request: dict[str, Any]) -> RunInfo:
        """The stored run, if it is the one asked for. An unfinished stage with new settings starts again."""
        # How it computes stays as stored, unless the command says otherwise. No stage starts again for that.
        before = info.recipe.model_dump(include=COMPUTING)
        computing = before | self.recipe.model_dump(include=COMPUTING, exclude_none=True)
        self.recipe = self.recipe.model_copy(update=computing)
        request = request | {"recipe": self.recipe.model_dump()}
        old, new = info.recipe.stages, self.recipe.stages
        changed = [
            n for n in info.unfinished_stages if n in new and old[n] != new[n] and old[n].job == new[n].job
        ]
        recipe = catalog.with_defaults(info.recipe)  # A later release may have more options.
        recipe = recipe.model_copy(update={"stages": old | {name: new[name] for name in changed}})
        if info.unfinished_stages:
            recipe = recipe.model_copy(update=computing)
        info = info.model_copy(update={"recipe": recipe})
        stored = info.model_dump(include=set(request))
        if stored != request or list(old) != list(new):
            trial = f" with --max-steps {info.max_steps}" if info.max_steps else ""
            raise DvcError(
                f"{self.folder}: it holds another run ({_first_difference(stored, request, '')}); "
                f"choose another --out, or go on with it by training {self._path(RECIPE_FILE)}{trial}"
            )
        self.cluster.wait_for_all()
        if changed and self.cluster.is_chief:
            logger.info("new settings for stage %s, which starts from its beginning", ", ".join(changed))
            for name in changed:
                forget(self.folder, name)
        if (changed or computing != before) and self.cluster.is_chief:
            self._save_info(info)
        return info

    def run(self) -> RunInfo:
        if self.recipe.deterministic:
            tf.config.experimental.enable_op_determinism()
        request = self._request()
        with storage.locked(self.folder) if self.cluster.is_chief else contextlib.nullcontext():
            if not storage.exists(self._path(RUN_FILE)):
                return self._run_stages(*self._begin(request))
            info = self._continued(RunInfo.load(self.folder), request)
            try:
                vocabulary = Vocabulary.load(self._path(VOCABULARY_FILE))
                weights = load_arrays(self._path(info.weights_file))
            except DvcError as error:
                raise DvcError(f"{error}; put back a whole copy, or train into another --out") from error
            if self.cluster.is_chief:
                tidy(self.folder, info)
            if not info.unfinished_stages:
                logger.info("%s is already trained", self.folder)
                if storage.exists(self._path(REPORT_FILE)):
                    return info
            system = self._create_system(vocabulary)
            restore(system.variables, weights, self._path(info.weights_file))
            del weights
            self.cluster.wait_for_all()
            return self._run_stages(system, info)
