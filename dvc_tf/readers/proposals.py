"""Reads event proposals that another system made."""

import reprlib
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers import files, values
from dvc_tf.readers.tables import parse_table
from dvc_tf.timeline import Event


def _proposal(item: Any) -> Event:
    if isinstance(item, list) and len(item) in (2, 3):
        return Event(*values.span(item[:2]), score=values.number(item[2]) if item[2:] else 1.0)
    if not isinstance(item, dict):
        raise ValueError(f'expected a proposal with "segment" and "score", not {reprlib.repr(item)}')
    start, end = values.span(item.get("segment", item.get("timestamp")))
    return Event(start, end, score=values.number(item.get("proposal_score", item.get("score", 1.0))))


def read_proposals(path: storage.PathLike) -> dict[str, list[Event]]:
    """Read JSON in ActivityNet's proposal, submission or annotation layout, or a table.

    Order and times stay as written. A proposal without a score gets 1.
    """
    text = files.read_text(path)
    kind = files.suffix(path)
    if kind != ".json" and (kind in (".csv", ".tsv") or not text.lstrip().startswith("{")):
        return {video: list(found.events) for video, found in parse_table(text, path, proposals=True).items()}
    value = files.parse_json(text, path)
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
