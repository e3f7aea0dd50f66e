"""ResNet (He et al., 2016), from weights with timm's names. A row is the last stage's average."""

from typing import Any

import numpy as np
from PIL import Image

from dvc_tf.hub.graph import Graph, Value
from dvc_tf.hub.view import View

KINDS = {"resnet18": 512, "resnet34": 512, "resnet50": 2048, "resnet101": 2048, "resnet152": 2048}
HAS_PREPROCESSOR = False


def describe(config: dict[str, Any], preprocessor: dict[str, Any]) -> tuple[int, View]:
    timm = config["pretrained_cfg"]
    side, resample = timm["input_size"][-1], Image.Resampling[timm["interpolation"].upper()]
    view = View(side, int(side / timm["crop_pct"]), resample, tuple(timm["mean"]), tuple(timm["std"]), True)
    return KINDS[config["architecture"]], view


def pictures(graph: Graph, config: dict[str, Any], view: View) -> Value:
    x = feature_map(graph, graph.op("Transpose", view.images(graph), perm=[0, 3, 1, 2]))
    return graph.op("Flatten", graph.op("GlobalAveragePool", x))


def feature_map(graph: Graph, x: Value, prefix: str = "") -> Value:
    """From images [N, 3, H, W] to the last stage's [N, D, H / 32, W / 32]."""
    x = graph.op("Relu", _convolution(graph, x, f"{prefix}conv1", f"{prefix}bn1", 2))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        for index, name in enumerate(graph.weights.layers(f"{prefix}layer{stage}")):
            x = _block(graph, x, name, 2 if stage > 1 and index == 0 else 1)
    return x


def _block(graph: Graph, x: Value, name: str, stride: int) -> Value:
    y = x
    for i, step in enumerate([1, stride, 1] if f"{name}.conv3.weight" in graph.weights else [stride, 1], 1):
        y = _convolution(
            graph, y if i == 1 else graph.op("Relu", y), f"{name}.conv{i}", f"{name}.bn{i}", step
        )
    if f"{name}.downsample.0.weight" in graph.weights:
        x = _convolution(graph, x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return graph.op("Relu", graph.op("Add", y, x))


def _convolution(graph: Graph, x: Value, name: str, norm: str, stride: int) -> Value:
    """A convolution with its batch normalisation folded in."""
    weights = graph.weights
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{name}.weight"] * scale[:, None, None, None]
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return graph.op("Conv", x, kernel, bias, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)
