"""The markers of one video, as Premiere Pro exports them. A marker without a description says its name."""

from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.labels import table
from dvc_tf.formats.labels.headers import has_header
from dvc_tf.timeline import Timeline

SUMMARY = "an editor's markers (Marker Name, Description, In, Out), with --fps"


def fits(file: LabelFile) -> bool:
    return has_header(file, "Marker Name", "Description", "In", "Out")


def read(file: LabelFile) -> dict[str, Timeline]:
    told, named = (
        table.read(file, start="In", end="Out", sentence=s) for s in ("Description", "Marker Name")
    )
    return {
        v: Timeline(tuple(a if a.sentence else b for a, b in zip(x.events, named[v].events, strict=True)))
        for v, x in told.items()
    }
