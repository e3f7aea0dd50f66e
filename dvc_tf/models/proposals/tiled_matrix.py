"""A fixed sparse matrix that multiplies at the speed of a dense one."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each element's place among those of its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


class TiledMatrix:
    """Row r of R holds `values[r]` in the `columns[r]`, both [R, E]. Repeats add up.

    Rows with the same number in `tiles` [R] should use nearly the same columns. Each tile is then one small
    dense product with the columns that it uses. TensorFlow's own sparse product is several times slower.
    """

    def __init__(self, columns: np.ndarray, values: np.ndarray, tiles: np.ndarray) -> None:
        tiles, size = np.unique(tiles, return_inverse=True)[1], columns.max() + 1
        used, entry = np.unique((tiles[:, None] * size + columns).ravel(), return_inverse=True)
        down, across = _ranks(tiles), _ranks(used // size)
        self.shape = count, height, width = tiles.max() + 1, down.max() + 1, across.max() + 1
        self.values = values
        self.places = (tiles * height + down).astype(np.int32)
        self.entries = (self.places[:, None] * width + across[entry].reshape(values.shape)).astype(np.int32)
        # A tile is filled up with row 0 and column 0, whose entries there are zero.
        self.rows, self.columns = np.zeros((count, height), np.int32), np.zeros((count, width), np.int32)
        self.rows[tiles, down] = np.arange(len(tiles))
        self.columns[used // size, across] = used % size

    def times(self, matrices: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[B, columns, W] to [B, R, W]. One matrix and one tile at a time, so that the copies stay small.

        In `training` it has a gradient of its own, which is quicker and has no place in an export.
        """
        _, size, width = matrices.shape
        flat = tf.math.unsorted_segment_sum(self.values, self.entries, np.prod(self.shape))
        dense = tf.reshape(flat, self.shape)

        def forward(matrix: tf.Tensor) -> tf.Tensor:
            tiled = tf.map_fn(
                lambda tile: tf.matmul(tile[0], tf.gather(matrix, tile[1])),
                (dense, tf.constant(self.columns)),
                fn_output_signature=tf.float32,
                parallel_iterations=1,
            )
            return tf.gather(tf.reshape(tiled, [-1, width]), self.places)

        def backward(gradient: tf.Tensor) -> tf.Tensor:
            tiled = tf.matmul(dense, tf.gather(gradient, self.rows), transpose_a=True)
            order = np.argsort(self.columns, None, kind="stable").astype(np.int32)
            return tf.sparse.segment_sum(
                tf.reshape(tiled, [-1, width]), order, self.columns.ravel()[order], num_segments=size
            )

        def product(given: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            return (
                tf.map_fn(forward, given, parallel_iterations=1),
                lambda gradients: tf.map_fn(backward, gradients, parallel_iterations=1),
            )

        return tf.custom_gradient(product)(matrices) if training else product(matrices)[0]
