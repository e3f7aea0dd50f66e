"""SigLIP (Zhai et al., 2023). A row is the pooled embedding, in one space with the text side's."""

from typing import Any

import numpy as np

from dvc_tf.hub.graph import Graph, Value
from dvc_tf.hub.transformer import Transformer, resize_positions
from dvc_tf.hub.view import View

KINDS = ("siglip",)
TEXT_TOKENS = 64
PADDING_TOKEN = 1
"""It was trained on texts of one length, and reads the last place."""


def describe(config: dict[str, Any], preprocessor: dict[str, Any]) -> tuple[int, View]:
    width = config.get("vision_config", {}).get("hidden_size", 768)
    return width, View.of(preprocessor, preprocessor["size"]["height"])


def transformer(graph: Graph, settings: dict[str, Any], heads: int = 12) -> Transformer:
    return Transformer(
        graph, settings.get("num_attention_heads", heads), settings.get("layer_norm_eps", 1e-6)
    )


def patch_states(net: Transformer, tower: str, view: View, group: int = 1) -> Value:
    """[N, P, D], in squares of `group` x `group`. The positions are stretched to the view's size."""
    graph = net.graph
    x, grid = net.patches(view.images(graph), f"{tower}embeddings.patch_embedding", view.side, group)
    positions = resize_positions(graph.weights[f"{tower}embeddings.position_embedding.weight"], grid)
    positions = positions.reshape(grid // group, group, grid // group, group, -1).swapaxes(1, 2)
    x = graph.op("Add", x, positions.reshape(grid * grid, -1))
    return net.norm(net.encoder(x, tower), f"{tower}post_layernorm")


def pictures(graph: Graph, config: dict[str, Any], view: View) -> Value:
    weights, net = graph.weights, transformer(graph, config.get("vision_config", {}))
    tower = "vision_model." if "vision_model.head.probe" in weights else ""
    x, head = patch_states(net, tower, view), f"{tower}head"
    kernels, biases = (
        np.split(weights[f"{head}.attention.in_proj_{part}"], 3) for part in ("weight", "bias")
    )
    query = weights[f"{head}.probe"] @ kernels[0].T + biases[0]
    queries = graph.op("Expand", query, graph.op("Concat", graph.op("Shape", x, end=1), [1, 1], axis=0))
    keys, values = (graph.linear(x, kernels[i], biases[i]) for i in (1, 2))
    x = graph.op("MultiHeadAttention", queries, keys, values, num_heads=net.heads)
    x = net.dense(graph.op("Flatten", x), f"{head}.attention.out_proj")
    return graph.op("Add", x, net.mlp(x, f"{head}.layernorm", f"{head}.mlp"))


def texts(graph: Graph, config: dict[str, Any], tokens: Value) -> Value:
    net = transformer(graph, config.get("text_config", {}))
    return net.dense(graph.op("Gather", net.text(tokens), -1, axis=1), "text_model.head")
