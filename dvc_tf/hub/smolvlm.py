"""The two networks of a SmolVLM checkpoint (Marafioti et al., 2025). L is tokens, C their channels."""

import collections
import functools
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download, sessions, siglip
from dvc_tf.hub.download import CONFIG, PREPROCESSOR, TOKENIZER, WEIGHTS
from dvc_tf.hub.files import Weights, read_tokenizer
from dvc_tf.hub.graph import FLOAT, INTEGER, Graph, Value
from dvc_tf.hub.transformer import Transformer
from dvc_tf.hub.view import View

INDEX = "model.safetensors.index.json"
TOWER = "model.text_model."
PICTURE = -1
"""In place of a token: the next row of the pictures."""
SIDE_SHARE = 0.75
"""Frames are read at this share of the publisher's size, which halves the work (docs/pretrained.md)."""
ADAPTED_LAYERS = 6
"""An adapter changes this many of the decoder's last layers."""
KEPT_FRAMES = 8
_SETTINGS = [CONFIG, PREPROCESSOR, TOKENIZER]

Cache = list[np.ndarray]
"""Each layer's keys and values, [key heads, L, head size]."""
Adapter = Mapping[str, np.ndarray]
"""Low-rank additions to the last layers' products: "LAYER.PRODUCT.down" [in, rank] and ".up" [rank, out]."""
PRODUCTS = {
    "attention": (["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"], "input_layernorm"),
    "output": (["self_attn.o_proj"], None),
    "widen": (["mlp.gate_proj", "mlp.up_proj"], "post_attention_layernorm"),
    "narrow": (["mlp.down_proj"], None),
}
"""A layer's products: the matrices that stand side by side in each, and the normalisation before it."""


def find_checkpoint(name: str, revision: str | None = None) -> list[Path]:
    """The model's weight files. Another kind of model is refused before its weights come."""
    config = storage.read_json(download.find_model(name, [CONFIG], revision) / CONFIG)
    kind = config.get("model_type") if isinstance(config, dict) else None
    if kind not in ("smolvlm", "idefics3"):
        raise DvcError(
            f"{name}: a model of kind {kind}; --pretrained takes a SmolVLM or SmolVLM2, and --endpoint others"
        )
    text = config.get("text_config") or {}
    rope = text.get("rope_scaling") or text.get("rope_parameters") or {}
    plain_rope = rope.get("rope_type", rope.get("type", "default")) == "default"
    if text.get("model_type", "llama") != "llama" or not plain_rope or "quantization_config" in config:
        raise DvcError(f"{name}: only unquantized models with a plain Llama decoder can be run")
    try:
        return [download.find_model(name, [*_SETTINGS, WEIGHTS], revision) / WEIGHTS]
    except DvcError as error:
        try:
            index = download.find_model(name, [INDEX], revision) / INDEX
        except DvcError:
            raise error from None
    try:
        shards = sorted({Path(file).name for file in storage.read_json(index)["weight_map"].values()})
    except (KeyError, TypeError, AttributeError) as error:
        raise DvcError(f"{index}: it does not list the model's weight files") from error
    folder = download.find_model(name, [*_SETTINGS, INDEX, *shards], revision)
    return [folder / shard for shard in shards]


