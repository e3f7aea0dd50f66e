"""Label Studio's JSON export. A region's sentence is its text area if it has one, or else its labels."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from dvc_tf.formats import values
from dvc_tf.formats.ids import without_extension
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Timeline

SUMMARY = "Label Studio's JSON export, with --fps for timeline labels"
_UPLOADED = re.compile(r"(/upload/\d+/)[0-9a-f]{8}-")


def fits(file: LabelFile) -> bool:
    tasks = file.json if isinstance(file.json, list) else ()
    return any(isinstance(task, dict) and {"data", "annotations"} <= task.keys() for task in tasks)


def _video(data: dict[str, Any]) -> str:
    for key, value in data.items():
        url = unquote(_UPLOADED.sub(r"\1", str(value)).split("?d=")[-1].partition("?")[0])
        if without_extension(url) != url or key == "video":
            return values.text(without_extension(url.rpartition("/")[2]), "id")
    raise ValueError('its "data" names no video')


def _events(results: list[Any], fps: float | None) -> Iterator[Event]:
    regions: dict[Any, dict[str, Any]] = {}
    for number, result in enumerate(results):
        regions.setdefault(result.get("id", number), {}).update(result.get("value", {}))
    for region in regions.values():
        words = region.get("text") or region.get("timelinelabels") or region.get("labels") or []
        sentence = values.text(", ".join([words] if isinstance(words, str) else words))
        for frames in region.get("ranges", ()):
            yield Event(*values.span([frames["start"], frames["end"]], values.frame_rate(fps)), sentence)
        if "start" in region and "ranges" not in region:
            yield Event(*values.span([region["start"], region["end"]]), sentence)


def read(file: LabelFile) -> dict[str, Timeline]:
    videos: dict[str, list[Event]] = {}
    for number, task in enumerate(file.json, 1):
        with values.at(f"task {number}"):
            try:
                events = videos.setdefault(_video(task["data"]), [])
                for annotation in task["annotations"]:
                    if not annotation.get("was_cancelled"):
                        events.extend(_events(annotation["result"], file.fps))
            except (KeyError, TypeError, AttributeError) as error:
                raise ValueError(f"not as Label Studio exports it ({error!r})") from error
    return {video: Timeline(tuple(events)) for video, events in videos.items()}
