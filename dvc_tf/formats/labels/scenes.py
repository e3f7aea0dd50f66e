"""PySceneDetect's list of scenes, `VIDEO-Scenes.csv`. It has sentences only if someone added a column."""

import re
from dataclasses import replace

from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.labels import table
from dvc_tf.formats.labels.headers import has_header
from dvc_tf.timeline import Timeline

SUMMARY = "PySceneDetect's list of scenes"
_START, _END = "Start Time (seconds)", "End Time (seconds)"


def fits(file: LabelFile) -> bool:
    return has_header(file, "Scene Number", _START, _END)


def read(file: LabelFile) -> dict[str, Timeline]:
    video = re.sub(r"(?<=.)-Scenes$", "", file.video, flags=re.IGNORECASE)
    return table.read(replace(file, video=video, proposals=True), start=_START, end=_END)
