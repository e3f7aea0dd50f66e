"""Each epoch's figures: a line of JSON in the run's log, and a short line for the user."""

import json
import textwrap

from dvc_tf import storage
from dvc_tf.errors import DvcError

Figures = dict[str, float]
"""`epoch`, `step`, the training terms, and the validation's figures under names that start with `val_`."""
HEADLINES = ("F1", "METEOR", "CIDEr")


def history_path(folder: str, stage: str) -> str:
    return storage.join(folder, "logs", stage, "epochs.jsonl")


def read_history(path: str) -> list[Figures]:
    if not storage.exists(path):
        return []
    try:
        return [json.loads(line) for line in storage.read_bytes(path).splitlines()]
    except ValueError as error:
        raise DvcError(f"{path}: the file is damaged; delete it to go on without its curves") from error


def write_history(path: str, history: list[Figures]) -> None:
    storage.write_bytes(path, "".join(json.dumps(figures) + "\n" for figures in history).encode())


def describe(scores: Figures) -> str:
    """The few validation figures that matter most."""
    loss = [f"loss {scores['loss']:.3f}"] if "loss" in scores else []
    return ", ".join(loss + [f"{name} {100 * scores[name]:.1f}" for name in HEADLINES if name in scores])


def sample_line(sentence: str, reference: str) -> str:
    said, true = (textwrap.fill(text, 100, max_lines=1, placeholder="...") for text in (sentence, reference))
    return f'  "{said}", for "{true}"'
