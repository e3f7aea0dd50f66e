"""What the editor shows of a file that was made again after it was corrected.

A new search has nothing to do with the old corrections. A new draft is of the same videos, and keeps them.
"""

import json
import logging
import os
from dataclasses import replace
from typing import Any

from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import open_labels
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.label_folder import is_corrected
from dvc_tf.formats.labels import search_results
from dvc_tf.storage import digests
from dvc_tf.timeline import Timeline

DIGEST = "corrects_digest"
"""The note by which a reviewed file knows the version of the labels that it was made from."""
logger = logging.getLogger("dvc_tf.review")


def _results(source: str) -> list[Any] | None:
    """What a search found, if that is what the file holds."""
    file = LabelFile(source)
    try:
        return (
            file.json if file.suffix == ".json" and (file.json == [] or search_results.fits(file)) else None
        )
    except DvcError:
        return None


def _digest(source: str) -> str | None:
    """Of a search only the moments count, so it may be run again for its clips."""
    if (results := _results(source)) is not None:
        keys = ("video", "timestamp", "matched")
        moments = [[item.get(key) for key in keys] for item in results if isinstance(item, dict)]
        return digests.short(json.dumps(moments).encode())
    path = open_labels(source).path
    return digests.of_files([path])[:16] if os.path.isfile(path) else None


def noted_digest(reviewed: str) -> Any:
    notes = LabelFile(reviewed).notes
    return notes.get(DIGEST) if isinstance(notes, dict) else None


def _said(video: Timeline) -> list[tuple[float, float, str]]:
    return [(event.start, event.end, event.sentence) for event in video.events]


def is_of_another_search(reviewed: str, source: str) -> bool:
    if _results(source) is None:
        return False
    if noted := noted_digest(reviewed):
        return noted != _digest(source)
    # Older files do not say, but they hold every video of their results, and unchanged ones as they were.
    old, new = read_captions(reviewed).videos, read_captions(source).videos
    if old.keys() != new.keys():
        return True
    return any(_said(video) != _said(new[name]) for name, video in old.items() if not is_corrected(video))


def _noting(captions: Captions, digest: str | None) -> Captions:
    return replace(captions, notes={**captions.notes, DIGEST: digest}) if digest else captions


def read_corrected(source: str, reviewed: str, hints: dict[str, Any]) -> Captions:
    """The file `source` as it is now, with the corrections at `reviewed` that belong to it."""
    digest = _digest(source)
    if not os.path.exists(reviewed) or is_of_another_search(reviewed, source):
        return _noting(read_captions(source, **hints), digest)
    old = read_captions(reviewed)
    if digest is None or old.notes.get(DIGEST, digest) == digest:
        return _noting(old, digest)
    try:
        new = read_captions(source, **hints)
    except DvcError as error:
        logger.warning("%s has changed, and is left out: %s", source, error)
        return old
    as_saved = LabelFile(reviewed).is_as_saved
    kept = {name: video for name, video in old.videos.items() if is_corrected(video) or not as_saved}
    logger.warning("%s has changed. %d videos stay as they are in %s.", source, len(kept), reviewed)
    notes = dict(new.notes)
    if trained_on := {*new.trained_on, *(name for name in old.trained_on if name in kept)}:
        notes["trained_on"] = sorted(trained_on)
    return _noting(replace(new, videos={**new.videos, **kept}, notes=notes), digest)
