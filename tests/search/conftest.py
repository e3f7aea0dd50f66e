"""Archives whose scores are known: rows are sums of axes, and a sentence means the topics that it names."""

import json
import re

import numpy as np
import pytest

from dvc_tf.hub import minilm
from dvc_tf.moments import cache, pictures, sentences
from tests.formats.writing.browser import browser  # noqa: F401

AXES = np.eye(8, dtype=np.float32)
ROWS = {
    "d": 0.3 * AXES[0] + AXES[1],  # A dog
    "p": 0.28 * AXES[0] + AXES[2],  # Another dog, in another place
    "e": 0.1 * AXES[0] + AXES[1],  # The first place, with no dog
    "f": 0.13 * AXES[0] + AXES[1],  # The same, with a dog far away
    ".": AXES[3],
    "h": 0.2 * AXES[0] + AXES[4],  # Near every text
}
TOPICS = {"dog": 0, "puppy": 0, "door": 1, "gate": 1, "soup": 2, "giraffe": 3}


def archive(folder, encoder="microsoft/xclip-base-patch32", fps=1.0, **videos):
    folder.mkdir(exist_ok=True)
    origin = {"format_version": 1, "encoder": encoder, "fps": fps, "width": 8}
    (folder / "origin.json").write_text(json.dumps(origin))
    for name, rows in videos.items():
        np.save(folder / f"{name}.npy", [7 * ROWS[row] for row in rows] if isinstance(rows, str) else rows)
        (folder / f"{name}.meta.json").write_text(json.dumps({"duration": len(rows) / fps}))
    return folder


def captions(path, speech=None, **videos):
    """Each video's (start, end, sentence)."""

    def entries(said, key):
        return {name: [{"timestamp": e[:2], key: e[2]} for e in events] for name, events in said.items()}

    document = {"results": entries(videos, "sentence"), "dvc_tf": {"speech": entries(speech or {}, "text")}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), "utf-8")
    return path


@pytest.fixture(autouse=True)
def kept(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(cache, "usual_folder", lambda: folder)
    return folder


@pytest.fixture
def text_side(monkeypatch):
    def encode(text):
        return AXES[4] + (AXES[0] if "dog" in text else AXES[5] if "giraffe" in text else 0 * AXES[0])

    monkeypatch.setattr(pictures, "everyday_sentences", lambda: ["a video"])
    monkeypatch.setattr(pictures, "text_encoder", lambda *_: encode)


@pytest.fixture
def encoded(monkeypatch):
    """The texts that the sentence encoder was given."""
    given = []

    class Encoder:
        width = 64

        def knows(self, word):
            return word != "okonkwo"

        def __call__(self, texts):
            given.extend(texts)
            rows = np.zeros((len(texts), 4), np.float32)
            for row, text in zip(rows, texts, strict=True):
                row[[TOPICS[word] for word in re.findall(r"\w+", text.lower()) if word in TOPICS]] = 1
            return np.repeat(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1), 16, 1) / 4

    monkeypatch.setattr(minilm, "find", lambda: None)
    monkeypatch.delenv("DVC_TF_MODELS", raising=False)
    monkeypatch.setattr(minilm, "SentenceEncoder", lambda folder: Encoder())
    monkeypatch.setattr(sentences, "SETTLED_SECONDS", -1)
    return given
