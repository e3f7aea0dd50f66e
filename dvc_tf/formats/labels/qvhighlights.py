"""QVHighlights: a JSON object a line, whose query is the sentence of each of its windows."""

import json

from dvc_tf.formats import files, values
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Timeline

SUMMARY = "QVHighlights' JSON lines"


def _is_query(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("vid"), str) and "query" in item


def _is_array(file: LabelFile) -> bool:
    return file.is_json and file.text.lstrip().startswith("[")


def fits(file: LabelFile) -> bool:
    if _is_array(file):
        return any(map(_is_query, file.json))
    try:
        return _is_query(json.loads(file.text[:20_000].lstrip().partition("\n")[0]))
    except (ValueError, RecursionError):
        return False


def read(file: LabelFile) -> dict[str, Timeline]:
    events: dict[str, list[Event]] = {}
    durations = {}
    lines = (files.parse_json(line, f"{file.path}: line {number}") for number, line in file.lines())
    for number, item in enumerate(file.json if _is_array(file) else lines, 1):
        with values.at(f"query {number}"):
            if not isinstance(item, dict):
                raise ValueError('expected an object with "vid", "query" and "relevant_windows"')
            video, sentence = values.text(item.get("vid"), "vid"), values.text(item.get("query"))
            spans = map(values.span, values.listed(item, "relevant_windows"))
            events.setdefault(video, []).extend(Event(*span, sentence) for span in spans)
            if "duration" in item:
                durations[video] = values.seconds(item["duration"])
    return {video: Timeline(tuple(found), durations.get(video)) for video, found in events.items()}
