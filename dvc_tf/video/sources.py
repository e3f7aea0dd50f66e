"""Find the videos among a user's files and folders, and give each its id."""

import logging
import os
from collections.abc import Iterator, Sequence

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike
from dvc_tf.video.container import VIDEO_EXTENSIONS

logger = logging.getLogger("dvc_tf.video")


def find_videos(inputs: Sequence[PathLike]) -> dict[str, str]:
    """Id to absolute path. An id is the file's name without its extension."""
    videos: dict[str, str] = {}
    for given in inputs:
        for path in _files(os.fspath(given)):
            video_id = os.path.splitext(os.path.basename(path))[0]
            first = videos.setdefault(video_id, path)
            if first != path and os.path.realpath(first) != os.path.realpath(path):
                raise DvcError(f"{first} and {path} would both get the id {video_id}; rename one of them")
    if not videos:
        raise DvcError("no videos were given")
    return videos


def check_name(path: str) -> None:
    """Ids and paths are stored as text, which the bytes of an old file name may not be."""
    try:
        path.encode()
    except UnicodeEncodeError:
        raise DvcError(f"{os.fsencode(path)!r}: the name is not valid UTF-8; rename it") from None


def _files(given: str) -> Iterator[str]:
    path = storage.absolute(given)
    names = storage.list_files(path)
    if not names and not os.path.isdir(path):
        if not storage.exists(path):
            raise DvcError(f"{given}: no such file or folder")
        yield path
        return
    visible = [name for name in names if not any(part.startswith(".") for part in name.split("/"))]
    videos = [name for name in visible if name.lower().endswith(VIDEO_EXTENSIONS)]
    if not videos:
        raise DvcError(f"{given}: the folder holds no videos ({' '.join(VIDEO_EXTENSIONS)})")
    if others := sorted(set(visible) - set(videos)):
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        logger.info("%s: left out, having no video extension: %s%s", given, ", ".join(others[:3]), more)
    yield from (storage.join(path, name) for name in videos)
