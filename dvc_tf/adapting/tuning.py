"""Train the adapter on cached lessons. A round's batches follow from its number, so resuming is exact."""

import collections
import dataclasses
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf

from dvc_tf import progress, storage
from dvc_tf.adapting import cache
from dvc_tf.adapting.cache import Example, Said
from dvc_tf.adapting.network import PADDING, DecoderTop
from dvc_tf.errors import DvcError
from dvc_tf.models.padding import pad_stack
from dvc_tf.training.batches import read_ahead
from dvc_tf.training.cluster import find_cluster
from dvc_tf.training.optimizer import FusedAdam
from dvc_tf.training.trainer import Trainer

logger = logging.getLogger("dvc_tf.adapt")

COMMON_TOKENS = 1000
FEW_SENTENCES, FEW_STEPS = 200, 50
MOST_DRIFT = 0.5
"""The mean gap, in nats a token, between these layers and the runtime's, which rounds to integers."""


@dataclasses.dataclass(frozen=True)
class Schedule:
    """A step takes all sentences of some `events`. The held-out loss is read after each round.

    `loyalty` to the unadapted model fades once there are more than FEW_SENTENCES to learn from.
    `most_steps` gives way where one pass over the events takes more. The `learning_rate` is that of
    FEW_STEPS, and falls with the root of a longer training.
    """

    rank: int = 16
    learning_rate: float = 8e-4
    loyalty: float = 0.3
    events: int = 8
    passes: float = 3
    most_steps: int = 128
    rounds: int = 4


class Tuned(NamedTuple):
    """`losses` are the held-out ones, in nats a token: before training, and after each round."""

    adapter: dict[str, np.ndarray]
    max_tokens: int
    losses: list[float]


def batch_of(folder: str, examples: Sequence[Example]) -> dict[str, np.ndarray]:
    parts = collections.defaultdict(list)
    for stem, sentences in examples:
        past, known = cache.read_seen(folder, stem).past, cache.read_said(folder, stem)
        said: list[Said] = [known[sentence] for sentence in sentences]
        parts["past"].append(past)
        parts["size"].append(np.array(past.shape[2], np.int32))
        parts["features"].append(np.concatenate([one.states for one in said]))
        parts["places"].append(np.concatenate([np.arange(len(one.targets), dtype=np.int32) for one in said]))
        for name in ("targets", "likeliest", "theirs", "log_probs"):
            parts[name].append(np.concatenate([getattr(one, name) for one in said]))
    return {name: pad_stack(arrays, PADDING if name == "targets" else 0) for name, arrays in parts.items()}


def check_equal(top: DecoderTop, batch: dict[str, np.ndarray]) -> float:
    """Before training, these layers must say what the runtime said. Returns the mean gap."""
    ours = top.log_probs({name: tf.constant(x) for name, x in batch.items()}).numpy()
    gap = float(np.abs(ours - batch["log_probs"][batch["targets"] != PADDING]).mean())
    if not gap <= MOST_DRIFT:
        raise DvcError(
            f"this describer cannot be adapted: its last layers in Keras are {gap:.2f} nats a token away "
            "from those that run it. Try DVC_TF_PRECISION=float32"
        )
    return gap


