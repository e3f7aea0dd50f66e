"""A large matrix laid out for a CPU to multiply a few rows by it, again and again.

A general matrix product first copies the matrix into narrow strips, which for a few rows takes as long as the
arithmetic. Panels are such strips, cut once for all the steps of a loop.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

_EXTENSIONS = np.show_config("dicts").get("SIMD Extensions", {}).get("found", [])
WIDTH = 64 if any(name.startswith(("AVX512", "X86_V4")) for name in _EXTENSIONS) else 16
"""The columns that oneDNN's kernel holds in its registers. Another width can be slower than no panels."""


class Rows(NamedTuple):
    """Some of N rows, and at least one."""

    indices: tf.Tensor
    """[n]"""
    places: tf.Tensor
    """[N]: each row's place among the n, where it has one."""
    weights: tf.Tensor
    """[N, 1]: one for these rows, and zero for the others."""

    @classmethod
    def where(cls, chosen: tf.Tensor) -> "Rows":
        """The rows that are `chosen` [N], and the first."""
        ones = tf.cast(chosen | (tf.range(tf.size(chosen)) == 0), tf.int32)
        indices = tf.reshape(tf.where(ones), [-1])
        return cls(indices, tf.cumsum(ones) - 1, tf.expand_dims(tf.cast(ones, tf.float32), 1))


def cut(matrix: tf.Tensor, transposed: bool = False) -> tf.Tensor:
    """The panels [P, C, WIDTH] of a `matrix` [C, U], or of one given as its transpose."""
    depth, width = matrix.shape[::-1] if transposed else matrix.shape
    if extra := -width % WIDTH:
        matrix = tf.pad(matrix, [[0, extra], [0, 0]] if transposed else [[0, 0], [0, extra]])
    if transposed:
        return tf.transpose(tf.reshape(matrix, [-1, WIDTH, depth]), [0, 2, 1])
    return tf.transpose(tf.reshape(matrix, [depth, -1, WIDTH]), [1, 0, 2])


def times(inputs: tf.Tensor, panels: tf.Tensor, width: int, rows: Rows | None = None) -> tf.Tensor:
    """`inputs` [N, C] times the matrix [C, width]. With `rows`, only those; the others give zeros."""
    chosen = inputs if rows is None else tf.gather(inputs, rows.indices)
    parts = tf.matmul(tf.expand_dims(tf.cast(chosen, panels.dtype), 0), panels)
    count, size = panels.shape[0], tf.shape(chosen)[0]
    # A gather joins the parts several times faster than oneDNN's transpose does.
    order = tf.expand_dims(tf.range(size) if rows is None else rows.places, 1) + tf.range(count) * size
    joined = tf.reshape(tf.gather(tf.reshape(parts, [-1, WIDTH]), order), [-1, count * WIDTH])
    result = tf.cast(joined[:, :width] if width % WIDTH else joined, inputs.dtype)
    return result if rows is None else result * tf.cast(rows.weights, result.dtype)
