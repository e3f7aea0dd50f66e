"""DETR (Carion et al., 2020), a detector of everyday things. P is places in the picture, Q its guesses."""

import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download, resnet, sessions
from dvc_tf.hub.download import CONFIG, PREPROCESSOR, WEIGHTS
from dvc_tf.hub.graph import FLOAT, Graph, Value
from dvc_tf.hub.transformer import Transformer

DEFAULT_MODEL = "facebook/detr-resnet-50"
FILES = (CONFIG, PREPROCESSOR, WEIGHTS)
CELLS = 108
"""A picture is scaled to about this many squares of 32 pixels, such as 384 x 288."""
LEAST_SCORE = 0.3
_STRIDE = 32


class Detection(NamedTuple):
    kind: str
    score: float
    box: np.ndarray
    """Left, top, right and bottom, as shares of the picture's width and height."""


class Detector:
    def __init__(self, name: str = DEFAULT_MODEL) -> None:
        folder = download.find_model(name, FILES)
        config, preprocessor = (storage.read_json(folder / file) for file in (CONFIG, PREPROCESSOR))
        try:
            self._kinds = {int(number): kind for number, kind in config["id2label"].items()}
            self._width = config["d_model"]
            self._mean, self._std = (np.float32(preprocessor[key]) for key in ("image_mean", "image_std"))
        except (LookupError, TypeError, ValueError) as error:
            raise DvcError(f"{folder}: its files do not make a DETR: {repr(error)[:200]}") from error
        self._session = sessions.load([folder / WEIGHTS], "DETR", lambda graph: _network(graph, config))

    def __call__(self, frame: np.ndarray, cells: int = CELLS) -> list[Detection]:
        """What is in an RGB uint8 frame, the surest first."""
        aspect = frame.shape[1] / frame.shape[0]
        rows = min(max(round(math.sqrt(cells / aspect)), 1), cells)
        columns = round(cells / rows)
        image = Image.fromarray(frame).resize((columns * _STRIDE, rows * _STRIDE), Image.Resampling.BILINEAR)
        pixels = (np.asarray(image, np.float32) / 255 - self._mean) / self._std
        inputs = {"image": pixels.transpose(2, 0, 1)[None], "places": _places(rows, columns, self._width)}
        [chances], [boxes] = self._session.run(None, inputs)
        chances = chances[:, :-1]  # The last class is "nothing".
        corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).clip(0, 1)
        found = [
            Detection(self._kinds[int(row.argmax())], float(row.max()), box)
            for row, box in zip(chances, corners, strict=True)
            if row.max() >= LEAST_SCORE
        ]
        return sorted(found, key=lambda detection: -detection.score)


def _places(rows: int, columns: int, width: int) -> np.ndarray:
    """[1, P, width]: sines and cosines of each place's row, then of its column."""
    rates = 10000.0 ** -(np.arange(width // 4) / (width // 4))
    parts = []
    for index, count in zip(np.indices((rows, columns)).reshape(2, -1), (rows, columns), strict=True):
        angles = 2 * np.pi * (index[:, None] + 1) / count * rates
        parts.append(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(len(index), -1))
    return np.hstack(parts)[None].astype(np.float32)


def _network(graph: Graph, config: dict[str, Any]) -> list[Value]:
    """The chances [1, Q, kinds + 1] and the boxes [1, Q, 4], as middle and size."""
    op, weights = graph.op, graph.weights
    net = Transformer(graph, config["encoder_attention_heads"], 1e-5)

    def attend(x: Value, own_places: Value, memory: Value, places: Value, name: str) -> Value:
        queries = net.dense(op("Add", x, own_places), f"{name}.q_proj")
        keys = net.dense(op("Add", memory, places), f"{name}.k_proj")
        y = op("MultiHeadAttention", queries, keys, net.dense(memory, f"{name}.v_proj"), num_heads=net.heads)
        return net.norm(op("Add", x, net.dense(y, f"{name}.out_proj")), f"{name}_layer_norm")

    def feed(x: Value, layer: str) -> Value:
        y = net.dense(op("Relu", net.dense(x, f"{layer}.fc1")), f"{layer}.fc2")
        return net.norm(op("Add", x, y), f"{layer}.final_layer_norm")

    image = graph.input("image", FLOAT, [1, 3, "H", "W"])
    places = graph.input("places", FLOAT, [1, "P", config["d_model"]])
    memory = resnet.feature_map(graph, image, "model.backbone.conv_encoder.model.")
    memory = op(
        "Conv", memory, weights["model.input_projection.weight"], weights["model.input_projection.bias"]
    )
    memory = op("Transpose", op("Reshape", memory, [1, config["d_model"], -1]), perm=[0, 2, 1])
    for layer in weights.layers("model.encoder.layers"):
        memory = feed(attend(memory, places, memory, places, f"{layer}.self_attn"), layer)

    table = weights["model.query_position_embeddings.weight"][None]
    x, guesses = graph.constant(np.zeros_like(table)), graph.constant(table)
    for layer in weights.layers("model.decoder.layers"):
        x = attend(x, guesses, x, guesses, f"{layer}.self_attn")
        x = feed(attend(x, guesses, memory, places, f"{layer}.encoder_attn"), layer)
    x = box = net.norm(x, "model.decoder.layernorm")
    *hidden, last = weights.layers("bbox_predictor.layers")
    for layer in hidden:
        box = op("Relu", net.dense(box, layer))
    return [op("Softmax", net.dense(x, "class_labels_classifier")), op("Sigmoid", net.dense(box, last))]
