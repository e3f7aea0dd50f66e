"""Videos without labels."""

from dvc_tf.readers.delimited import guess_delimiter
from dvc_tf.readers.ids import short_names
from dvc_tf.readers.label_file import LabelFile
from dvc_tf.timeline import Annotation

SUMMARY = "unlabelled videos in a .txt: an id a line"


def fits(file: LabelFile) -> bool:
    return file.suffix == ".txt" and not guess_delimiter(file.text)


def read(file: LabelFile) -> dict[str, Annotation]:
    return dict.fromkeys(short_names(line for _, line in file.lines()).values(), Annotation(None, ()))
