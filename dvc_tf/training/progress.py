"""A stage's state between updates: its step, its averaged and best weights, and its checkpoint."""

import json
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.recipes.config import Stage
from dvc_tf.system.weights import Arrays, load_arrays, restore, save_arrays, snapshot
from dvc_tf.training.validation import Scores, merit

logger = logging.getLogger(__name__)


def describe(scores: Scores) -> str:
    return "  ".join(f"{name} {100 * value:.2f}" for name, value in scores.items())


class Progress(keras.callbacks.Callback):
    """Validates, keeps the best weights, and saves all that a resumed stage needs in one file.

    Args:
        name: The stage's name.
        stage: Its settings.
        variables: The weights that it trains.
        optimizer: Its built optimizer.
        steps: (in an epoch, in all).
        validate: Scores the weights as they stand, if there are videos to do so.
        path: The checkpoint.
        seconds: The least time between checkpoints, or None for a worker that does not write.
    """

    def __init__(
        self,
        name: str,
        stage: Stage,
        variables: Mapping[str, keras.Variable],
        optimizer: keras.optimizers.Optimizer,
        steps: tuple[int, int],
        validate: Callable[[], Scores] | None,
        path: str,
        seconds: float | None,
    ) -> None:
        super().__init__()
        self.name, self.stage, self.variables, self.validate = name, stage, variables, validate
        self.slots = {str(i): variable for i, variable in enumerate(optimizer.variables)}
        self.steps_per_epoch, self.steps = steps
        self.path, self.seconds, self.saved_at = path, seconds, time.monotonic()
        self.step = 0
        self.average: Arrays = {}
        self.best: Arrays = {}
        self.best_scores: Scores = {}

    def resume(self) -> None:
        if not storage.exists(self.path):
            return
        groups: dict[str, Arrays] = {
            group: {} for group in ("weights", "optimizer", "average", "best", "state")
        }
        for key, array in load_arrays(self.path).items():
            group, _, name = key.partition("/")
            groups[group][name] = array
        restore(self.variables, groups["weights"], self.path)
        restore(self.slots, groups["optimizer"], self.path)
        self.average, self.best = groups["average"], groups["best"]
        self.step, self.best_scores = json.loads(str(groups["state"]["json"]))
        logger.info("%s: going on from step %d of %d", self.name, self.step, self.steps)

    def _save(self) -> None:
        if self.seconds is None:
            return
        groups = {
            "weights": snapshot(self.variables),
            "optimizer": snapshot(self.slots),
            "average": self.average,
            "best": self.best,
            "state": {"json": np.array(json.dumps([self.step, self.best_scores]))},
        }
        save_arrays(
            self.path, {f"{group}/{k}": v for group, arrays in groups.items() for k, v in arrays.items()}
        )
        self.saved_at = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step += 1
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
        line = "  ".join(f"{name} {value:.3f}" for name, value in logs.items())
        if self.validate is None:
            self.best = candidate
        elif (epoch + 1) % self.stage.validate_every == 0 or self.step == self.steps:
            restore(self.variables, candidate, self.path)
            scores = self.validate()
            restore(self.variables, current, self.path)
            better = not self.best or merit(self.stage, scores) >= merit(self.stage, self.best_scores)
            if better or self.stage.keep == "last":
                self.best, self.best_scores = candidate, scores
            logs.update({f"val_{name}": value for name, value in scores.items()})
            line += f" | validation: {describe(scores)}"
        logger.info(
            "%s, epoch %d of %d: %s", self.name, epoch + 1, -(-self.steps // self.steps_per_epoch), line
        )
        self._save()
