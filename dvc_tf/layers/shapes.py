"""One set of equations for two kinds of graph.

In a plain graph a size may follow from values, such as the number of real events, so padding costs nothing.
XLA fixes every size when it compiles. There the same code takes a bound that follows from the inputs' shapes,
and what lies beyond the real size counts for nothing.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

T = TypeVar("T")


def compiled(function: Callable[[], T]) -> T:
    """`function()` as one XLA program, which compiles for each new shape of the tensors that it reads."""
    return tf.function(function, jit_compile=True, autograph=False)()


def fixed() -> bool:
    """Whether XLA will compile what is being traced."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def longest(lengths: tf.Tensor, bound: tf.Tensor) -> tf.Tensor:
    """A size that holds any of `lengths`, and at least 1. `bound` is one that follows from shapes alone."""
    return bound if fixed() else tf.maximum(tf.reduce_max(lengths), 1)


def repeat(times: tf.Tensor | int, body: Callable[..., Any], start: Any, invariants: Any = None) -> Any:
    """`start = body(*start)`, that many `times`. The first of `start` counts the turns from 0."""
    if fixed():  # XLA needs the count, to make room for what the gradient reads.
        return tf.while_loop(lambda *_: True, body, start, invariants, maximum_iterations=times)
    return tf.while_loop(lambda turn, *_: turn < times, body, start, invariants)


class Packing:
    """The n entries of a `mask` that are true, in order.

    Under XLA n is the mask's size. The real entries come first, and the last of them fills the rest.
    """

    def __init__(self, mask: tf.Tensor) -> None:
        self.shape = tf.shape(mask, tf.int64)
        self.count = tf.math.count_nonzero(mask, dtype=tf.int32)
        self.places = self._padded_places(mask) if fixed() else tf.where(mask)
        """[n, the mask's rank] int64"""

    def _padded_places(self, mask: tf.Tensor) -> tf.Tensor:
        flat, numbers = tf.reshape(mask, [-1]), tf.range(tf.size(mask))
        ranks = tf.where(flat, tf.cumsum(tf.cast(flat, tf.int32)) - 1, -1)
        order = tf.math.unsorted_segment_sum(numbers, ranks, tf.size(mask))
        order = tf.gather(order, tf.minimum(numbers, tf.maximum(self.count - 1, 0)))
        strides = tf.math.cumprod(self.shape, exclusive=True, reverse=True)
        return tf.cast(order, tf.int64)[:, None] // strides % self.shape

    def pack(self, values: tf.Tensor) -> tf.Tensor:
        """[*mask, ...] to [n, ...]."""
        return tf.gather_nd(values, self.places)

    def real(self, packed: tf.Tensor) -> tf.Tensor:
        """[n, ...] with zeros for whatever only fills it."""
        if not fixed():
            return packed
        real = tf.reshape(tf.range(tf.shape(packed)[0]) < self.count, [-1] + [1] * (packed.shape.rank - 1))
        return tf.where(real, packed, tf.zeros([], packed.dtype))

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        """[n, ...] to [*mask, ...], padded with zeros."""
        shape = tf.concat([self.shape, tf.shape(packed, tf.int64)[1:]], 0)
        padded = tf.scatter_nd(self.places, self.real(packed), shape)
        return tf.ensure_shape(padded, [*[None] * self.shape.shape[0], *packed.shape[1:]])
