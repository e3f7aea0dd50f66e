"""Charades-STA: `VIDEO START END##sentence`."""

import re
from collections import defaultdict

from dvc_tf.formats import values
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Timeline

SUMMARY = "Charades-STA's lines: VIDEO START END##sentence"
_LINE = re.compile(r"\s*(\S+)\s+(\S+)\s+([^\s#]+)\s*##(.*)")


def fits(file: LabelFile) -> bool:
    return any(map(_LINE.fullmatch, file.head))


def read(file: LabelFile) -> dict[str, Timeline]:
    videos = defaultdict(list)
    for number, line in file.lines():
        with values.at(f"line {number}"):
            if not (found := _LINE.fullmatch(line)):
                raise ValueError("expected VIDEO START END##sentence")
            videos[found[1]].append(Event(*values.span([found[2], found[3]]), values.text(found[4].strip())))
    return {video: Timeline(tuple(events)) for video, events in videos.items()}
