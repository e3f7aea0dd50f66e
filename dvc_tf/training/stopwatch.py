"""Times work once it is warm. The first time may trace a graph or compile it."""

import statistics
import time
from collections.abc import Callable

import keras
import tensorflow as tf

ENOUGH_SECONDS, MOST_ROUNDS = 1.0, 8
"""Work is repeated until its warm rounds have taken this long, or until this many rounds."""


def _is_enough(rounds: list[float]) -> bool:
    return len(rounds) >= MOST_ROUNDS or (len(rounds) > 1 and sum(rounds[1:]) >= ENOUGH_SECONDS)


class Stopwatch:
    def __init__(self) -> None:
        self._started, self._timed = time.perf_counter(), 0.0

    @property
    def untimed(self) -> float:
        """The seconds since it was made that were no warm round: those of loading, tracing and the like."""
        return time.perf_counter() - self._started - self._timed

    def _usual(self, rounds: list[float]) -> float:
        self._timed += sum(rounds[1:])
        return statistics.median(rounds[1:])

    def call(self, work: Callable[[], object], first: Callable[[], object] | None = None) -> float:
        """The seconds of one call. `first` warms it up, if that should be other work."""
        if first and tf.config.get_visible_devices("GPU"):  # It tunes its kernels for each new shape.
            first()
            first = None
        rounds: list[float] = []
        while not _is_enough(rounds):
            start = time.perf_counter()
            (work if rounds else first or work)()
            rounds.append(time.perf_counter() - start)
        return self._usual(rounds)

    def fit(self, trainer: keras.Model, dataset: tf.data.Dataset, steps: int) -> float:
        """The seconds of the dataset's first `steps` batches. Rounds repeat them, so no shape is new."""
        rounds: list[float] = []
        starts: list[float] = []

        def end_round(*_: object) -> None:
            rounds.append(time.perf_counter() - starts[-1])
            trainer.stop_training = _is_enough(rounds)

        timer = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda *_: starts.append(time.perf_counter()), on_epoch_end=end_round
        )
        same = dataset.take(steps).repeat().prefetch(2)
        trainer.fit(same, epochs=MOST_ROUNDS, steps_per_epoch=steps, callbacks=[timer], verbose=0)
        return self._usual(rounds)
