"""One video as one `tf.train.Example`. Times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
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
    # Only in a video where some event has several sentences: the S that come after an event's first.
    "other_counts": "int64",  # [E]
    "other_sentences": "bytes",  # [S]
    "other_tokens": "int64",
    "other_token_counts": "int64",  # [S]
    "features": "bytes",  # [1], T x D little-endian float32
}


@dataclass(frozen=True, eq=False, kw_only=True)
class _References:
    """Each event's sentences after its first. Both are empty where no event has any."""

    other_sentences: tuple[tuple[str, ...], ...] = ()
    other_tokens: tuple[tuple[np.ndarray, ...], ...] = ()

    def references(self: Any, event: int) -> tuple[str, ...]:
        """All the sentences of an event, starting with `sentences[event]`."""
        return (self.sentences[event], *(self.other_sentences[event] if self.other_sentences else ()))

    def reference_tokens(self: Any, event: int) -> tuple[np.ndarray, ...]:
        """The ids of each of `references(event)`."""
        return (self.tokens[event], *(self.other_tokens[event] if self.other_tokens else ()))


@dataclass(frozen=True, eq=False)
class VideoRecord(_References):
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
class VideoLabels(_References):
    """A `VideoRecord` with the number of its feature rows in place of the rows."""

    video_id: str
    duration: float
    num_rows: int
    segments: np.ndarray
    sentences: tuple[str, ...]
    tokens: tuple[np.ndarray, ...]
    proposals: np.ndarray
    proposal_scores: np.ndarray


def _flat(prefix: str, sentences: Sequence[str], tokens: Sequence[np.ndarray]) -> dict[str, list[Any]]:
    return {
        f"{prefix}sentences": [sentence.encode() for sentence in sentences],
        f"{prefix}tokens": [i for ids in tokens for i in np.asarray(ids).tolist()],
        f"{prefix}token_counts": [len(ids) for ids in tokens],
    }


def _cut(items: Any, counts: Sequence[int]) -> tuple[Any, ...]:
    return tuple(items[a:b] for a, b in pairwise(accumulate(counts, initial=0)))


def _texts(prefix: str, values: dict[str, list[Any]]) -> tuple[tuple[str, ...], tuple[np.ndarray, ...]]:
    sentences = tuple(sentence.decode() for sentence in values.get(f"{prefix}sentences", ()))
    tokens = np.array(values.get(f"{prefix}tokens", ()), np.int32)
    return sentences, _cut(tokens, values.get(f"{prefix}token_counts", ()))


def encode(record: VideoRecord) -> tuple[bytes, bytes]:
    """The Example in two parts: the labels, which can be read alone, and the features."""
    labels = {
        "video_id": [record.video_id.encode()],
        "duration": [np.array(record.duration, "<f8").tobytes()],
        "num_rows": [len(record.features)],
        "segments": np.ravel(record.segments).tolist(),
        **_flat("", record.sentences, record.tokens),
        "proposals": np.ravel(record.proposals).tolist(),
        "proposal_scores": np.ravel(record.proposal_scores).tolist(),
    }
    if any(record.other_sentences):
        labels["other_counts"] = [len(others) for others in record.other_sentences]
        labels |= _flat("other_", [*chain(*record.other_sentences)], [*chain(*record.other_tokens)])
    features = {"features": [np.asarray(record.features, "<f4").tobytes()]}
    return example.serialize(FIELDS, labels), example.serialize(FIELDS, features)


def _shared_fields(values: dict[str, list[Any]]) -> dict[str, Any]:
    sentences, tokens = _texts("", values)
    other_sentences, other_tokens = (
        _cut(x, values.get("other_counts", ())) for x in _texts("other_", values)
    )
    return {
        "video_id": values["video_id"][0].decode(),
        "duration": float(np.frombuffer(values["duration"][0], "<f8")[0]),
        "segments": np.array(values["segments"], np.float32).reshape(-1, 2),
        "sentences": sentences,
        "tokens": tokens,
        "other_sentences": other_sentences,
        "other_tokens": other_tokens,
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
