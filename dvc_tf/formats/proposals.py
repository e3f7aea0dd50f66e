"""Reads event proposals that another system made."""

import os
import reprlib
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import values
from dvc_tf.formats.annotations import layout_of, read_file
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event


def _proposal(item: Any) -> Event:
    if isinstance(item, list) and len(item) in (2, 3):
        return Event(*values.span(item[:2]), score=values.number(item[2]) if item[2:] else 1.0)
    if not isinstance(item, dict):
        raise ValueError(f'expected a proposal with "segment" and "score", not {reprlib.repr(item)}')
    start, end = values.span(item.get("segment", item.get("timestamp")))
    return Event(start, end, score=values.number(item.get("proposal_score", item.get("score", 1.0))))


def read_proposals(path: storage.PathLike, **hints: Any) -> dict[str, list[Event]]:
    """Read JSON in ActivityNet's proposal layout, a table without sentences, or any annotations.

    Order and times stay as written. A proposal without a score gets 1. `hints` are the keywords of
    `read_annotations`.
    """
    file = LabelFile(os.fspath(path), proposals=True, **hints)
    if layout_of(file) != "activitynet":
        found = read_file(file).videos
        return {v: [Event(e.start, e.end, score=e.score) for e in x.events] for v, x in found.items()}
    value = file.json
    videos = value.get("results", value) if isinstance(value, dict) else None
    if not isinstance(videos, dict):
        raise DvcError(
            f'{path}: expected {{"results": {{VIDEO: [{{"segment": [START, END], "score": S}}]}}}}'
        )
    proposals = {}
    for video, items in videos.items():
        try:
            items = items.get("timestamps", items) if isinstance(items, dict) else items
            if not isinstance(items, list):
                raise ValueError(f"expected a list of proposals, not {reprlib.repr(items)}")
            proposals[video] = [_proposal(item) for item in items]
        except ValueError as error:
            raise DvcError(f"{path}: video {video[:200]}: {error}") from error
    return proposals
