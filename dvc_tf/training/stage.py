"""Trains one stage of a recipe with Keras's `fit`."""

import errno
import functools
import logging
import math
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.models.captioners.das import DaS
from dvc_tf.progress import bar
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoLabels
from dvc_tf.runs.config import Stage
from dvc_tf.runs.system import System
from dvc_tf.timeline import Timing
from dvc_tf.training import device
from dvc_tf.training.batches import Batches, Source
from dvc_tf.training.cluster import Cluster
from dvc_tf.training.optimizer import create_optimizer
from dvc_tf.training.padded import PaddedBatches
from dvc_tf.training.progress import Progress
from dvc_tf.training.shape_choice import Work
from dvc_tf.training.stage_objectives import StageObjective
from dvc_tf.training.trainer import Trainer
from dvc_tf.training.validation import Scores, Validation

logger = logging.getLogger(__name__)
_OF_THE_COMPILER = (
    tf.errors.InvalidArgumentError,
    tf.errors.UnimplementedError,
    tf.errors.InternalError,
    tf.errors.NotFoundError,
)


def all_labels(sources: Sequence[Source]) -> Iterator[VideoLabels]:
    return (source.split.labels(position) for source in sources for position in source.positions)


def timing(system: System, labels: VideoLabels) -> Timing:
    features = system.recipe.features
    rows = math.ceil(labels.num_rows / features.stride)
    return Timing(labels.duration, math.ceil(rows / features.proposer_stride), labels.segments)


def _work(stage: Stage) -> Work:
    """SCST's sentences may always run to the greatest length."""
    if stage.job == "proposer":
        return [["rows"]]
    return [["rows"], ["events"] if stage.job in ("selector", "scst") else ["events", "words"], ["slots"]]


def stage_batches(
    system: System, stage: Stage, records: Records, sources: Sequence[Source], seed: int
) -> Batches:
    part, finds_events = getattr(system, stage.part), stage.job in ("proposer", "selector")
    whole_videos = (
        finds_events or part.sees_all_events or stage.events == "candidates" or stage.proposer_weight
    )
    whole_videos = whole_videos or (stage.job == "scst" and "CIDEr_video" in stage.reward)
    # A small set may hold only videos that the part would rather leave out.
    choosy = finds_events and any(part.repeats(timing(system, x)) for x in all_labels(sources) if x.tokens)
    kind: Callable[..., Batches] = Batches
    if device.compiles(system, stage):
        kind = functools.partial(
            PaddedBatches,
            work=_work(stage),
            segments=part.segments if isinstance(part, DaS) else 0,
            moved=bool(stage.jitter) or stage.events == "candidates",
        )
    return kind(
        records,
        sources,
        vocabulary=system.vocabulary,
        batch_size=stage.batch_size,
        per_event=not whole_videos,
        one_row=not (whole_videos or stage.jitter or stage.job == "scst") and part.reads_one_row,
        stride=system.recipe.features.stride,
        max_words=system.recipe.text.max_words,
        bucket=1 if finds_events else stage.bucket,
        repeats=lambda labels: part.repeats(timing(system, labels)) if choosy and labels.tokens else 1,
        seed=seed,
    )


def create_trainer(
    system: System, stage: Stage, sources: Sequence[Source], seed: int, steps_per_epoch: int, steps: int
) -> Trainer:
    """A compiled trainer whose optimizer has its variables. Call it in the strategy's scope."""
    corpus = (" ".join(x.references(event)) for x in all_labels(sources) for event in range(len(x.tokens)))
    prepared = any(source.prepared for source in sources)
    trainer = Trainer(StageObjective(system, stage, corpus, prepared), seed, device.precision(system.recipe))
    trainer.build()
    compiles = device.compiles(system, stage)
    trainer.compile(
        create_optimizer(stage, steps_per_epoch, steps),
        jit_compile=compiles,
        steps_per_execution=device.STEPS_A_CALL if compiles else 1,
    )
    trainer.make_train_function()
    return trainer


def _summary_writer(folder: str) -> tf.summary.SummaryWriter:
    try:
        return tf.summary.create_file_writer(folder)
    except tf.errors.UnimplementedError:
        logger.warning("%s: TensorFlow has no file system for this URL, so TensorBoard gets no logs", folder)
        return tf.summary.create_noop_writer()


class _Monitor(keras.callbacks.Callback):
    """Moves the progress bar, and writes each epoch's figures for TensorBoard."""

    def __init__(self, shown: tqdm, writer: tf.summary.SummaryWriter, progress: Progress) -> None:
        super().__init__()
        self.bar, self.writer, self.progress = shown, writer, progress

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self.bar.update(self.progress.step - self.bar.n)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        with self.writer.as_default(step=epoch + 1):
            for name, value in {**logs, "learning_rate": self.model.optimizer.learning_rate}.items():
                tf.summary.scalar(name, float(value))
        self.writer.flush()


