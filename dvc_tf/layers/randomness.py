"""Random numbers that follow from one seed for each update and replica.

Keras's Dropout draws the same mask on every replica, and its state is no part of a checkpoint. Here the
train step opens `seeded(seed)`, and each draw inside takes the next stateless seed. So replicas differ, and
a resumed run repeats an unbroken one. Outside such a block, draws use TensorFlow's global generator.
"""

import contextlib
import itertools
from collections.abc import Iterator
from contextvars import ContextVar

import tensorflow as tf

_stream: ContextVar[tuple[tf.Tensor, Iterator[int]] | None] = ContextVar("random_stream", default=None)


def fold_in(seed: tf.Tensor, value: tf.Tensor | int) -> tf.Tensor:
    """A new [2] int64 seed that depends on `seed` and `value`."""
    mixed = tf.cast(seed, tf.int64) + tf.stack([tf.constant(0, tf.int64), tf.cast(value, tf.int64)])
    return tf.raw_ops.StatelessRandomUniformFullInt(shape=[2], seed=mixed, dtype=tf.int64)


@contextlib.contextmanager
def seeded(seed: tf.Tensor | tuple[int, int]) -> Iterator[None]:
    """Make every draw in the block a function of `seed`. In a graph loop, open one for each iteration."""
    token = _stream.set((tf.cast(seed, tf.int64), itertools.count()))
    try:
        yield
    finally:
        _stream.reset(token)


def next_seed() -> tf.Tensor:
    """A [2] int64 seed for one `tf.random.stateless_*` call."""
    stream = _stream.get()
    if stream is None:
        return tf.random.uniform([2], maxval=2**62, dtype=tf.int64)
    return fold_in(stream[0], next(stream[1]))


def uniform(shape: tf.Tensor | list[tf.Tensor | int]) -> tf.Tensor:
    return tf.random.stateless_uniform(shape, next_seed(), alg="philox")


def dropout(values: tf.Tensor, rate: float, training: bool | None) -> tf.Tensor:
    """Drop the share `rate` of the values while training."""
    if not training or rate == 0:
        return values
    return values * (tf.cast(uniform(tf.shape(values)) >= rate, values.dtype) / (1 - rate))
