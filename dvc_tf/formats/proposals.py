"""Reads event proposals that another system made."""

import os
import reprlib
from typing import Any

from dvc_tf import storage
from dvc_tf.formats import values
from dvc_tf.formats.annotations import layout_of, read_file
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event


def _proposal(item: Any) -> Event:
    if isinstance(item, list) and len(item) in (2, 3):
        return Event(*values.span(item[:2]), score=values.number(item[2]) if len(item) == 3 else 1.0)
    if not isinstance(item, dict):
        raise ValueError(f'expected a proposal with "segment" and "score", not {reprlib.repr(item)}')
    start, end = values.span(item.get("segment", item.get("timestamp")))
    return Event(start, end, score=values.number(item.get("proposal_score", item.get("score", 1.0))))


def submitted(file: LabelFile, example: str) -> dict[str, Any]:
    """Each video's entry in a submission, with or without "results" round them."""
    videos = file.json.get("results", file.json) if isinstance(file.json, dict) else None
    if not isinstance(videos, dict):
        raise ValueError(f'expected {{"results": {{VIDEO: [{{{example}}}]}}}}')
    return {video: items for video, items in videos.items() if video != "dvc_tf"}


def submitted_proposals(videos: dict[str, Any]) -> dict[str, list[Event]]:
    proposals = {}
    for video, items in videos.items():
        with values.at(f"video {video[:200]}"):
            items = items.get("timestamps", items) if isinstance(items, dict) else items
            if not isinstance(items, list):
                raise ValueError(f"expected a list of proposals, not {reprlib.repr(items)}")
            proposals[video] = [_proposal(item) for item in items]
    return proposals


def read_proposals(path: storage.PathLike, **hints: Any) -> dict[str, list[Event]]:
    """Read JSON in ActivityNet's proposal layout, a table without sentences, or any annotations.

    Order and times stay as written. A proposal without a score gets 1. `hints` are the keywords of
    `read_annotations`.
    """
    file = LabelFile(os.fspath(path), proposals=True, **hints)
    if layout_of(file) == "activitynet":
        with values.in_file(path):
            return submitted_proposals(submitted(file, '"segment": [START, END], "score": S'))
    return {
        video: [Event(e.start, e.end, score=e.score) for e in source.labels.events]
        for video, source in read_file(file).items()
    }
