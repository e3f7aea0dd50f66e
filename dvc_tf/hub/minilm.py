"""all-MiniLM-L6-v2, of sentence-transformers: a row for what an English sentence means."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.hub import download, files, sessions
from dvc_tf.hub.download import CONFIG, TOKENIZER, WEIGHTS
from dvc_tf.hub.graph import INTEGER, Graph, Value
from dvc_tf.hub.transformer import Transformer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 126
"""With the two marks around them, as many as it was trained on. A longer text is read in parts."""
BATCH = 32


def _network(graph: Graph, config: dict[str, Any]) -> Value:
    """BERT, from tokens [N, P] without padding to the mean of their states [N, D]."""
    weights, tokens = graph.weights, graph.input("tokens", INTEGER, ["N", "P"])
    net = Transformer(graph, config["num_attention_heads"], config["layer_norm_eps"], "Gelu")
    stored = (
        weights["embeddings.position_embeddings.weight"]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    places = graph.op("Slice", stored, [0], graph.op("Shape", tokens, start=1))
    x = graph.op("Add", graph.op("Gather", weights["embeddings.word_embeddings.weight"], tokens), places)
    x = net.norm(x, "embeddings.LayerNorm")
    for layer in weights.layers("encoder.layer"):
        projections = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        parts = graph.split(net.dense(x, *projections), 3)
        heard = graph.op("MultiHeadAttention", *parts, num_heads=net.heads)
        x = graph.op("Add", x, net.dense(heard, f"{layer}.attention.output.dense"))
        x = net.norm(x, f"{layer}.attention.output.LayerNorm")
        hidden = graph.op(net.activation, net.dense(x, f"{layer}.intermediate.dense"))
        x = net.norm(
            graph.op("Add", x, net.dense(hidden, f"{layer}.output.dense")), f"{layer}.output.LayerNorm"
        )
    return graph.op("ReduceMean", x, [1], keepdims=0)


def find() -> Path:
    return download.find_model(MODEL, [CONFIG, WEIGHTS, TOKENIZER])


class SentenceEncoder:
    def __init__(self, folder: Path) -> None:
        config = storage.read_json(folder / CONFIG)
        self.width: int = config["hidden_size"]
        self._tokenizer = files.read_tokenizer(folder, whole=True)
        self._session = sessions.load(
            [folder / WEIGHTS], "sentence encoder", lambda graph: [_network(graph, config)], True, keep=True
        )

    def knows(self, word: str) -> bool:
        """Whether it is a word of the vocabulary, and not spelt from pieces."""
        return len(self._tokenizer.encode(word).ids) == 3

    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """[N, D], each of unit length. Parts of one length share a batch, so that none needs padding."""
        by_length = defaultdict(list)
        for number, sentence in enumerate(sentences):
            first, *tokens, last = self._tokenizer.encode(sentence).ids
            for at in range(0, len(tokens) or 1, MOST_TOKENS):
                part = [first, *tokens[at : at + MOST_TOKENS], last]
                by_length[len(part)].append((number, part))
        rows = np.zeros((len(sentences), self.width), np.float32)
        for length, parts in by_length.items():
            for at in range(0, len(parts), BATCH):
                numbers, batch = zip(*parts[at : at + BATCH], strict=True)
                [means] = self._session.run(None, {"tokens": np.array(batch, np.int64)})
                np.add.at(rows, list(numbers), length * means)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)
