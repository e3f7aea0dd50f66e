"""Write captions in another format, without captioning again."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import places
from dvc_tf.formats.caption_files import VideoFiles, read_captions
from dvc_tf.formats.outputs import FORMATS, check_format, format_of, render

logger = logging.getLogger("dvc_tf.convert")


def convert(
    captions: storage.PathLike,
    out: storage.PathLike | None = None,
    *,
    videos: storage.Paths | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
) -> list[str] | str:
    """Convert captions or labels, and return the paths that were written, or with no `out` the text.

    Whatever the new format can hold is kept. A file of yours in the way is kept too, under a backup name.

    Args:
        captions: A file in any format of `caption`, any labels, or a folder of labels.
        out: A file, or a folder that gets a file for each video.
        videos: Videos or their folder: for a page's player, and for durations that the captions lack.
        format: By default what `out` ends in; with no `out`, text.
        columns: A table's own names for video, start, end and sentence.
        fps: The rate of times that are frames or timecodes.
    """
    if out is None:
        format = format or "text"
    if (format := format or format_of(out)) is None:
        raise DvcError(f"{out}: its name tells no format; give --format, one of {', '.join(FORMATS)}")
    check_format(format)
    durations = VideoFiles(videos)
    found = read_captions(captions, columns=columns, fps=fps, durations=durations)
    paths = durations.paths(found.videos)
    if videos and (lacking := [name for name in found.videos if name not in paths]):
        logger.warning("--videos has no file for %d of the videos, such as %r", len(lacking), lacking[0])

    def rendered(names: Iterable[str], place: str | None) -> str:
        own = {name: found.videos[name] for name in names}
        for name in own.keys() & paths.keys():
            duration = own[name].duration or durations.of(paths[name])
            if late := [event for event in own[name].events if event.start > duration]:
                message = "%s: video %s: %d events start after its %g s; are the times from its start?"
                logger.warning(message, captions, name, len(late), duration)
            own[name] = replace(own[name], duration=duration, video_path=paths[name])
        return render(replace(found, videos=own, place=place), format)

    if out is None:
        if len(found.videos) > 1 and FORMATS[format].one_video:
            raise DvcError(f"{format} holds one video; for several, give --out a folder")
        return rendered(found.videos, None)
    one_file, own_files = places.targets(out, format, list(found.videos), len(found.videos) > 1)
    for name in own_files:
        if os.path.isabs(name) or ".." in name.replace("\\", "/").split("/") or not name.isprintable():
            raise DvcError(f"{captions}: video {name!r}: that cannot be the name of a file in {out}")
    parts = {one_file: list(found.videos)} if one_file else {path: [name] for name, path in own_files.items()}
    places.check_outside(list(parts), os.fspath(captions))
    storage.check_targets(list(parts), [os.fspath(captions), *durations.data.values()])
    for target, names in progress.bar("convert", iterable=parts.items(), unit="file"):
        places.write_output(target, rendered(names, target))
    return list(parts)
