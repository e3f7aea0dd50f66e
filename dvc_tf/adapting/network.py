"""The last layers of the describer's decoder in Keras, with low-rank adapters (Hu et al., 2021).

They equal those of `hub/smolvlm.py`. Shapes: B events, P tokens of a prompt, L tokens of its sentences, which
lie end to end, C channels, K alternatives.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dvc_tf import storage
from dvc_tf.hub.download import CONFIG
from dvc_tf.hub.files import Weights
from dvc_tf.hub.smolvlm import ADAPTED_LAYERS, PRODUCTS, TOWER, Llama, readout_of
from dvc_tf.layers.structures import Losses
from dvc_tf.training.objectives import Objective

Tensors = Mapping[str, tf.Tensor]
PADDING = -1


def _frozen(layer: keras.layers.Layer, value: np.ndarray) -> keras.Variable:
    return layer.add_weight(shape=value.shape, initializer=lambda *_, **__: value, trainable=False)


class LowRank(keras.layers.Layer):
    """x [..., in] times a frozen `kernel` [in, out] plus a product of that `rank`, which starts at zero."""

    def __init__(self, kernel: np.ndarray, rank: int, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        inputs, outputs = kernel.shape
        self.kernel = _frozen(self, kernel)
        self.gain = float(kernel.std() * inputs**0.5)  # So that one learning rate suits every product
        start = keras.initializers.RandomNormal(stddev=inputs**-0.5, seed=seed)
        self.down = self.add_weight(shape=(inputs, rank), initializer=start)
        self.up = self.add_weight(shape=(rank, outputs), initializer="zeros")
        self.built = True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.matmul(x, self.kernel) + self.gain * tf.matmul(tf.matmul(x, self.down), self.up)


class DecoderLayer(keras.layers.Layer):
    """It takes the real tokens [N, C] alone, and `where` [N, 2] they lie in [B, L]."""

    def __init__(self, weights: Weights, name: str, shape: Llama, rank: int, seed: int) -> None:
        super().__init__()
        self.llama, self.products = shape, {}
        for place, (kind, (parts, norm)) in enumerate(PRODUCTS.items()):
            kernel = np.concatenate([weights[f"{name}.{part}.weight"] for part in parts])
            if norm:
                kernel *= weights[f"{name}.{norm}.weight"]
            self.products[kind] = LowRank(kernel.T, rank, seed * len(PRODUCTS) + place)
        self.built = True

    def call(
        self, x: tf.Tensor, where: tf.Tensor, angles: tf.Tensor, past: tf.Tensor, visible: tf.Tensor
    ) -> tf.Tensor:
        """`angles` [N, head size], `past` [B, 2, key heads, P, head size], `visible` [B, L, P + L]."""
        heads, key_heads, size, epsilon, _ = self.llama
        y = tf.reshape(self.products["attention"](normalised(x, epsilon)), [-1, heads + 2 * key_heads, size])
        turned, values = tf.split(y, [heads + key_heads, key_heads], 1)
        swapped = tf.concat(tf.split(turned, 2, -1)[::-1], -1)
        turned = turned * tf.cos(angles)[:, None] + swapped * tf.sin(angles)[:, None]

        events, length = tf.shape(visible)[0], tf.shape(visible)[1]
        padded = tf.scatter_nd(where, tf.concat([turned, values], 1), [events, length, y.shape[1], size])
        queries, keys, values = tf.split(tf.transpose(padded, [0, 2, 1, 3]), [heads, key_heads, key_heads], 1)
        keys, values = tf.concat([past[:, 0], keys], 2), tf.concat([past[:, 1], values], 2)
        queries = tf.reshape(queries, [events, key_heads, -1, size]) * size**-0.5
        mask = tf.tile(tf.where(visible, 0.0, -1e30), [1, heads // key_heads, 1])[:, None]
        y = tf.matmul(tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) + mask), values)
        y = tf.gather_nd(tf.transpose(tf.reshape(y, [events, heads, length, size]), [0, 2, 1, 3]), where)

        x += self.products["output"](tf.reshape(y, [-1, heads * size]))
        gate, y = tf.split(self.products["widen"](normalised(x, epsilon)), 2, -1)
        return x + self.products["narrow"](tf.nn.silu(gate) * y)


def normalised(x: tf.Tensor, epsilon: float) -> tf.Tensor:
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + epsilon)


class DecoderTop(Objective):
    """The labels' cross-entropy, and `loyalty` times that of what the unadapted model would say.

    The softmax runs over the tokens that matter in a batch: its targets, the unadapted model's likeliest, and
    the labels' `common` ones. That saves most of a step's largest product.

    A batch has `features` [B, L, C], `targets` [B, L], `places` [B, L] within each sentence, `likeliest` and
    `theirs` [B, L, K], `past` [B, 2 x layers, key heads, P, head size] and its `size` [B].
    """

    def __init__(self, files: Sequence[Path], rank: int, loyalty: float, common: Sequence[int]) -> None:
        super().__init__()
        weights = Weights(files)
        readout = weights[f"{readout_of(weights)}.weight"] * weights[f"{TOWER}norm.weight"]
        self.llama = Llama.of(storage.read_json(files[0].with_name(CONFIG))["text_config"], readout.shape[1])
        names = weights.layers(f"{TOWER}layers")[-ADAPTED_LAYERS:]
        self.stack = [DecoderLayer(weights, name, self.llama, rank, seed) for seed, name in enumerate(names)]
        self.readout, self.loyalty, self.common = _frozen(self, readout), loyalty, np.array(common, np.int64)
        self.built = True

    def batch(self, data: Tensors) -> Tensors:
        return data

    def outputs(self, batch: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """The real tokens' last states [N, C], normalised, and where [N, 2] they lie."""
        where = tf.cast(tf.where(batch["targets"] != PADDING), tf.int32)
        places, past = batch["places"], tf.cast(batch["past"], tf.float32)
        positions = tf.cast(tf.gather_nd(places + batch["size"][:, None], where), tf.float32)
        back = tf.range(tf.shape(places)[1])[:, None] - tf.range(tf.shape(places)[1])
        own = (back >= 0) & (back <= places[:, :, None])
        prompt = tf.sequence_mask(batch["size"][:, None] + 0 * places, tf.shape(past)[3])
        x, visible = tf.gather_nd(batch["features"], where), tf.concat([prompt, own], 2)
        for number, layer in enumerate(self.stack):
            x = layer(
                x, where, positions[:, None] * self.llama.rates, past[:, 2 * number : 2 * number + 2], visible
            )
        return normalised(x, self.llama.epsilon), where

    def log_probs(self, batch: Tensors) -> tf.Tensor:
        """[N]: of the targets, among all tokens."""
        x, where = self.outputs(batch)
        logits = tf.matmul(x, self.readout, transpose_b=True)
        return tf.gather(tf.nn.log_softmax(logits), tf.gather_nd(batch["targets"], where), batch_dims=1)

    def terms(self, batch: Tensors, training: bool) -> Losses:
        x, where = self.outputs(batch)
        wanted = tf.gather_nd(tf.concat([batch["targets"][..., None], batch["likeliest"]], -1), where)
        tokens, columns = tf.unique(tf.concat([tf.reshape(wanted, [-1]), self.common], 0))
        columns = tf.reshape(columns[: tf.size(wanted)], tf.shape(wanted))
        logits = tf.matmul(x, tf.gather(self.readout, tokens), transpose_b=True)
        costs = -tf.gather(tf.nn.log_softmax(logits), columns, batch_dims=1)
        theirs = tf.nn.softmax(tf.gather_nd(batch["theirs"], where))
        count = tf.cast(tf.shape(where)[0], tf.float32)
        return {
            "cross_entropy": (tf.reduce_sum(costs[:, 0]), count),
            "loyalty": (self.loyalty * tf.reduce_sum(theirs * costs[:, 1:]), count),
        }

    def adapter(self) -> dict[str, np.ndarray]:
        """As `hub/smolvlm.py` takes it."""
        found = {}
        for number, layer in enumerate(self.stack):
            for kind, product in layer.products.items():
                found[f"{number}.{kind}.down"] = product.down.numpy()
                found[f"{number}.{kind}.up"] = product.up.numpy() * np.float32(product.gain)
        return found
