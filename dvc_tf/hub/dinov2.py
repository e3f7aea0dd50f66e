"""DINOv2 (Oquab et al., 2023). A row is the class token."""

from typing import Any

import numpy as np

from dvc_tf.hub.graph import Graph, Value
from dvc_tf.hub.transformer import Transformer, resize_positions
from dvc_tf.hub.view import View

KINDS = ("dinov2",)


def describe(config: dict[str, Any], preprocessor: dict[str, Any]) -> tuple[int, View]:
    side, shorter = preprocessor["crop_size"]["height"], preprocessor["size"]["shortest_edge"]
    return config.get("hidden_size", 768), View.of(preprocessor, side, shorter)


def pictures(graph: Graph, config: dict[str, Any], view: View) -> Value:
    weights = graph.weights
    tower = "dinov2." if "dinov2.layernorm.weight" in weights else ""
    net = Transformer(
        graph, config.get("num_attention_heads", 12), config.get("layer_norm_eps", 1e-6), "Gelu"
    )
    x, grid = net.patches(view.images(graph), f"{tower}embeddings.patch_embeddings.projection", view.side)
    stored = weights[f"{tower}embeddings.position_embeddings"][0]
    first = weights[f"{tower}embeddings.cls_token"][0] + stored[0]
    positions = np.concatenate([first, resize_positions(stored[1:], grid)])
    x = graph.op("Add", graph.op("Pad", x, [0, 1, 0, 0, 0, 0]), positions)
    for name in weights.layers(f"{tower}encoder.layer"):
        projections = [f"{name}.attention.attention.{part}" for part in ("query", "key", "value")]
        y = net.attention(x, f"{name}.norm1", projections, f"{name}.attention.output.dense")
        x = graph.op("Add", x, graph.op("Mul", y, weights[f"{name}.layer_scale1.lambda1"]))
        y = net.mlp(x, f"{name}.norm2", f"{name}.mlp")
        x = graph.op("Add", x, graph.op("Mul", y, weights[f"{name}.layer_scale2.lambda1"]))
    return net.norm(graph.op("Gather", x, 0, axis=1), f"{tower}layernorm")
