"""The VGG Image Annotator's temporal segments: either of its CSV exports, or its project.

A segment's sentence is the values of its attributes. `--columns sentence=ATTRIBUTE` picks one.
"""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from dvc_tf.formats import values
from dvc_tf.formats.delimited import guess_delimiter, split_line, split_rows
from dvc_tf.formats.ids import without_extension
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Timeline

SUMMARY = "the VGG Image Annotator's temporal segments, as CSV or a project"
_HEADER = re.compile(r"^(?=.*file.list).*temporal.(segment.start|coordinates)", re.IGNORECASE)
_ATTRIBUTES = re.compile(r"# ATTRIBUTES? = (.*\})")
_NO_VALUE = ("", "_DEFAULT")
logger = logging.getLogger(__name__)


class _Mark(NamedTuple):
    place: str
    file: str
    times: list[float]
    attributes: dict[str, Any]


def fits(file: LabelFile) -> bool:
    if isinstance(file.json, dict):
        return {"project", "attribute", "file", "view", "metadata"} <= file.json.keys()
    return any(map(_HEADER.search, file.head))


def _named(chosen: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    """The names of attributes and of their options, in place of their ids."""
    named = {}
    for key, value in chosen.items():
        attribute = attributes.get(key, key)
        if isinstance(attribute, str):
            named[attribute] = value
        else:
            options, ids = attribute.get("options") or {}, str(value).split(",")
            named[attribute["aname"]] = ", ".join(options[i] for i in ids) if {*ids} <= {*options} else value
    return named


def _project(project: dict[str, Any]) -> Iterator[_Mark]:
    for key, mark in project["metadata"].items():
        source = project["file"][str(project["view"][str(mark["vid"])]["fid_list"][0])]
        times = [values.seconds(time) for time in mark["z"]]
        yield _Mark(f"segment {key}", source["fname"], times, _named(mark["av"], project["attribute"]))


def _json(row: dict[str, str], column: str) -> Any:
    try:
        return json.loads(row[column])
    except (KeyError, ValueError) as error:
        raise ValueError(f"its {column} is not the JSON that the VGG Image Annotator writes") from error


def _export(file: LabelFile) -> Iterator[_Mark]:
    first, header = next((number, line) for number, line in enumerate(file.head, 1) if _HEADER.search(line))
    delimiter = guess_delimiter(header, header.count) or ","
    names = [
        re.sub(r"\W", "_", cell.lower().rpartition("=")[2].strip()) for cell in split_line(header, delimiter)
    ]
    attributes = {}
    for comment in file.head[:first]:
        if stated := _ATTRIBUTES.search(comment):
            attributes = json.loads(stated[1])
    rows = [
        (line, dict(zip(names, cells, strict=False)))
        for line, cells in split_rows(file.text, delimiter, first)
        if not cells[0].lstrip("\ufeff").startswith("#")
    ]
    edges = ("temporal_segment_start", "temporal_segment_end")
    marks = values.decimal_marks(row.get(edge, "") for _, row in rows for edge in edges)
    for line, row in rows:
        with values.at(f"line {line}"):
            if "temporal_coordinates" in row:
                times = _json(row, "temporal_coordinates")
            else:
                times = [row.get(edge, "").strip() for edge in edges]
                while times and not times[-1]:
                    times.pop()
            chosen = _named(_json(row, "metadata"), attributes)
            seconds = [values.seconds(time, marks) for time in times]
            yield _Mark(f"line {line}", _json(row, "file_list")[0], seconds, chosen)


def read(file: LabelFile) -> dict[str, Timeline]:
    try:
        marks = list(_project(file.json) if file.is_json else _export(file))
        addresses = {m.file: unquote(m.file.partition("?")[0]) if "://" in m.file else m.file for m in marks}
        paths = {name: without_extension(path.replace("\\", "/")) for name, path in addresses.items()}
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"not as the VGG Image Annotator writes it ({error!r})") from error
    ids = {name: path.rpartition("/")[2] for name, path in paths.items()}
    if len({*ids.values()}) < len(ids):  # Only folders or extensions tell some apart.
        ids = addresses
    wanted = (file.columns or {}).get("sentence")
    if wanted and not any(wanted in mark.attributes for mark in marks):
        raise ValueError(f"no segment has an attribute named {wanted!r}")
    videos: dict[str, list[Event]] = {values.text(video, "id"): [] for video in ids.values()}
    for place, name, times, attributes in marks:
        if len(times) > 1:
            said = (
                str(v).strip() for k, v in attributes.items() if v not in _NO_VALUE and wanted in (None, k)
            )
            with values.at(place):
                videos[ids[name]].append(Event(times[0], times[-1], values.text(", ".join(said))))
    if others := [mark.place for mark in marks if len(mark.times) < 2]:
        logger.warning(
            "%s: left out %d marks that span no time, such as %s", file.path, len(others), others[0]
        )
    return {video: Timeline(tuple(events)) for video, events in videos.items()}
