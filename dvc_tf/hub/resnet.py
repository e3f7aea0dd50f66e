"""ResNet (He et al., 2016) for inference, from weights with timm's names."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

Layer = Callable[[tf.Tensor], tf.Tensor]
Weights = dict[str, np.ndarray]


def resnet(weights: Weights) -> Layer:
    """Normalised images [N, H, W, 3] to the last stage's average [N, D]."""
    stem = _convolution(weights, "conv1", "bn1", 2)
    blocks = []
    for stage in range(1, 5):
        depth = len({name.split(".")[1] for name in weights if name.startswith(f"layer{stage}.")})
        for index in range(max(1, depth)):
            blocks.append(_block(weights, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1))

    def network(images: tf.Tensor) -> tf.Tensor:
        x = tf.pad(tf.nn.relu(stem(images)), [[0, 0], [1, 1], [1, 1], [0, 0]])
        x = tf.nn.max_pool2d(x, 3, 2, "VALID")
        for block in blocks:
            x = block(x)
        return tf.reduce_mean(x, [1, 2])

    return network


def _block(weights: Weights, name: str, stride: int) -> Layer:
    strides = [1, stride, 1] if f"{name}.conv3.weight" in weights else [stride, 1]
    *inner, last = (
        _convolution(weights, f"{name}.conv{i}", f"{name}.bn{i}", step) for i, step in enumerate(strides, 1)
    )
    shortcut: Layer = tf.identity
    if f"{name}.downsample.0.weight" in weights:
        shortcut = _convolution(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride)

    def block(x: tf.Tensor) -> tf.Tensor:
        y = x
        for convolution in inner:
            y = tf.nn.relu(convolution(y))
        return tf.nn.relu(last(y) + shortcut(x))

    return block


def _convolution(weights: Weights, name: str, norm: str, stride: int) -> Layer:
    """A convolution with its batch normalisation folded in."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = tf.constant(weights[f"{name}.weight"].transpose(2, 3, 1, 0) * scale)
    bias = tf.constant(weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale)
    margin = [kernel.shape[0] // 2] * 2
    # With a stride, TensorFlow's "SAME" pads one side more than the other, which PyTorch does not.
    padding = "SAME" if stride == 1 else [[0, 0], margin, margin, [0, 0]]
    return lambda x: tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), bias)
