"""Which file takes each video's corrections. Our own JSON is changed in place, and other labels never."""

import functools
import logging
import os
from dataclasses import replace
from typing import Any

from dvc_tf import storage
from dvc_tf.editor.draft import Draft
from dvc_tf.editor.made_again import DIGEST, is_of_another_search, noted_digest, read_corrected
from dvc_tf.errors import DvcError
from dvc_tf.formats import places
from dvc_tf.formats.annotations import read_sources
from dvc_tf.formats.caption_files import captions_of, read_captions
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.corrections import corrections_path, file_name, is_our_json, noted_source
from dvc_tf.formats.label_file import CORRECTS, REVIEWED, LabelFile
from dvc_tf.formats.outputs import render

logger = logging.getLogger("dvc_tf.review")


def drafts(source: str, hints: dict[str, Any]) -> dict[str, tuple[str, Draft]]:
    """Each video's name in its draft, and that draft. Labels that are not our JSON share one beside them."""
    if is_our_json(source):
        draft = _in_place(source)
        return {name: (name, draft) for name in draft.captions.videos}
    path = corrections_path(source, hints)
    if os.path.exists(path):
        if not is_our_json(path):
            raise DvcError(f"{path}: the corrections would go here, but dvc-tf did not write it; rename it")
        if is_of_another_search(path, source):
            logger.warning("%s is of an earlier search. Your first change moves it to a backup.", path)
        else:
            logger.warning("Going on with %s. To start again from %s, remove it.", path, source)
    sources = read_sources(LabelFile(source, whole=True, **hints)) if os.path.isdir(source) else {}
    own = {video: s for video, s in sources.items() if s.file.notes is not None and s.file.path != path}

    def read() -> Captions:
        if os.path.exists(path) and (other := noted_source(path)) not in (None, file_name(source)):
            raise DvcError(f"{path}: it corrects {other}, not {source}; rename it to {other}{REVIEWED}")
        if not sources:
            return read_corrected(source, path, hints)
        # A folder is read together with its corrections.
        now = read_sources(LabelFile(source, whole=True, **hints))
        return captions_of({video: found for video, found in now.items() if video not in own})

    def read_first(_: Captions) -> Captions:
        return captions_of(sources) if sources else read_captions(source, **hints)

    def write(captions: Captions) -> Captions:
        return _save(path, False, replace(captions, notes={**captions.notes, CORRECTS: file_name(source)}))

    draft_of = functools.cache(_in_place)
    owners = {video: (found.name, draft_of(found.file.path)) for video, found in own.items()}
    if not own or len(own) < len(sources):
        rest = Draft(source, path, read, read_first, write)
        owners |= {name: (name, rest) for name in rest.captions.videos}
    return {video: owners[video] for video in sources or owners}


def _backup(path: str, captions: Captions) -> str | None:
    """The file names its first version, so a new draft under an old name gets a backup of its own."""
    real = os.fspath(places.followed(path))
    backup = real.removesuffix(os.path.basename(real)) + str(captions.notes.get("original"))
    return backup if backup.startswith(f"{real}.orig") and os.path.exists(backup) else None


def _in_place(path: str) -> Draft:
    def read_first(captions: Captions) -> Captions:
        backup = _backup(path, captions)
        return read_captions(backup) if backup else captions

    read, write = functools.partial(read_captions, path), functools.partial(_save, path, True)
    return Draft(path, path, read, read_first, write)


def _save(path: str, in_place: bool, captions: Captions) -> Captions:
    real = os.fspath(places.followed(path))
    if in_place and not _backup(path, captions):
        original = os.path.basename(storage.back_up(real, ".orig"))
        captions = replace(captions, notes={**captions.notes, "original": original})
    elif not storage.is_ours(real, by_person=True):  # Another program may have added what we do not read.
        storage.back_up(real)
    elif not in_place and os.path.exists(real) and noted_digest(path) != captions.notes.get(DIGEST):
        storage.back_up(real)  # It corrects another version of the labels.
    places.write_output(path, render(captions, "json"), by_person=True)
    return captions
