"""MDVC's and BMT's tables, in which `duration` is the video's. Elsewhere it is more often the event's."""

from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.labels import table
from dvc_tf.formats.labels.headers import has_header
from dvc_tf.timeline import Timeline

SUMMARY = "MDVC's and BMT's tables"


def fits(file: LabelFile) -> bool:
    return has_header(file, "video_id", "start", "end", "duration", "phase", "idx")


def read(file: LabelFile) -> dict[str, Timeline]:
    return table.read(file, duration="duration")
