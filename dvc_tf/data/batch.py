"""A training batch: its tensors, and how arrays are padded into them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dvc_tf.structures import Events, Video


def pad_stack(arrays: Sequence[np.ndarray], fill: object = 0) -> np.ndarray:
    """Stack arrays of one rank, each padded at its ends to the largest, and to at least one entry."""
    if all(array.shape == arrays[0].shape and array.size for array in arrays):
        return np.array(arrays)
    shape = np.max([array.shape for array in arrays], 0, initial=1)
    stacked = np.full((len(arrays), *shape), fill, arrays[0].dtype)
    for row, array in enumerate(arrays):
        stacked[row][tuple(slice(size) for size in array.shape)] = array
    return stacked


def batch_signature(width: int, divided: bool) -> dict[str, tf.TensorSpec]:
    specs = {
        "features": tf.TensorSpec([None, None, width]),
        "num_rows": tf.TensorSpec([None], tf.int32),
        "duration": tf.TensorSpec([None]),
        "segments": tf.TensorSpec([None, None, 2]),
        "num_events": tf.TensorSpec([None], tf.int32),
        "tokens": tf.TensorSpec([None, None, None], tf.int32),
        "sentences": tf.TensorSpec([None, None], tf.string),
        "proposals": tf.TensorSpec([None, None, 2]),
        "proposal_scores": tf.TensorSpec([None, None]),
        "num_proposals": tf.TensorSpec([None], tf.int32),
    }
    return {**specs, "row_tokens": tf.TensorSpec([None, None, None], tf.int32)} if divided else specs


class Batch(NamedTuple):
    video: Video
    truth: Events
    """In time order."""
    tokens: tf.Tensor
    """[B, E, L]: each true caption's words, its end token, then padding."""
    sentences: tf.Tensor
    """[B, E]: each true caption as written."""
    stored: Events
    """The proposals that the records hold."""

    @classmethod
    def from_tensors(cls, data: Mapping[str, tf.Tensor]) -> "Batch":
        """From an element of `Batches.dataset`."""
        return cls(
            Video(data["features"], data["num_rows"], data["duration"], data.get("row_tokens")),
            Events(data["segments"], tf.ones_like(data["segments"][..., 0]), data["num_events"]),
            data["tokens"],
            data["sentences"],
            Events(data["proposals"], data["proposal_scores"], data["num_proposals"]),
        )
