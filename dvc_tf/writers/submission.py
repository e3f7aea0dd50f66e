"""Events as ActivityNet submission JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from dvc_tf.timeline import Event


def submission(results: Mapping[str, Sequence[Event]], **extra: Any) -> dict[str, Any]:
    """The object that the official scripts read. Events keep their order and their exact times.

    `extra` adds top-level keys, or replaces `version` or `external_data`.
    """
    return {
        "version": "VERSION 1.0",
        "results": {video: [_entry(event) for event in events] for video, events in results.items()},
        "external_data": {"used": True, "details": "Video features from a pretrained encoder."},
        **extra,
    }


def _entry(event: Event) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "timestamp": [float(event.start), float(event.end)],
        "sentence": event.sentence,
        "score": float(event.score),
    }
    if event.evidence:
        entry["evidence"] = [{"sentence": words, "weight": float(weight)} for words, weight in event.evidence]
    return entry
