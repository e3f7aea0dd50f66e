"""The two networks of a SmolVLM checkpoint (Marafioti et al., 2025). L is tokens, C their channels."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download, sessions, siglip
from dvc_tf.hub.download import CONFIG, PREPROCESSOR, TOKENIZER, WEIGHTS
from dvc_tf.hub.files import read_tokenizer
from dvc_tf.hub.graph import FLOAT, INTEGER, Graph, Value
from dvc_tf.hub.transformer import Transformer
from dvc_tf.hub.view import View

INDEX = "model.safetensors.index.json"
PICTURE = -1
"""In place of a token: the next row of the pictures."""
SIDE_SHARE = 0.75
"""Frames are read at this share of the publisher's size, which halves the work (docs/pretrained.md)."""
_SETTINGS = [CONFIG, PREPROCESSOR, TOKENIZER]

Cache = list[np.ndarray]
"""Each layer's keys and values, [key heads, L, head size]."""


def find_checkpoint(name: str) -> list[Path]:
    """The model's weight files. Another kind of model is refused before its weights come."""
    config = storage.read_json(download.find_model(name, [CONFIG]) / CONFIG)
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
        return [download.find_model(name, [*_SETTINGS, WEIGHTS]) / WEIGHTS]
    except DvcError as error:
        try:
            index = download.find_model(name, [INDEX]) / INDEX
        except DvcError:
            raise error from None
    try:
        shards = sorted({Path(file).name for file in storage.read_json(index)["weight_map"].values()})
    except (KeyError, TypeError, AttributeError) as error:
        raise DvcError(f"{index}: it does not list the model's weight files") from error
    folder = download.find_model(name, [*_SETTINGS, INDEX, *shards])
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
        self._decoder = sessions.load(
            files, "SmolVLM decoder", lambda graph: _decoder(graph, text), int8=True
        )
        inputs = self._decoder.get_inputs()
        self._width = inputs[1].shape[1]
        self._empty = {x.name: np.zeros((x.shape[0], 0, x.shape[2]), np.float32) for x in inputs[5:]}

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), skip_special_tokens=True)

    def see(self, frame: np.ndarray) -> np.ndarray:
        """[L, C]: the tokens of an RGB uint8 frame."""
        return self._eyes.run(None, {"images": self._view(frame)[None]})[0]

    def read(
        self,
        tokens: Sequence[int],
        positions: Any,
        visible: np.ndarray,
        cache: Cache | None = None,
        pictures: Sequence[np.ndarray] = (),
        last: int = 1,
    ) -> tuple[np.ndarray, Cache]:
        """Log-probabilities [last, V] of what follows each of the `last` tokens, and the longer cache.

        `visible` [L, cached + L] tells which tokens each one attends to. So sentences that share a prompt are
        branches of one sequence, and the prompt's keys are stored and read once.
        """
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
        log_probs, *longer = self._decoder.run(None, inputs | past)
        if np.isnan(log_probs).any():
            raise DvcError("the describer gave values that are not numbers; its weights may be damaged")
        return log_probs, longer


def _eyes(graph: Graph, config: dict[str, Any], view: View) -> list[Value]:
    """SigLIP's transformer. Each square of its patches becomes one token."""
    graph.row_scales = False
    net, group = siglip.transformer(graph, config["vision_config"], 16), config.get("scale_factor", 2)
    states = siglip.patch_states(net, "model.vision_model.", view, group)
    kernel = graph.weights["model.connector.modality_projection.proj.weight"]
    return [graph.linear(graph.op("Reshape", states, [-1, kernel.shape[1]]), kernel)]


def _decoder(graph: Graph, text: dict[str, Any]) -> list[Value]:
    """A Llama decoder with grouped-query attention."""
    op, tower = graph.op, "model.text_model."
    table = graph.weights[f"{tower}embed_tokens.weight"]
    width, heads = table.shape[1], text.get("num_attention_heads", 32)
    key_heads, size = text.get("num_key_value_heads") or heads, text.get("head_dim") or width // heads
    net = Transformer(graph, heads, text.get("rms_norm_eps", 1e-6))

    tokens = graph.input("tokens", INTEGER, ["L"])
    is_picture = op("Unsqueeze", op("Equal", tokens, PICTURE), [1])
    x = op("Where", is_picture, graph.input("pictures", FLOAT, ["L", width]), op("Gather", table, tokens))
    theta = float((text.get("rope_parameters") or text).get("rope_theta", 10000.0))
    rates = (theta ** -(np.arange(0, size, 2) / size)).astype(np.float32)
    angles = op("Mul", graph.input("positions", FLOAT, ["L", 1]), np.concatenate([-rates, rates]))
    cos, sin = op("Cos", angles), op("Sin", angles)
    mask = op("Tile", graph.input("mask", FLOAT, ["L", "seen"]), [heads // key_heads, 1])
    wanted = graph.input("wanted", INTEGER, ["last"])

    cache = []
    for name in graph.weights.layers(f"{tower}layers"):
        y = net.dense(x, *(f"{name}.self_attn.{part}_proj" for part in "qkv"), norm=f"{name}.input_layernorm")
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
        x = op("Add", x, net.dense(op("Reshape", y, [-1, heads * size]), f"{name}.self_attn.o_proj"))
        y = net.dense(
            x, f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj", norm=f"{name}.post_attention_layernorm"
        )
        gate, y = graph.split(y, 2)
        x = op("Add", x, net.dense(op("Mul", op("QuickGelu", gate, alpha=1.0), y), f"{name}.mlp.down_proj"))
    readout = "lm_head" if "lm_head.weight" in graph.weights else f"{tower}embed_tokens"
    return [op("LogSoftmax", net.dense(op("Gather", x, wanted), readout, norm=f"{tower}norm")), *cache]
