"""The parts of a transformer that normalises before each sublayer, with the transformers library's names.

Shapes: N images or texts, P patches or tokens, D channels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dvc_tf.hub.graph import Graph, Value


@dataclass(frozen=True)
class Transformer:
    """`activation` is an ONNX operator. A normalisation that has no bias is RMSNorm."""

    graph: Graph
    heads: int
    epsilon: float
    activation: str = "FastGelu"

    def norm(self, x: Value, name: str) -> Value:
        gain, bias = (self.graph.weights[f"{name}.{part}"] for part in ("weight", "bias"))
        return self.graph.op("LayerNormalization", x, gain, bias, epsilon=self.epsilon)

    def dense(self, x: Value, *names: str, norm: str | None = None) -> Value:
        """Some linear layers side by side, after the normalisation `norm`.

        Its gain and bias are folded into the layers, so that integers need not span the gain's range.
        """
        graph, weights = self.graph, self.graph.weights
        kernel = np.concatenate([weights[f"{name}.weight"] for name in names])
        bias = None
        if f"{names[0]}.bias" in weights:
            bias = np.concatenate([weights[f"{name}.bias"] for name in names])
        if norm is not None:
            gain, kind = weights[f"{norm}.weight"], "SimplifiedLayerNormalization"
            if f"{norm}.bias" in weights:
                kind = "LayerNormalization"
                bias = kernel @ weights[f"{norm}.bias"] + (0 if bias is None else bias)
            x = graph.op(kind, x, np.ones_like(gain), epsilon=self.epsilon, axis=-1)
            kernel *= gain
        return graph.linear(x, kernel, bias)

    def patches(self, images: Value, name: str, side: int, group: int = 1) -> tuple[Value, int]:
        """The patch embedding [N, P, D] of images [N, side, side, 3], and how many patches lie along a side.

        Patches come in squares of `group` x `group`.
        """
        graph = self.graph
        kernel = graph.weights[f"{name}.weight"].transpose(0, 2, 3, 1)
        size = kernel.shape[1]
        squares = side // size // group
        x = graph.op("Slice", images, [0, 0], [squares * group * size] * 2, [1, 2])
        x = graph.op("Reshape", x, [-1, squares, group, size, squares, group, size * 3])
        x = graph.op("Transpose", x, perm=[0, 1, 4, 2, 5, 3, 6])
        x = graph.op("Reshape", x, [0, -1, kernel[0].size])
        bias = graph.weights.get(f"{name}.bias")
        return graph.linear(x, kernel.reshape(len(kernel), -1), bias), squares * group

    def attention(self, x: Value, norm: str, projections: Sequence[str], output: str, **mask: Any) -> Value:
        parts = self.graph.split(self.dense(x, *projections, norm=norm), 3)
        return self.dense(self.graph.op("MultiHeadAttention", *parts, num_heads=self.heads, **mask), output)

    def mlp(self, x: Value, norm: str, name: str) -> Value:
        hidden = self.graph.op(self.activation, self.dense(x, f"{name}.fc1", norm=norm))
        return self.dense(hidden, f"{name}.fc2")

    def attend(self, x: Value, layer: str, **mask: Any) -> Value:
        """The first half of a layer of CLIP's family."""
        *projections, output = (f"{layer}.self_attn.{part}_proj" for part in ("q", "k", "v", "out"))
        return self.graph.op("Add", x, self.attention(x, f"{layer}.layer_norm1", projections, output, **mask))

    def feed(self, x: Value, layer: str) -> Value:
        """Its second half."""
        return self.graph.op("Add", x, self.mlp(x, f"{layer}.layer_norm2", f"{layer}.mlp"))

    def encoder(self, x: Value, tower: str, **mask: Any) -> Value:
        for layer in self.graph.weights.layers(f"{tower}encoder.layers"):
            x = self.feed(self.attend(x, layer, **mask), layer)
        return x

    def text(self, tokens: Value, **mask: Any) -> Value:
        """The text tower of CLIP's family: tokens [N, P] to states [N, P, D]."""
        graph, tower = self.graph, "text_model."
        table = graph.weights[f"{tower}embeddings.token_embedding.weight"]
        stored = graph.weights[f"{tower}embeddings.position_embedding.weight"]
        places = graph.op("Slice", stored, [0], graph.op("Shape", tokens, start=1))
        x = graph.op("Add", graph.op("Gather", table, tokens), places)
        return self.norm(self.encoder(x, tower, **mask), f"{tower}final_layer_norm")


def resize_positions(positions: np.ndarray, grid: int) -> np.ndarray:
    """PyTorch's bicubic interpolation (a = -0.75) of a square of embeddings [P, D] to [grid * grid, D]."""
    stored = round(len(positions) ** 0.5)
    centres = (np.arange(grid) + 0.5) * stored / grid - 0.5
    taps = np.floor(centres)[:, None].astype(int) + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    cubic = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    matrix = np.zeros((grid, stored), np.float32)
    np.add.at(matrix, (np.arange(grid)[:, None], taps.clip(0, stored - 1)), cubic)
    square = positions.reshape(stored, stored, -1)
    return np.einsum("ai,bj,ijd->abd", matrix, matrix, square, optimize=True).reshape(grid * grid, -1)
