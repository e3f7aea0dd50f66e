"""Captions as a model leaves them."""

from dataclasses import replace
from pathlib import Path

from dvc_tf.formats.captions import Captions
from dvc_tf.formats.outputs import render


def drafted(videos, format, **notes):
    marked = {
        name: replace(v, events=tuple(replace(e, labelled_by=e.labelled_by or "model") for e in v.events))
        for name, v in videos.items()
    }
    return render(Captions(marked, {"labels": "model-labelled", **notes}), format)


def write_draft(path, videos, format="json", **notes):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(drafted(videos, format, **notes), "utf-8")
