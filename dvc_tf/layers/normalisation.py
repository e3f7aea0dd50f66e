"""What happens to features before any model sees them."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Video


def pool_rows(video: Video, stride: int) -> Video:
    """Average the rows into ceil(T / stride) equal parts, so that they still cover the video evenly."""
    if stride == 1:
        return video
    batch, size = tf.shape(video.features)[0], tf.shape(video.features)[1]
    num_rows, width = (video.num_rows + stride - 1) // stride, (size + stride - 1) // stride
    place = (tf.range(size, dtype=tf.float64) + 0.5) * tf.cast(num_rows / video.num_rows, tf.float64)[:, None]
    part = tf.where(video.mask, tf.cast(place, tf.int32) + tf.range(batch)[:, None] * width, -1)
    sums = tf.math.unsorted_segment_sum(video.features, part, batch * width)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(part, tf.float32), part, batch * width)
    pooled = tf.reshape(sums / tf.maximum(counts, 1.0)[:, None], [batch, width, video.features.shape[-1]])
    return video._replace(features=pooled, num_rows=num_rows)


def pooled_from(row: int, num_rows: int, stride: int) -> range:
    """Those of a video's `num_rows` that `pool_rows` averages into `row`."""
    parts = (np.arange(num_rows) + 0.5) * (math.ceil(num_rows / stride) / num_rows)
    return range(*np.searchsorted(parts, [row, row + 1]))


def _blocks(videos: Iterable[np.ndarray], rows: int) -> Iterator[np.ndarray]:
    """The videos' rows, joined into blocks that are worth a matrix product."""
    pending: list[np.ndarray] = []
    for features in videos:
        pending.append(features)
        if sum(map(len, pending)) >= rows:
            yield np.concatenate(pending)
            pending = []
    if pending:
        yield np.concatenate(pending)


@keras.saving.register_keras_serializable("dvc_tf")
class FeatureNormalisation(keras.layers.Layer):
    """Standardisation, then PCA, fitted by `adapt`: [..., width] to [..., pca or width].

    Args:
        width: D.
        standardise: "channel" gives each channel zero mean and unit variance; "scalar" uses one mean and
            variance for all; "none" leaves the scale alone.
        pca: The number of principal components to keep, if any. They are scaled to a mean variance of one.

    Example:
        >>> layer = FeatureNormalisation(1)
        >>> layer.adapt([np.array([[1.0], [3.0]])])
        >>> layer(tf.constant([[2.0], [4.0]])).numpy().tolist()
        [[0.0], [2.0]]
    """

    def __init__(
        self,
        width: int,
        standardise: Literal["channel", "scalar", "none"] = "channel",
        pca: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if pca and pca > width:
            raise ValueError(f"pca ({pca}) exceeds the width of the features ({width})")
        self.width, self.standardise, self.pca = width, standardise, pca
        self.autocast = False  # Raw features may not fit in 16 bits.
        fitted = functools.partial(self.add_weight, dtype="float32", trainable=False, autocast=False)
        self.mean = fitted(name="mean", shape=(width,), initializer="zeros")
        self.scale = fitted(name="scale", shape=(width,), initializer="ones")
        if pca:
            self.components = fitted(name="components", shape=(width, pca))

    def adapt(self, videos: Iterable[np.ndarray]) -> None:
        """Fit to the rows [T, D] of the training videos, in one pass and constant memory."""
        count, origin = 0, np.zeros(self.width)
        total, squares = np.zeros(self.width), np.zeros(self.width)
        products = np.zeros((self.width, self.width) if self.pca else (0, 0))
        for features in _blocks(videos, 2048):
            if not count:  # Summing around a typical row keeps the variance's digits.
                origin = features.mean(0, dtype=np.float64)
            rows = features - origin
            count += len(rows)
            total += rows.sum(0)
            squares += np.einsum("td,td->d", rows, rows)
            if self.pca:
                products += rows.T @ rows
        offset = total / count
        mean, variance = origin + offset, np.maximum(squares / count - offset**2, 0)
        scale = np.ones(self.width)
        if self.standardise == "scalar":
            scale /= np.sqrt(variance.mean() + mean.var()) or 1.0
        elif self.standardise == "channel":
            # The floor keeps a channel that barely moves in training from exploding on new videos.
            scale /= np.sqrt(np.maximum(variance, (1e-3 * variance.mean()) or 1.0))
        if self.pca:
            covariance = (products / count - np.outer(offset, offset)) * np.outer(scale, scale)
            values, vectors = np.linalg.eigh(covariance)
            spread = np.sqrt(max(values[-self.pca :].mean(), 0)) or 1.0
            self.components.assign(vectors[:, ::-1][:, : self.pca] / spread)
        elif self.standardise != "channel":
            mean = np.full(self.width, mean.mean() if self.standardise == "scalar" else 0.0)
        self.mean.assign(mean)
        self.scale.assign(scale)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        features = (tf.cast(features, tf.float32) - self.mean) * self.scale
        if self.pca:
            features = tf.tensordot(features, tf.convert_to_tensor(self.components), 1)
        return tf.cast(features, self.compute_dtype)
