"""Results as files to hand on."""

import logging
import os
import unicodedata
from collections.abc import Sequence

import regex

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.caption_files import VideoFiles
from dvc_tf.formats.cues import clock
from dvc_tf.formats.ids import match_ids
from dvc_tf.media.clips import write_clip
from dvc_tf.moments.ranking import Moment

logger = logging.getLogger("dvc_tf.search")

NAME_BYTES = 70


def with_files(moments: Sequence[Moment], names: Sequence[str], files: VideoFiles) -> list[Moment]:
    """The moments with their videos among `files`, where there are any. `names` are all of the archive's."""
    owners = match_ids(names, files.data)
    return [m._replace(path=files.data[owners[m.video]]) if m.video in owners else m for m in moments]


def _safe(text: str) -> str:
    """Letters and digits of any script, and nothing that a shell, a path or a file system reads."""
    words = "-".join(regex.findall(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}_]*", unicodedata.normalize("NFC", text)))
    return words.encode()[:NAME_BYTES].decode(errors="ignore").rstrip("-")


def clip_name(text: str, place: int, count: int, moment: Moment) -> str:
    """As in a-dog-jumps_01_garden_1.04-1.16.mp4."""
    span = "-".join(clock(time).replace(":", ".") for time in (moment.start, moment.end))
    parts = _safe(text) or "search", f"{place:0{max(2, len(str(count)))}}", _safe(moment.video), span
    return "_".join(filter(None, parts)) + ".mp4"


def _cut(moment: Moment, target: str, files: VideoFiles) -> None:
    if moment.path is None:
        raise DvcError(f"video {moment.video}: its file is not known; give it with --videos")
    if moment.start >= (duration := files.of(moment.path)):
        raise DvcError(f"{moment.path}: it ends at {duration:g} s, before the result at {moment.start:g} s")
    with storage.temporary_folder() as folder:
        write_clip(
            moment.path, moment.start, min(moment.end, duration), draft := os.path.join(folder, "clip")
        )
        storage.copy_file(draft, target)


def write_clips(text: str, moments: Sequence[Moment], folder: str, inputs: Sequence[str]) -> list[Moment]:
    """The moments with their clips. One that cannot be cut gets a warning, unless none can."""
    names = [clip_name(text, place, len(moments), moment) for place, moment in enumerate(moments, 1)]
    targets, files = [storage.join(folder, name) for name in names], VideoFiles(None)
    storage.check_targets(targets, [*inputs, *(moment.path for moment in moments if moment.path)])
    done, faults = [], []
    for moment, target in progress.bar(
        "Cutting", len(moments), zip(moments, targets, strict=True), unit="clip"
    ):
        try:
            _cut(moment, target, files)
            done.append(moment._replace(clip=target))
        except DvcError as error:
            faults.append(str(error))
            done.append(moment)
    faults = list(dict.fromkeys(faults))
    if faults and not any(moment.clip for moment in done):
        raise DvcError("\n".join(["no clip could be written", *faults]))
    for fault in faults:
        logger.warning("%s; it gets no clip", fault)
    return done
