"""X-CLIP (Ni et al., 2022). A row is a frame's projected class token, in one space with the text side's.

The publisher reads eight frames at once, which pass each other a message token. Here each frame is read as
eight copies of itself would be, so that no row blends the two sides of a cut. The layer that pools frames is
left out too: it suits the names of actions that it was tuned on, and matches sentences far worse.
"""

from typing import Any

from dvc_tf.hub.graph import Graph, Value
from dvc_tf.hub.transformer import Transformer
from dvc_tf.hub.view import View

KINDS = ("xclip",)
INT8 = True
TEXT_TOKENS = 77


def describe(config: dict[str, Any], preprocessor: dict[str, Any]) -> tuple[int, View]:
    return config["projection_dim"], View.of(preprocessor, config["vision_config"]["image_size"])


def _transformer(graph: Graph, settings: dict[str, Any]) -> Transformer:
    return Transformer(graph, settings["num_attention_heads"], settings["layer_norm_eps"], "QuickGelu")


def pictures(graph: Graph, config: dict[str, Any], view: View) -> Value:
    weights, net, tower = graph.weights, _transformer(graph, config["vision_config"]), "vision_model."
    x, _ = net.patches(view.images(graph), f"{tower}embeddings.patch_embedding", view.side)
    positions = weights[f"{tower}embeddings.position_embedding.weight"].copy()
    positions[0] += weights[f"{tower}embeddings.class_embedding"]
    x = graph.op("Add", graph.op("Pad", x, [0, 1, 0, 0, 0, 0]), positions)
    x = net.norm(x, f"{tower}pre_layernorm")
    layers = weights.layers(f"{tower}encoder.layers")
    for name in layers:
        message = net.dense(graph.op("Gather", x, [0], axis=1), f"{name}.message_fc")
        # Attention among equals gives their value.
        heard = net.dense(message, f"{name}.message_attn.v_proj", norm=f"{name}.message_ln")
        message = graph.op("Add", message, net.dense(heard, f"{name}.message_attn.out_proj"))
        x = net.attend(graph.op("Concat", x, message, axis=1), name)
        x = net.feed(graph.op("Slice", x, [0], [1 if name == layers[-1] else -1], [1]), name)
    return net.dense(graph.op("Flatten", x), "visual_projection", norm=f"{tower}post_layernorm")


def texts(graph: Graph, config: dict[str, Any], tokens: Value) -> Value:
    net = _transformer(graph, config["text_config"])
    last = graph.op("Gather", net.text(tokens, unidirectional=1), -1, axis=1)
    return net.dense(last, "text_projection")