class SmolVlm:
    """Each frame is squeezed into one square, as the family sees video frames."""

    def __init__(self, files: Sequence[Path], side_share: float = SIDE_SHARE) -> None:
        folder = files[0].parent
        config, preprocessor = (storage.read_json(folder / name) for name in (CONFIG, PREPROCESSOR))
        self._tokenizer = read_tokenizer(folder)
        try:
            vision, text = config["vision_config"], config["text_config"]
            square = vision["patch_size"] * config.get("scale_factor", 2)
            side = vision["image_size"] - square * round(vision["image_size"] // square * (1 - side_share))
            self._view = View.of(preprocessor, side)
        except (LookupError, TypeError, ValueError) as error:
            raise DvcError(f"{folder}: its files do not make a SmolVLM: {repr(error)[:200]}") from error
        eyes = functools.partial(_eyes, config=config, view=self._view)
        self._eyes = sessions.load(files, f"SmolVLM vision tower {side}", eyes, int8=True)
        decoder = functools.partial(_decoder, text=text)
        self._decoder = sessions.load(files, "SmolVLM adaptable decoder", decoder, int8=True)
        self._width, self._empty, self._no_adapter = self._decoder.get_inputs()[1].shape[1], {}, {}
        for given in self._decoder.get_inputs():
            if "cached" in given.shape:
                self._empty[given.name] = np.zeros((given.shape[0], 0, given.shape[2]), np.float32)
            elif "rank" in given.shape:
                shape = [1 if size == "rank" else size for size in given.shape]
                self._no_adapter[given.name] = np.zeros(shape, np.float32)
        self.adapted_layers = min(ADAPTED_LAYERS, len(self._empty) // 2)
        self._seen = threading.local()

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), skip_special_tokens=True)

    def see(self, frame: np.ndarray) -> np.ndarray:
        """[L, C]: the tokens of an RGB uint8 frame. Asking again about one of the last few costs nothing."""
        kept = vars(self._seen).setdefault("frames", collections.deque(maxlen=KEPT_FRAMES))
        for other, tokens in kept:
            if other is frame:
                return tokens
        kept.append((frame, self._eyes.run(None, {"images": self._view(frame)[None]})[0]))
        return kept[-1][1]

    def read(
        self,
        tokens: Sequence[int],
        positions: Any,
        visible: np.ndarray,
        cache: Cache | None = None,
        pictures: Sequence[np.ndarray] = (),
        last: int = 1,
        adapter: Adapter | None = None,
    ) -> tuple[np.ndarray, Cache]:
        """Log-probabilities [last, V] of what follows each of the `last` tokens, and the longer cache.

        `visible` [L, cached + L] tells which tokens each one attends to. So sentences that share a prompt are
        branches of one sequence, and the prompt's keys are stored and read once.
        """
        _, log_probs, *longer = self._run(tokens, positions, visible, cache, pictures, last, adapter)
        return log_probs, longer

    def trace(
        self, tokens: Sequence[int], positions: Any, visible: np.ndarray, cache: Cache
    ) -> tuple[np.ndarray, np.ndarray]:
        """For training: each token's state [L, C] below the adapted layers, and what follows it [L, V]."""
        states, log_probs, *_ = self._run(tokens, positions, visible, cache, (), len(tokens), None)
        return states, log_probs

    def _run(
        self,
        tokens: Sequence[int],
        positions: Any,
        visible: np.ndarray,
        cache: Cache | None,
        pictures: Sequence[np.ndarray],
        last: int,
        adapter: Adapter | None,
    ) -> list[np.ndarray]:
        numbers = np.array(tokens, np.int64)
        rows = np.zeros((len(numbers), self._width), np.float32)
        if len(pictures):
            rows[numbers == PICTURE] = np.concatenate(pictures)
        inputs = {
            "tokens": numbers,
            "pictures": rows,
            "positions": np.asarray(positions, np.float32)[:, None],
            "mask": np.where(visible, np.float32(0), np.float32(-1e30)),
            "wanted": np.arange(len(numbers) - last, len(numbers), dtype=np.int64),
        }
        past = self._empty if cache is None else dict(zip(self._empty, cache, strict=True))
        outputs = self._decoder.run(None, {**inputs, **past, **(adapter or self._no_adapter)})
        if np.isnan(outputs[1]).any():
            raise DvcError("the describer gave values that are not numbers; its weights may be damaged")
        return outputs


def _eyes(graph: Graph, config: dict[str, Any], view: View) -> list[Value]:
    """SigLIP's transformer. Each square of its patches becomes one token."""
    graph.row_scales = False
    net, group = siglip.transformer(graph, config["vision_config"], 16), config.get("scale_factor", 2)
    states = siglip.patch_states(net, "model.vision_model.", view, group)
    kernel = graph.weights["model.connector.modality_projection.proj.weight"]
    return [graph.linear(graph.op("Reshape", states, [-1, kernel.shape[1]]), kernel)]


