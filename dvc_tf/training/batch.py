"""A training batch and its tensors."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from dvc_tf.layers.structures import Events, Video

SEPARATOR = "\x1e"
"""Between the sentences of an event that has several."""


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


class Drawn(NamedTuple):
    """Self-critical samples of a video's events, and what they earned."""

    video: Video
    events: Events
    tokens: tf.Tensor
    """[samples N, L]"""
    advantages: tf.Tensor
    """[samples N]: each one's reward over its baseline."""
    rewards: tuple[tf.Tensor, tf.Tensor]
    """Their sum and their count."""


class TrainingBatch(NamedTuple):
    video: Video
    truth: Events
    """In time order."""
    tokens: tf.Tensor
    """[B, E, L]: the words of one of each event's sentences, its end token, then padding."""
    sentences: tf.Tensor
    """[B, E]: all of each event's sentences as written, joined by SEPARATOR."""
    stored: Events
    """The proposals that the records hold."""
    drawn: Drawn | None = None
    """From `SelfCritical.ahead`."""

    @classmethod
    def from_tensors(cls, data: Mapping[str, tf.Tensor]) -> "TrainingBatch":
        """From an element of `Batches.dataset`."""
        return cls(
            Video(
                data["features"],
                data["num_rows"],
                data["duration"],
                data.get("row_tokens"),
                data.get("word_slots"),
            ),
            Events(data["segments"], tf.ones_like(data["segments"][..., 0]), data["num_events"]),
            data["tokens"],
            data["sentences"],
            Events(data["proposals"], data["proposal_scores"], data["num_proposals"]),
        )
