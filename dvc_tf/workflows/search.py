"""Find the moments of an archive that fit a description."""

import heapq
import os
from typing import NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.video import encoders, folder
from dvc_tf.video.features import model_of


class Moment(NamedTuple):
    video: str
    start: float
    end: float
    score: float


def search(text: str, features: storage.PathLike, *, top: int = 10) -> list[Moment]:
    """The `top` moments that fit `text` best, in a folder that `extract` wrote."""
    features = os.fspath(features)
    query = encoders.load_text(model_of(folder.read_origin(features)))(text)
    found = []
    for name in storage.list_files(features):
        if name.endswith(folder.META):
            video = name.removesuffix(folder.META)
            rows = np.load(storage.join(features, video + folder.ROWS))
            step = storage.read_json(storage.join(features, name))["duration"] / len(rows)
            scores = rows @ query / np.linalg.norm(rows, axis=1)
            best = int(scores.argmax())
            found.append(Moment(video, best * step, (best + 1) * step, float(scores[best])))
    return heapq.nlargest(top, found, key=lambda moment: moment.score)
