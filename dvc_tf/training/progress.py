"""A stage's state between updates: its step, its averaged and best weights, and its checkpoint."""

import json
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.runs.config import Stage
from dvc_tf.runs.weights import Arrays, load_arrays, restore, save_arrays, snapshot
from dvc_tf.training.history import Figures, describe, history_path, read_history, sample_line, write_history
from dvc_tf.training.validation import Scores, Validation, spread

logger = logging.getLogger(__name__)
SAMPLES = 2


def checkpoint_name(stage: str) -> str:
    return f"checkpoint-{stage}.npz"


class Progress(keras.callbacks.Callback):
    """Validates, keeps the best weights, and saves all that a resumed stage needs in one file.

    Args:
        name: The stage's name.
        stage: Its settings.
        variables: The weights that it trains.
        optimizer: Its built optimizer.
        steps: (in an epoch, in all).
        validation: Scores the weights as they stand, if there are videos to do so.
        loss: Gives their validation loss, likewise.
        folder: For the checkpoint and the log.
        seconds: The least time between checkpoints, or None for a worker that does not write.
    """

    def __init__(
        self,
        name: str,
        stage: Stage,
        variables: Mapping[str, keras.Variable],
        optimizer: keras.optimizers.Optimizer,
        steps: tuple[int, int],
        validation: Validation | None,
        loss: Callable[[], float] | None,
        folder: str,
        seconds: float | None,
    ) -> None:
        super().__init__()
        self.name, self.stage, self.variables = name, stage, variables
        self.validation, self.loss = validation, loss
        self.slots = {str(i): variable for i, variable in enumerate(optimizer.variables)}
        self.steps_per_epoch, self.steps = steps
        self.path = storage.join(folder, checkpoint_name(name))
        self.history_path = history_path(folder, name)
        self.seconds, self.saved_at = seconds, time.monotonic()
        self.step = self.epoch_start = 0
        self.average: Arrays = {}
        self.best: Arrays = {}
        self.best_scores: Scores = {}
        self.history: list[Figures] = []

    @property
    def finished(self) -> bool:
        epochs = self.step // self.steps_per_epoch
        waited = 0 if self.stage.keep == "last" else epochs - self.best_scores.get("epoch", epochs)
        return self.step >= self.steps or waited >= (self.stage.patience or math.inf)

    def resume(self) -> None:
        if not storage.exists(self.path):
            return
        groups: dict[str, Arrays] = defaultdict(dict)
        for key, array in load_arrays(self.path).items():
            group, _, name = key.partition("/")
            groups[group][name] = array
        restore(self.variables, groups["weights"], self.path)
        restore(self.slots, groups["optimizer"], self.path)
        self.average, self.best = groups["average"], groups["best"]
        self.step, self.best_scores = json.loads(str(groups["state"]["json"]))
        self.history = [
            figures for figures in read_history(self.history_path) if figures["step"] <= self.step
        ]
        logger.info("%s: going on from step %d of %d", self.name, self.step, self.steps)

    def _save(self) -> None:
        if self.seconds is None:
            return
        groups: dict[str, Mapping[str, Any]] = {
            "weights": self.variables,
            "optimizer": self.slots,
            "average": self.average,
            "best": self.best,
            "state": {"json": np.array(json.dumps([self.step, self.best_scores]))},
        }
        save_arrays(
            self.path, {f"{group}/{k}": v for group, arrays in groups.items() for k, v in arrays.items()}
        )
        self.saved_at = time.monotonic()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch_start = self.step

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step = self.epoch_start + self.model.steps_taken
        if not math.isfinite(logs["loss"]):
            raise DvcError(
                f"stage {self.name}: the loss is not finite at step {self.step}; lower its learning_rate"
            )
        epoch_ends = self.step % self.steps_per_epoch == 0 or self.step == self.steps
        if not epoch_ends and self.seconds is not None and time.monotonic() - self.saved_at >= self.seconds:
            self._save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        current = snapshot(self.variables)
        if not all(np.isfinite(array).all() for array in current.values()):
            raise DvcError(
                f"stage {self.name}: a weight is not finite at step {self.step}; lower its learning_rate"
            )
        if share := self.stage.weight_averaging:
            share = min(share, epoch / (epoch + 3))  # The first epochs are soon forgotten.
            self.average = {k: share * self.average.get(k, v) + (1 - share) * v for k, v in current.items()}
        candidate = self.average or current
        self._judge(epoch + 1, candidate, current, logs)
        self.model.stop_training = self.finished
        self._save()

    def _merit(self, scores: Scores) -> float:
        if self.stage.keep == "least_loss":
            return -scores.get("loss", math.inf)
        return scores["F1"] if "F1" in scores else sum(scores[k] * x for k, x in self.stage.monitor.items())

    def _is_best(self, scores: Scores) -> bool:
        if not self.best or self.stage.keep == "last":
            return True
        return self._merit(scores) >= self._merit(self.best_scores)

    def _judge(self, epoch: int, candidate: Arrays, current: Arrays, logs: dict[str, float]) -> None:
        """Validate the epoch's weights, keep them if they are the best, and tell the user and the log."""
        scores: Scores = {}
        due = epoch % self.stage.validate_every == 0 or self.step == self.steps
        if self.validation is None or self.loss is None:
            self.best = candidate
        else:
            restore(self.variables, candidate, self.path)
            if math.isfinite(loss := self.loss()):
                scores["loss"] = loss
            if due:
                scores |= self.validation(self.stage.part)
            restore(self.variables, current, self.path)
            competes = due or self.stage.keep == "least_loss"
            if competes and self._is_best(scores):
                self.best, self.best_scores = candidate, {"epoch": epoch, **scores}
        line = f"{self.name}, epoch {epoch} of {math.ceil(self.steps / self.steps_per_epoch)}: "
        line += f"reward {logs['reward']:.3f}" if "reward" in logs else f"loss {logs['loss']:.3f}"
        logger.info("%s", f"{line}; validation: {describe(scores)}" if scores else line)
        if due and self.validation:
            for i in spread(range(len(self.validation.latest)), SAMPLES):
                logger.info("%s", sample_line(*self.validation.latest[i][:2]))
        logs.update({f"val_{name}": value for name, value in scores.items()})
        self.history.append({"epoch": epoch, "step": self.step, **logs})
        if self.seconds is not None:
            write_history(self.history_path, self.history)

    def keep_best(self) -> Scores:
        """Set the weights to those kept, and return their epoch and all their scores."""
        restore(self.variables, self.best, self.path)
        if self.validation and not self.best_scores.keys() - {"epoch", "loss"}:
            self.best_scores |= self.validation(self.stage.part)
        if "epoch" in self.best_scores:
            early = f", as the next {self.stage.patience} were no better" if self.step < self.steps else ""
            epoch, scores = self.best_scores["epoch"], describe(self.best_scores)
            logger.info("%s: kept epoch %d%s; validation: %s", self.name, epoch, early, scores)
        return self.best_scores
