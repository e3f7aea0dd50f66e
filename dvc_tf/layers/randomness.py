"""Random numbers that follow from one seed for each update and replica.

Keras's Dropout draws the same mask on every replica, and its state is no part of a checkpoint. Here the
train step opens `seeded(seed)`, and each draw inside takes the next stateless seed. So replicas differ, and
a resumed run repeats an unbroken one. Outside such a block, draws use TensorFlow's global generator.

A draw gives the same numbers with and without XLA, and however far its batch is padded.
"""

import contextlib
import itertools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

from dvc_tf.layers import shapes

_PHILOX, _MIXING_KEY = 1, 0x02461E293EC8F720
_stream: ContextVar[tuple[tf.Tensor, Iterator[int]] | None] = ContextVar("random_stream", default=None)


def _generator(seed: tf.Tensor) -> dict[str, Any]:
    """Philox's state for a seed. XLA's own op for this drops half of the seed, so there it is spelt out."""
    if not shapes.fixed():
        key, counter = tf.raw_ops.StatelessRandomGetKeyCounter(seed=seed)
        return {"key": key, "counter": counter, "alg": _PHILOX}
    key, counter = tf.constant([_MIXING_KEY], tf.uint64), tf.bitcast(seed, tf.uint64)
    mixed = tf.raw_ops.StatelessRandomUniformFullIntV2(shape=[2], key=key, counter=counter, alg=_PHILOX)
    return {"key": mixed[:1], "counter": mixed * tf.constant([0, 1], tf.uint64), "alg": _PHILOX}


def bits(size: tf.Tensor | int, seed: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """[size] integers from all of `dtype`'s range."""
    return tf.raw_ops.StatelessRandomUniformFullIntV2(shape=[size], dtype=dtype, **_generator(seed))


def fold_in(seed: tf.Tensor, value: tf.Tensor | int) -> tf.Tensor:
    """A new [2] int64 seed that depends on `seed` and `value`."""
    mixed = tf.cast(seed, tf.int64) + tf.stack([tf.constant(0, tf.int64), tf.cast(value, tf.int64)])
    return bits(2, mixed, tf.int64)


@contextlib.contextmanager
def seeded(seed: tf.Tensor | tuple[int, int]) -> Iterator[None]:
    """Make every draw in the block a function of `seed`. In a graph loop, open one for each iteration."""
    token = _stream.set((tf.cast(seed, tf.int64), itertools.count()))
    try:
        yield
    finally:
        _stream.reset(token)


def next_seed() -> tf.Tensor:
    """A [2] int64 seed for one draw."""
    stream = _stream.get()
    if stream is None:
        return tf.random.uniform([2], maxval=2**62, dtype=tf.int64)
    return fold_in(stream[0], next(stream[1]))


def _floats(shape: tf.Tensor | list[tf.Tensor], seed: tf.Tensor) -> tf.Tensor:
    if not shapes.fixed():
        return tf.raw_ops.StatelessRandomUniformV2(shape=shape, **_generator(seed))
    # TensorFlow makes a float of a word's low 23 bits, where XLA's op would take the high ones.
    words = tf.bitwise.bitwise_and(bits(tf.reduce_prod(shape), seed, tf.int32), 2**23 - 1)
    return tf.reshape(tf.cast(words, tf.float32) * 2.0**-23, shape)


def uniform(shape: tf.Tensor | list[tf.Tensor | int], *counts: tf.Tensor) -> tf.Tensor:
    """Numbers in [0, 1). Axis 0 may be padded freely; for axes 1, 2, ..., `counts` tell what is real."""
    shape, seed = tf.convert_to_tensor(shape), next_seed()
    if not counts:
        return _floats(shape, seed)
    sizes, real = tf.unstack(shape), [tf.reduce_max(count) for count in counts]
    rest = sizes[1 + len(real) :]
    if not shapes.fixed():
        drawn = _floats([sizes[0], *real, *rest], seed)
        return tf.pad(drawn, tf.stack([tf.zeros_like(shape), shape - tf.shape(drawn)], 1))
    # The numbers are one stream, whatever the shape. Each entry takes those of its place without padding.
    places = tf.range(sizes[0])
    for size, count in zip(sizes[1:], real, strict=False):
        places = places[..., None] * count + tf.range(size)
    return tf.gather(_floats([tf.size(places), *rest], seed), places)


def dropout(values: tf.Tensor, rate: float, training: bool | None, *counts: tf.Tensor) -> tf.Tensor:
    """Drop the share `rate` of the values while training. `counts` are as for `uniform`."""
    if not training or rate == 0:
        return values
    return values * (tf.cast(uniform(tf.shape(values), *counts) >= rate, values.dtype) / (1 - rate))
