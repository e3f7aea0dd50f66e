"""Videos of coloured slides, labelled in the tiny describer's words."""

import json
from pathlib import Path

import numpy as np

from tests.media import films
from tests.pretrained.test_captioner import slide

SENTENCES = ["A red wall", "A green door", "A blue cat"]


def film(path, seed):
    """Three slides, which the user labels as six events of 4 s. Returns their sentences."""
    order = np.random.default_rng(seed).permutation(3).tolist()
    slides = [slide(np.eye(3)[channel] * 200, 3 * seed + channel) for channel in order]
    films.film(Path(path), rate=2, images=[image for image in slides for _ in range(16)])
    return [SENTENCES[channel] for channel in order for _ in range(2)]


def labelled(count, first=0):
    spans = [[start, start + 4] for start in range(0, 24, 4)]
    return {
        f"v{n}": {"duration": 24, "timestamps": spans, "sentences": film(f"videos/v{n}.mp4", n)}
        for n in range(first, first + count)
    }


def save(labels, path="labels.json"):
    Path(path).write_text(json.dumps(labels))
    return path