class Llama(NamedTuple):
    """A decoder's shape. `rates` [head size] turn a position into its rotary angles."""

    heads: int
    key_heads: int
    head_size: int
    epsilon: float
    rates: np.ndarray

    @classmethod
    def of(cls, text: dict[str, Any], width: int) -> "Llama":
        heads = text.get("num_attention_heads", 32)
        key_heads, size = text.get("num_key_value_heads") or heads, text.get("head_dim") or width // heads
        theta = float((text.get("rope_parameters") or text).get("rope_theta", 10000.0))
        rates = (theta ** -(np.arange(0, size, 2) / size)).astype(np.float32)
        return cls(heads, key_heads, size, text.get("rms_norm_eps", 1e-6), np.concatenate([-rates, rates]))


def readout_of(weights: Weights) -> str:
    return "lm_head" if "lm_head.weight" in weights else f"{TOWER}embed_tokens"


def _decoder(graph: Graph, text: dict[str, Any]) -> list[Value]:
    """A Llama decoder with grouped-query attention."""
    op, tower = graph.op, TOWER
    table = graph.weights[f"{tower}embed_tokens.weight"]
    width = table.shape[1]
    heads, key_heads, size, epsilon, rates = Llama.of(text, width)
    net = Transformer(graph, heads, epsilon)

    tokens = graph.input("tokens", INTEGER, ["L"])
    is_picture = op("Unsqueeze", op("Equal", tokens, PICTURE), [1])
    x = op("Where", is_picture, graph.input("pictures", FLOAT, ["L", width]), op("Gather", table, tokens))
    angles = op("Mul", graph.input("positions", FLOAT, ["L", 1]), rates)
    cos, sin = op("Cos", angles), op("Sin", angles)
    mask = op("Tile", graph.input("mask", FLOAT, ["L", "seen"]), [heads // key_heads, 1])
    wanted = graph.input("wanted", INTEGER, ["last"])

    layers = graph.weights.layers(f"{tower}layers")
    adapted = layers[-ADAPTED_LAYERS:]

    def product(x: Value, layer: str, kind: str) -> Value:
        parts, norm = PRODUCTS[kind]
        names = [f"{layer}.{part}" for part in parts]
        y = net.dense(x, *names, norm=norm and f"{layer}.{norm}")
        if layer not in adapted:
            return y
        if norm:
            x = op(
                "SimplifiedLayerNormalization", x, np.ones(width, np.float32), epsilon=net.epsilon, axis=-1
            )
        shapes = [graph.weights[f"{name}.weight"].shape for name in names]
        stem = f"{adapted.index(layer)}.{kind}"
        down = graph.input(f"{stem}.down", FLOAT, [shapes[0][1], "rank"])
        up = graph.input(f"{stem}.up", FLOAT, ["rank", sum(shape[0] for shape in shapes)])
        return op("Add", y, op("MatMul", op("MatMul", x, down), up))

    cache = []
    for name in layers:
        if name == adapted[0]:
            states = op("Identity", x)
        y = product(x, name, "attention")
        y = op("Transpose", op("Reshape", y, [-1, heads + 2 * key_heads, size]), perm=[1, 0, 2])
        y, values = graph.split(y, [heads + key_heads, key_heads], 0)
        y = op("Add", op("Mul", y, cos), op("Mul", op("Concat", *graph.split(y, 2)[::-1], axis=-1), sin))
        queries, keys = graph.split(y, [heads, key_heads], 0)
        keys, values = (
            op("Concat", graph.input(f"{name}.{part}", FLOAT, [key_heads, "cached", size]), new, axis=1)
            for part, new in (("keys", keys), ("values", values))
        )
        cache += [keys, values]
        # The queries that share a key head are stacked, so that the cache is never repeated.
        queries = op("Mul", op("Reshape", queries, [key_heads, -1, size]), size**-0.5)
        scores = op("MatMul", queries, op("Transpose", keys, perm=[0, 2, 1]))
        y = op("MatMul", op("Softmax", op("Add", scores, mask)), values)
        y = op("Transpose", op("Reshape", y, [heads, -1, size]), perm=[1, 0, 2])
        x = op("Add", x, product(op("Reshape", y, [-1, heads * size]), name, "output"))
        gate, y = graph.split(product(x, name, "widen"), 2)
        x = op("Add", x, product(op("Mul", op("QuickGelu", gate, alpha=1.0), y), name, "narrow"))
    logits = net.dense(op("Gather", x, wanted), readout_of(graph.weights), norm=f"{tower}norm")
    return [states, op("LogSoftmax", logits), *cache]
