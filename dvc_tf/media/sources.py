"""Find the videos among a user's files and folders, and give each its id."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.media.container import RARE_EXTENSIONS, VIDEO_EXTENSIONS
from dvc_tf.storage import PathLike, suffix, visible_files

logger = logging.getLogger(__name__)


def find_videos(inputs: Sequence[PathLike]) -> dict[str, str]:
    """Id to absolute path."""
    paths = [storage.absolute(path) for given in inputs for path in _files(os.fspath(given))]
    if not paths:
        raise DvcError("no videos were given")
    return name_files(paths)


def stem_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def name_files(paths: Iterable[str]) -> dict[str, str]:
    """Each file by its name without the extension. Files that share one get the folders that tell them apart.

    A file that is reached in several ways counts once.
    """
    order = list(paths)
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for path in order:
        groups[stem_of(path)].setdefault(os.path.realpath(path), path)
    names: dict[str, str] = {}
    for group in groups.values():
        names |= tell_apart(list(group.values()))
    return {names[path]: path for path in order if path in names}


def path_parts(path: str) -> list[str]:
    """Its folders and its stem, as they may stand in an id: no folder is hidden, or a drive."""
    folders = os.path.dirname(storage.absolute(path)).replace(os.sep, "/").split("/")
    names = (folder.lstrip(".").rstrip(":") for folder in folders)
    return [name for name in names if name] + [stem_of(path)]


def tell_apart(paths: Sequence[str]) -> dict[str, str]:
    """The id of each of some files with one stem: its path from the last folder that they have in common."""
    parts = {path: path_parts(path) for path in paths}
    shared = len(os.path.commonprefix([own[:-1] for own in parts.values()]))  # noqa: RUF071  Lists of names
    names = {path: "/".join(own[shared:]) for path, own in parts.items()}
    usual = [path for path in paths if suffix(path) not in RARE_EXTENSIONS]
    if len(usual) == 1 and stem_of(usual[0]) not in names.values():
        names[usual[0]] = stem_of(usual[0])  # The others are most likely what it was converted from.
    owners: dict[str, str] = {}
    for path, name in names.items():
        if owners.setdefault(name, path) != path:
            raise DvcError(f"{owners[name]} and {path} would both be called {name}; rename one of them")
    return names


def check_name(path: str) -> None:
    """Ids and paths are stored as text, which the bytes of an old file name may not be."""
    try:
        path.encode()
    except UnicodeEncodeError:
        raise DvcError(f"{os.fsencode(path)!r}: the name is not valid UTF-8; rename it") from None


def folder_files(given: str) -> list[str] | None:
    """The visible files below a folder, or None for a file."""
    names = visible_files(given)
    if names or os.path.isdir(given):
        return names
    if not storage.exists(given):
        raise DvcError(f"{given}: no such file or folder")
    return None


def videos_among(names: Sequence[str]) -> list[str]:
    """Those with a video's extension, but for a file of a rare kind that lies beside its conversion."""
    videos = [name for name in names if suffix(name) in VIDEO_EXTENSIONS]
    converted = {os.path.splitext(name)[0] for name in videos if suffix(name) not in RARE_EXTENSIONS}
    return [n for n in videos if suffix(n) not in RARE_EXTENSIONS or os.path.splitext(n)[0] not in converted]


def mention_left_out(given: str, names: Iterable[str]) -> None:
    if others := sorted(names):
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        logger.info("%s: left out: %s%s", given, ", ".join(others[:3]), more)


def _files(given: str) -> list[str]:
    if (names := folder_files(given)) is None:
        return [given]
    if not (videos := videos_among(names)):
        raise DvcError(f"{given}: the folder holds no videos ({' '.join(VIDEO_EXTENSIONS)})")
    mention_left_out(given, set(names) - set(videos))
    return [storage.join(given, name) for name in videos]