class Tuning:
    """`checkpoint` is the file from which a killed run goes on."""

    def __init__(
        self, folder: str, train: Sequence[Example], held: Sequence[Example], schedule: Schedule
    ) -> None:
        self._folder, self._train, self._held, self._schedule = folder, train, held, schedule
        one_pass = len(train) / schedule.events
        steps = min(schedule.passes * one_pass, max(schedule.most_steps, one_pass))
        self._steps = math.ceil(steps / schedule.rounds)
        name = cache.name_of(train, held, dataclasses.asdict(schedule))
        self.checkpoint = storage.join(folder, f"{name}.training.safetensors")

    def run(self, files: Sequence[Path]) -> Tuned:
        """The weights of the round with the least held-out loss."""
        schedule, tokens, lengths = self._schedule, collections.Counter[int](), []
        for stem, _ in (*self._train, *self._held):  # Inside a dataset, a damaged file would be a traceback.
            cache.read_seen(self._folder, stem)
        for stem, sentences in self._train:
            known = cache.read_said(self._folder, stem)
            for sentence in sentences:
                tokens.update(known[sentence].targets.tolist())
                lengths.append(len(known[sentence].targets))
        steps = self._steps * schedule.rounds
        common = [token for token, _ in tokens.most_common(COMMON_TOKENS)]
        loyalty = schedule.loyalty * min(1.0, FEW_SENTENCES / len(lengths)) ** 0.5
        highest = schedule.learning_rate * min(1.0, FEW_STEPS / steps) ** 0.5
        with find_cluster().strategy.scope():
            top = DecoderTop(files, schedule.rank, loyalty, common)
            rate = keras.optimizers.schedules.CosineDecay(
                0.0, steps, warmup_target=highest, warmup_steps=max(steps // 20, 1)
            )
            trainer = Trainer(top)
            trainer.compile(FusedAdam(rate, epsilon=1e-8, global_clipnorm=1.0))
            trainer.optimizer.build(top.trainable_weights)
        gap = check_equal(top, batch_of(self._folder, self._held[:4]))
        logger.info("Before training, the Keras layers are within %.3f nats a token of the runtime", gap)

        variables = [*top.trainable_weights, *trainer.optimizer.variables]
        best, losses = self._restore(variables) or (top.adapter(), [self._held_loss(trainer)])
        with progress.bar("Training", steps, initial=(len(losses) - 1) * self._steps, unit="step") as bar:
            tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
            for number in range(len(losses) - 1, schedule.rounds):
                trainer.fit(
                    self._dataset(self._round(number)),
                    steps_per_epoch=self._steps,
                    verbose=0,
                    callbacks=[tick],
                )
                losses.append(self._held_loss(trainer))
                if losses[-1] == min(losses):
                    best = top.adapter()
                self._save(variables, best, losses)
        return Tuned(best, math.ceil(1.25 * np.quantile(lengths, 0.95)), losses)

    def _round(self, number: int) -> list[list[Example]]:
        """Each pass takes every event once."""
        size, examples, orders = self._schedule.events, [], {}
        for place in range(number * self._steps * size, (number + 1) * self._steps * size):
            turn, index = divmod(place, len(self._train))
            if turn not in orders:
                orders[turn] = np.random.default_rng(turn).permutation(len(self._train))
            examples.append(self._train[orders[turn][index]])
        return [examples[first : first + size] for first in range(0, len(examples), size)]

    def _dataset(self, batches: Sequence[Sequence[Example]]) -> tf.data.Dataset:
        def read() -> Iterator[dict[str, np.ndarray]]:
            return (batch_of(self._folder, examples) for examples in batches)

        signature = {}
        for name, x in batch_of(self._folder, batches[0][:1]).items():
            shape = [None, *x.shape[1:3], None, x.shape[4]] if name == "past" else [None, None, *x.shape[2:]]
            signature[name] = tf.TensorSpec(shape[: x.ndim], x.dtype)
        return read_ahead(tf.data.Dataset.from_generator(read, output_signature=signature), 1)

    def _held_loss(self, trainer: Trainer) -> float:
        size = self._schedule.events
        batches = [self._held[first : first + size] for first in range(0, len(self._held), size)]
        scores = trainer.evaluate(self._dataset(batches), steps=len(batches), verbose=0, return_dict=True)
        return float(scores["cross_entropy"])

    def _save(
        self, variables: Sequence[keras.Variable], best: dict[str, np.ndarray], losses: list[float]
    ) -> None:
        state = {f"variable {place}": np.array(x.numpy()) for place, x in enumerate(variables)}
        storage.write_bytes(
            self.checkpoint, safetensors.numpy.save(state | best | {"losses": np.array(losses)})
        )

    def _restore(
        self, variables: Sequence[keras.Variable]
    ) -> tuple[dict[str, np.ndarray], list[float]] | None:
        if not storage.exists(self.checkpoint):
            return None
        state = safetensors.numpy.load(storage.read_bytes(self.checkpoint))
        for place, variable in enumerate(variables):
            variable.assign(state.pop(f"variable {place}"))
        losses = state.pop("losses").tolist()
        logger.info("Training goes on after round %d of %d", len(losses) - 1, self._schedule.rounds)
        return state, losses
