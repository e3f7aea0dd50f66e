"""DINOv2 (Oquab et al., 2023) and SigLIP's image tower (Zhai et al., 2023) for inference.

Both are vision transformers that normalise before each sublayer. Weights have the names that the
transformers library gives them. Shapes: N images, P patches, D channels.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

Layer = Callable[[tf.Tensor], tf.Tensor]
Weights = dict[str, np.ndarray]


def dinov2(weights: Weights, side: int, heads: int, epsilon: float) -> Layer:
    """Normalised images [N, side, side, 3] to the class token [N, D]."""
    weights = {name.removeprefix("dinov2."): value for name, value in weights.items()}
    patches, grid = _patches(weights, "embeddings.patch_embeddings.projection", side)
    stored = weights["embeddings.position_embeddings"][0]
    first = tf.constant(weights["embeddings.cls_token"] + stored[0])
    positions = tf.constant(_resize_positions(stored[1:], grid))
    sublayers = []
    for name in _layer_names(weights, "encoder.layer"):
        projections = [_dense(weights, f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]
        output = _dense(weights, f"{name}.attention.output.dense", weights[f"{name}.layer_scale1.lambda1"])
        mlp = _mlp(weights, f"{name}.mlp", False, weights[f"{name}.layer_scale2.lambda1"])
        sublayers.append((_norm(weights, f"{name}.norm1", epsilon), _attention(projections, output, heads)))
        sublayers.append((_norm(weights, f"{name}.norm2", epsilon), mlp))
    final = _norm(weights, "layernorm", epsilon)

    def network(images: tf.Tensor) -> tf.Tensor:
        x = tf.concat([tf.tile(first, [tf.shape(images)[0], 1, 1]), patches(images) + positions], 1)
        return final(_residual(sublayers, x)[:, 0])

    return network


def siglip(weights: Weights, side: int, heads: int, epsilon: float) -> Layer:
    """Normalised images [N, side, side, 3] to the attention-pooled embedding [N, D]."""
    weights = {name.removeprefix("vision_model."): value for name, value in weights.items()}
    patches, _ = _patches(weights, "embeddings.patch_embedding", side)
    positions = tf.constant(weights["embeddings.position_embedding.weight"])
    sublayers = []
    for name in _layer_names(weights, "encoder.layers"):
        projections = [_dense(weights, f"{name}.self_attn.{part}_proj") for part in "qkv"]
        attention = _attention(projections, _dense(weights, f"{name}.self_attn.out_proj"), heads)
        sublayers.append((_norm(weights, f"{name}.layer_norm1", epsilon), attention))
        sublayers.append((_norm(weights, f"{name}.layer_norm2", epsilon), _mlp(weights, f"{name}.mlp", True)))
    final = _norm(weights, "post_layernorm", epsilon)
    kernels, biases = (np.split(weights[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    projections = [_affine(kernel, bias) for kernel, bias in zip(kernels, biases, strict=True)]
    pool = _attention(projections, _dense(weights, "head.attention.out_proj"), heads)
    probe = tf.constant(weights["head.probe"])
    head = [(_norm(weights, "head.layernorm", epsilon), _mlp(weights, "head.mlp", True))]

    def network(images: tf.Tensor) -> tf.Tensor:
        x = final(_residual(sublayers, patches(images) + positions))
        return _residual(head, pool(x, tf.tile(probe, [tf.shape(images)[0], 1, 1])))[:, 0]

    return network


def _layer_names(weights: Weights, prefix: str) -> list[str]:
    names = (f"{prefix}.{index}" for index in itertools.count(1))
    further = itertools.takewhile(lambda name: f"{name}.mlp.fc1.weight" in weights, names)
    return [f"{prefix}.0", *further]


def _residual(sublayers: Sequence[tuple[Layer, Layer]], x: tf.Tensor) -> tf.Tensor:
    for norm, layer in sublayers:
        x += layer(norm(x))
    return x


def _patches(weights: Weights, name: str, side: int) -> tuple[Layer, int]:
    """The patch embedding [N, P, D], and how many patches lie along a side."""
    kernel = tf.constant(weights[f"{name}.weight"].transpose(2, 3, 1, 0))
    bias = tf.constant(weights[f"{name}.bias"])
    size, grid = kernel.shape[0], side // kernel.shape[0]
    shape = [-1, grid * grid, kernel.shape[-1]]

    def embed(images: tf.Tensor) -> tf.Tensor:  # oneDNN is very slow at this as a convolution.
        patches = tf.nn.space_to_depth(images[:, : grid * size, : grid * size], size)
        matrix = tf.reshape(kernel, [-1, shape[-1]])
        return tf.reshape(tf.matmul(tf.reshape(patches, [-1, matrix.shape[0]]), matrix) + bias, shape)

    return embed, grid


def _resize_positions(positions: np.ndarray, grid: int) -> np.ndarray:
    """PyTorch's bicubic interpolation (a = -0.75) of a square of embeddings; TensorFlow's has a = -0.5."""
    stored = round(len(positions) ** 0.5)
    centres = (np.arange(grid) + 0.5) * stored / grid - 0.5
    taps = np.floor(centres)[:, None].astype(int) + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    cubic = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    matrix = np.zeros((grid, stored), np.float32)
    np.add.at(matrix, (np.arange(grid)[:, None], taps.clip(0, stored - 1)), cubic)
    square = positions.reshape(stored, stored, -1)
    return np.einsum("ai,bj,ijd->abd", matrix, matrix, square, optimize=True).reshape(grid * grid, -1)


def _affine(weight: np.ndarray, bias: np.ndarray) -> Layer:
    kernel, offset = tf.constant(weight.T), tf.constant(bias)

    def layer(x: tf.Tensor) -> tf.Tensor:
        flat = tf.nn.bias_add(tf.reshape(x, [-1, x.shape[-1]]) @ kernel, offset)
        return tf.reshape(flat, [-1, x.shape[1], kernel.shape[1]])

    return layer


def _dense(weights: Weights, name: str, scale: np.ndarray | None = None) -> Layer:
    """A linear layer, with DINOv2's layer scale folded in."""
    weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    return _affine(weight, bias) if scale is None else _affine(weight * scale[:, None], bias * scale)


def _mlp(weights: Weights, name: str, approximate: bool, scale: np.ndarray | None = None) -> Layer:
    first, second = _dense(weights, f"{name}.fc1"), _dense(weights, f"{name}.fc2", scale)
    return lambda x: second(tf.nn.gelu(first(x), approximate))


def _norm(weights: Weights, name: str, epsilon: float) -> Layer:
    scale, offset = tf.constant(weights[f"{name}.weight"]), tf.constant(weights[f"{name}.bias"])

    def layer(x: tf.Tensor) -> tf.Tensor:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + epsilon) * scale + offset

    return layer


def _attention(projections: Sequence[Layer], output: Layer, heads: int) -> Callable[..., tf.Tensor]:
    """Multi-head attention over x [N, P, D], asked by x itself or by `queries` [N, Q, D]."""

    def split(x: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(x, [-1, x.shape[1], heads, x.shape[2] // heads]), [0, 2, 1, 3])

    def layer(x: tf.Tensor, queries: tf.Tensor | None = None) -> tf.Tensor:
        queries = x if queries is None else queries
        q, k, v = (split(project(y)) for project, y in zip(projections, (queries, x, x), strict=True))
        mixed = tf.nn.softmax(tf.matmul(q * q.shape[-1] ** -0.5, k, transpose_b=True)) @ v
        return output(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, *queries.shape[1:]]))

    return layer