def _cause(error: tf.errors.OpError) -> str:
    """TensorFlow's reason, without the Python stack that it puts before it."""
    lines = (line for line in error.message.splitlines() if line.strip() and not line[0].isspace())
    return next((x for x in lines if not x.startswith(("Graph execution error", "Detected at node"))), "")[
        :300
    ]


def shortage(error: tf.errors.ResourceExhaustedError, stage: Stage, compiles: bool) -> str:
    """What ran out, and what to do. The error's message holds the Python stack, with the user's paths."""
    if any(os.strerror(number) in error.message for number in (errno.ENOSPC, errno.EDQUOT)):
        return "the disk is full"
    advice = "out of memory; lower its batch_size"
    if stage.job == "scst" and stage.events == "candidates":
        advice += " or sequences"
    return f"{advice}, or --set jit_compile=false, which pads less" if compiles else advice


def _fit(
    trainer: Trainer, batches: Batches, progress: Progress, callbacks: list[keras.callbacks.Callback]
) -> None:
    """Whole epochs go in one call; an epoch that was interrupted or is cut short goes in its own."""
    per_epoch = progress.steps_per_epoch
    while not progress.finished:
        left = progress.steps - progress.step
        epoch, done = divmod(progress.step, per_epoch)
        steps = min(per_epoch - done, left)
        trainer.fit(
            batches.dataset(progress.step),
            initial_epoch=epoch,
            epochs=epoch + (left // per_epoch if steps == per_epoch else 1),
            steps_per_epoch=steps,
            callbacks=callbacks,
            verbose=0,
        )


def train_stage(
    name: str,
    system: System,
    records: Records,
    validation: Validation | None,
    cluster: Cluster,
    max_steps: int | None,
    sources: Sequence[Source],
    folder: str,
) -> Scores:
    """Train from the stage's checkpoint, if any, and leave the weights to keep in `system`."""
    recipe, stage = system.recipe, system.recipe.stages[name]
    if stage.job in ("proposer", "selector") and not getattr(system, stage.part).trainable_weights:
        logger.info("%s: the %s has nothing to learn", name, stage.part)
        return {}
    seed = zlib.crc32(f"{recipe.seed} {name}".encode())
    batches = stage_batches(system, stage, records, sources, seed)
    if batches.cut_captions and stage.job in ("segment_captioner", "cross_entropy"):
        logger.info(
            "%s: %d captions are cut to text.max_words, %d", name, batches.cut_captions, recipe.text.max_words
        )
    per_epoch = len(batches) * max(math.ceil(stage.min_steps / (stage.epochs * len(batches))), 1)
    steps = min(stage.epochs * per_epoch, max_steps or stage.epochs * per_epoch)

    with cluster.strategy.scope():
        trainer = create_trainer(system, stage, sources, seed, per_epoch, steps)
    if isinstance(batches, PaddedBatches):
        logger.info(
            "%s: XLA compiles the step for %d shapes of batch as they first come, in %s",
            name,
            batches.survey()[0],
            trainer.precision,
        )
    trained = {id(weight) for weight in trainer.objective.weights_to_train()}
    progress = Progress(
        name,
        stage,
        {path: weight for path, weight in system.variables.items() if id(weight) in trained},
        trainer.optimizer,
        (per_epoch, steps),
        validation,
        validation.loss(stage, batches.per_event) if validation else None,
        folder,
        recipe.checkpoint_seconds if cluster.is_chief else None,
    )
    progress.resume()
    cluster.wait_for_all()

    try:
        logs = storage.join(folder, "logs", name)
        writer = _summary_writer(logs) if cluster.is_chief else tf.summary.create_noop_writer()
        title = f"{name} (stage {[*recipe.stages].index(name) + 1} of {len(recipe.stages)})"
        shown = bar(title, steps, initial=progress.step, unit="step")
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        with shown, logging_redirect_tqdm([logging.getLogger("dvc_tf")] if on_terminal else []):
            callbacks = [progress, _Monitor(shown, writer, progress)]
            if stage.job in ("proposer", "selector"):
                begin = getattr(system, stage.part).begin_epoch
                callbacks.append(keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: begin(epoch)))
            _fit(trainer, batches, progress, callbacks)
        writer.close()
    except tf.errors.OpError as error:
        if batches.failure:
            raise batches.failure from error
        if isinstance(error, tf.errors.ResourceExhaustedError):
            raise DvcError(f"{folder}: stage {name}: {shortage(error, stage, trainer.compiles)}") from error
        if trainer.compiles and isinstance(error, _OF_THE_COMPILER):
            raise DvcError(
                f"stage {name}: the compiled step failed; --set jit_compile=false goes on without XLA "
                f"({_cause(error)})"
            ) from error
        if cluster.workers > 1:
            cause = error.message.strip().splitlines()[0]
            raise DvcError(f"stage {name}: a worker failed; restart them all to go on ({cause})") from error
        raise
    return {"steps": progress.step, **progress.keep_best()}
