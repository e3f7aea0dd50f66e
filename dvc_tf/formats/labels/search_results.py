"""What `search --json` prints. A result's sentence is the one that matched, or else its place in the list."""

import json
from collections.abc import Iterable
from typing import Any

from dvc_tf.formats import values
from dvc_tf.formats.entries import read_events
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Timeline

SUMMARY = "the JSON of `search`"


def fits(file: LabelFile) -> bool:
    first = file.json[0] if isinstance(file.json, list) and file.json else None
    return isinstance(first, dict) and first.keys() >= {"video", "timestamp", "score"}


def read(file: LabelFile) -> dict[str, Timeline]:
    videos: dict[str, list[Event]] = {}
    for number, item in enumerate(file.json, 1):
        with values.at(f"result {number}"):
            if not isinstance(item, dict):
                raise ValueError('expected an object with "video" and "timestamp"')
            entry = {"sentence": item.get("matched") or f"Result {number}", "labelled_by": "model"} | item
            videos.setdefault(values.text(item.get("video"), "video"), []).extend(read_events([entry]))
    return {name: Timeline(tuple(sorted(own, key=lambda e: e.start))) for name, own in videos.items()}


def results_json(moments: Iterable[Any]) -> str:
    """Of what `search` returns."""
    found = []
    for moment in moments:
        item = {"video": moment.video, "timestamp": [moment.start, moment.end], "score": moment.score}
        found.append(item | {key: value for key in ("matched", "clip") if (value := getattr(moment, key))})
    return json.dumps(found, ensure_ascii=False, indent=1) + "\n"
