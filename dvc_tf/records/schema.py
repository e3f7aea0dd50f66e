"""One video as one `tf.train.Example`. Times are in seconds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from dvc_tf.records import example

FIELDS = {
    "video_id": "bytes",  # [1], UTF-8
    "duration": "bytes",  # [1], a little-endian float64, since a rounded end could lie outside the video
    "num_rows": "int64",  # [1]: T
    "segments": "float",  # [E * 2]
    "sentences": "bytes",  # [E], UTF-8, as written
    "tokens": "int64",  # The ids of all sentences in a row, without markers
    "token_counts": "int64",  # [E]
    "proposals": "float",  # [P * 2]
    "proposal_scores": "float",  # [P]
    "features": "bytes",  # [1], T x D little-endian float32
}


@dataclass(frozen=True, eq=False)
class VideoRecord:
    """A video with T feature rows, E true events and P stored proposals. E and P may be 0."""

    video_id: str
    duration: float
    features: np.ndarray  # float32 [T, D]
    segments: np.ndarray  # float32 [E, 2]
    sentences: tuple[str, ...]
    tokens: tuple[np.ndarray, ...]  # E int32 arrays
    proposals: np.ndarray  # float32 [P, 2]
    proposal_scores: np.ndarray  # float32 [P]


@dataclass(frozen=True, eq=False)
class VideoLabels:
    """A `VideoRecord` with the number of its feature rows in place of the rows."""

    video_id: str
    duration: float
    num_rows: int
    segments: np.ndarray
    sentences: tuple[str, ...]
    tokens: tuple[np.ndarray, ...]
    proposals: np.ndarray
    proposal_scores: np.ndarray


def encode(record: VideoRecord) -> tuple[bytes, bytes]:
    """The Example in two parts: the labels, which can be read alone, and the features."""
    labels = {
        "video_id": [record.video_id.encode()],
        "duration": [np.array(record.duration, "<f8").tobytes()],
        "num_rows": [len(record.features)],
        "segments": np.ravel(record.segments).tolist(),
        "sentences": [sentence.encode() for sentence in record.sentences],
        "tokens": [i for ids in record.tokens for i in np.asarray(ids).tolist()],
        "token_counts": [len(ids) for ids in record.tokens],
        "proposals": np.ravel(record.proposals).tolist(),
        "proposal_scores": np.ravel(record.proposal_scores).tolist(),
    }
    features = {"features": [np.asarray(record.features, "<f4").tobytes()]}
    return example.serialize(FIELDS, labels), example.serialize(FIELDS, features)


def _shared_fields(values: dict[str, list[Any]]) -> dict[str, Any]:
    tokens = np.array(values["tokens"], np.int32)
    return {
        "video_id": values["video_id"][0].decode(),
        "duration": float(np.frombuffer(values["duration"][0], "<f8")[0]),
        "segments": np.array(values["segments"], np.float32).reshape(-1, 2),
        "sentences": tuple(sentence.decode() for sentence in values["sentences"]),
        "tokens": tuple(tokens[a:b] for a, b in pairwise(np.cumsum([0, *values["token_counts"]]))),
        "proposals": np.array(values["proposals"], np.float32).reshape(-1, 2),
        "proposal_scores": np.array(values["proposal_scores"], np.float32),
    }


def decode_labels(data: bytes) -> VideoLabels:
    values = example.parse(FIELDS, data)
    return VideoLabels(num_rows=values["num_rows"][0], **_shared_fields(values))


def decode(data: bytes) -> VideoRecord:
    values = example.parse(FIELDS, data)
    features = np.frombuffer(values["features"][0], "<f4").reshape(values["num_rows"][0], -1)
    return VideoRecord(features=features, **_shared_fields(values))
