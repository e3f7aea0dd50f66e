"""The two networks of a SmolVLM checkpoint, for inference alone.

Letters: N sequences, L tokens, C channels. Kernels are stored [in, out]. The image encoder's ops are large,
so it runs eagerly; the decoder traces one layer and hands it every layer's weights in turn.
"""

import itertools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

Weights = Mapping[str, tf.Tensor]
Cache = list[tuple[tf.Tensor, tf.Tensor]]
"""Each layer's keys and values, [N, key heads, L, head size]."""


def _below(weights: Weights, prefix: str) -> dict[str, tf.Tensor]:
    return {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}


def _layers(weights: Weights, prefix: str) -> list[dict[str, tf.Tensor]]:
    return list(itertools.takewhile(bool, (_below(weights, f"{prefix}{i}.") for i in itertools.count())))


def _dense(values: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
    product = tf.matmul(values, weights[f"{name}.weight"])
    return tf.nn.bias_add(product, weights[f"{name}.bias"]) if f"{name}.bias" in weights else product


class ImageEncoder:
    """SigLIP's transformer, then the pixel shuffle and projection that turn its patches into tokens."""

    def __init__(self, config: Mapping[str, Any], weights: Weights) -> None:
        vision = config["vision_config"]
        self.image_size: int = vision["image_size"]
        self._heads = vision.get("num_attention_heads", 16)
        self._epsilon = vision.get("layer_norm_eps", 1e-6)
        self._scale = config.get("scale_factor", 2)
        self._weights = _below(weights, "model.vision_model.")
        kernel = self._weights["embeddings.patch_embedding.weight"]
        self._patch_size = kernel.shape[-1]
        self._patches = tf.reshape(tf.transpose(kernel, [2, 3, 1, 0]), [-1, kernel.shape[0]])
        self._projection = weights["model.connector.modality_projection.proj.weight"]
        self._layers = _layers(self._weights, "encoder.layers.")

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        """[L, C]: the tokens of one normalised image [size, size, 3]."""
        side, width = self.image_size // self._patch_size, self._patches.shape[1]
        used = side * self._patch_size
        # A matrix product, because oneDNN takes many seconds over a convolution with so large a stride.
        patches = tf.reshape(
            tf.nn.space_to_depth(pixels[None, :used, :used], self._patch_size), [side**2, -1]
        )
        values = patches @ self._patches + self._weights["embeddings.patch_embedding.bias"]
        values += self._weights["embeddings.position_embedding.weight"]
        for layer in self._layers:
            values = self._layer(values, layer)
        grid = tf.reshape(self._norm(values, self._weights, "post_layernorm"), [1, side, side, width])
        tokens = tf.reshape(tf.nn.space_to_depth(grid, self._scale), [-1, width * self._scale**2])
        return tf.matmul(tokens, self._projection)

    def _norm(self, values: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
        mean, variance = tf.nn.moments(values, -1, keepdims=True)
        scaled = (values - mean) * tf.math.rsqrt(variance + self._epsilon)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def _layer(self, values: tf.Tensor, weights: Weights) -> tf.Tensor:
        normed = self._norm(values, weights, "layer_norm1")
        queries, keys, contents = (_dense(normed, weights, f"self_attn.{x}_proj") for x in "qkv")
        queries *= (values.shape[1] / self._heads) ** -0.5
        # Head by head, the attention matrix stays in the processor's cache.
        heads = zip(*(tf.split(x, self._heads, 1) for x in (queries, keys, contents)), strict=True)
        mixed = tf.concat([tf.nn.softmax(tf.matmul(q, k, transpose_b=True)) @ v for q, k, v in heads], 1)
        values += _dense(mixed, weights, "self_attn.out_proj")
        hidden = _dense(self._norm(values, weights, "layer_norm2"), weights, "mlp.fc1")
        hidden *= 0.5 + 0.5 * tf.tanh(hidden * (0.7978845608 + 0.0356774081 * tf.square(hidden)))  # GELU
        return values + _dense(hidden, weights, "mlp.fc2")


class LanguageModel:
    """A Llama decoder with grouped-query attention. All sequences of a batch have one length."""

    def __init__(self, config: Mapping[str, Any], weights: Weights) -> None:
        text = config["text_config"]
        self._weights = _below(weights, "model.text_model.")
        self._embeddings = self._weights["embed_tokens.weight"]
        self._readout = (
            weights["lm_head.weight"] if "lm_head.weight" in weights else tf.transpose(self._embeddings)
        )
        self._layers = _layers(self._weights, "layers.")
        self._epsilon = text.get("rms_norm_eps", 1e-6)
        width = self._embeddings.shape[1]
        self._head_size = text.get("head_dim") or width // text.get("num_attention_heads", 32)
        self._key_heads = self._layers[0]["self_attn.k_proj.weight"].shape[1] // self._head_size
        theta = (text.get("rope_parameters") or text).get("rope_theta", 10000.0)
        self._frequencies = float(theta) ** -(tf.range(0.0, self._head_size, 2) / self._head_size)
        past = tf.TensorSpec([None, self._key_heads, None, self._head_size])
        table = tf.TensorSpec([None, None])
        layer = {name: tf.TensorSpec(value.shape) for name, value in self._layers[0].items()}
        self._traced_layer = tf.function(self._layer, autograph=False).get_concrete_function(
            tf.TensorSpec([None, width]), past, past, table, table, table, layer
        )

    def embed(self, tokens: Any) -> tf.Tensor:
        return tf.gather(self._embeddings, tokens)

    def __call__(self, inputs: tf.Tensor, cache: Cache | None = None) -> tuple[tf.Tensor, Cache]:
        """Read `inputs` [N, L, C]; return the next token's log-probabilities [N, V] and the longer cache."""
        count, length, width = inputs.shape
        empty = tf.zeros([count, self._key_heads, 0, self._head_size])
        cache = cache or [(empty, empty)] * len(self._layers)
        positions = tf.range(float(cache[0][0].shape[2] + length))
        angles = positions[-length:, None] * self._frequencies
        cos, sin = tf.cos(angles), tf.sin(angles)
        future = tf.where(positions > positions[-length:, None], -1e30, 0.0)
        values, longer = tf.reshape(inputs, [-1, width]), []
        for layer, (keys, contents) in zip(self._layers, cache, strict=True):
            values, keys, contents = self._traced_layer(values, keys, contents, cos, sin, future, layer)
            longer.append((keys, contents))
        last = self._norm(values[length - 1 :: length], self._weights["norm.weight"])
        return tf.nn.log_softmax(tf.matmul(last, self._readout)), longer

    def _norm(self, values: tf.Tensor, gain: tf.Tensor) -> tf.Tensor:
        return (
            values
            * tf.math.rsqrt(tf.reduce_mean(tf.square(values), -1, keepdims=True) + self._epsilon)
            * gain
        )

    def _layer(
        self,
        values: tf.Tensor,
        keys: tf.Tensor,
        contents: tf.Tensor,
        cos: tf.Tensor,
        sin: tf.Tensor,
        future: tf.Tensor,
        weights: Weights,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        count, length, size = tf.shape(keys)[0], tf.shape(cos)[0], self._head_size
        normed = self._norm(values, weights["input_layernorm.weight"])

        def heads(name: str) -> tf.Tensor:
            flat = _dense(normed, weights, f"self_attn.{name}_proj")
            return tf.transpose(tf.reshape(flat, [count, length, flat.shape[1] // size, size]), [0, 2, 1, 3])

        def rotate(vectors: tf.Tensor) -> tf.Tensor:
            first, second = tf.split(vectors, 2, -1)
            return tf.concat([first * cos - second * sin, second * cos + first * sin], -1)

        keys = tf.concat([keys, rotate(heads("k"))], 2)
        contents = tf.concat([contents, heads("v")], 2)
        queries = rotate(heads("q")) * size**-0.5
        group = queries.shape[1] // self._key_heads
        # The queries that share a key head are stacked, so that the cache is never repeated.
        stacked = tf.reshape(queries, [count, self._key_heads, group * length, size])
        attention = tf.nn.softmax(tf.matmul(stacked, keys, transpose_b=True) + tf.tile(future, [group, 1]))
        mixed = tf.transpose(tf.reshape(attention @ contents, tf.shape(queries)), [0, 2, 1, 3])
        values += _dense(tf.reshape(mixed, [count * length, -1]), weights, "self_attn.o_proj")
        normed = self._norm(values, weights["post_attention_layernorm.weight"])
        gate = _dense(normed, weights, "mlp.gate_proj")
        hidden = gate * tf.sigmoid(gate) * _dense(normed, weights, "mlp.up_proj")
        return values + _dense(hidden, weights, "mlp.down_proj"), keys, contents
