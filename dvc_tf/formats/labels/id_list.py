"""Videos without labels."""

from dvc_tf.formats.delimited import guess_delimiter
from dvc_tf.formats.ids import short_names
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Timeline

SUMMARY = "unlabelled videos in a .txt: an id a line"


def fits(file: LabelFile) -> bool:
    return file.suffix == ".txt" and not guess_delimiter(file.text)


def read(file: LabelFile) -> dict[str, Timeline]:
    return dict.fromkeys(short_names(line for _, line in file.lines()).values(), Timeline(()))
