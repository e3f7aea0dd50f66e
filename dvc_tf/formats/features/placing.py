"""The ids that videos get in a folder of features, which may already hold others of their names."""

import contextlib
import logging
import posixpath
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from dvc_tf.errors import DvcError
from dvc_tf.formats.features import folder
from dvc_tf.media import sources
from dvc_tf.records.origin import Origin
from dvc_tf.storage import digests

logger = logging.getLogger("dvc_tf.extract")


def place(out: str, origin: Origin, videos: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """`videos` (id to path) under their ids in `out`, and the cause for each path that can have none.

    A stored video keeps its id while that is unambiguous. Call it only while holding the folder's lock.
    """
    stored, given = defaultdict(list), defaultdict(list)
    for name in sorted(folder.own_files(out, origin)):
        if name.endswith(folder.META):
            video_id = name.removesuffix(folder.META)
            stored[posixpath.basename(video_id)].append(video_id)
    for path in videos.values():
        given[sources.stem_of(path)].append(path)
    ids = {path: video_id for video_id, path in videos.items()}
    failed: dict[str, str] = {}
    for stem in sorted(given.keys() & stored.keys()):
        metas = {name: meta for name in stored[stem] if (meta := folder.read_meta(out, name))}
        known = _recognised(given[stem], metas)
        ids |= known
        if new := [path for path in given[stem] if path not in known]:
            owners = {name: str(meta.get("source")) for name, meta in metas.items()}
            owners |= {name: path for path, name in known.items()}
            try:
                settled = _make_room(out, origin, owners, new)
                ids |= {path: settled[path] for path in given[stem]}
            except DvcError as error:
                failed |= dict.fromkeys(new, f"{error}, or delete the features of the earlier one from {out}")
    return {video_id: path for path, video_id in ids.items() if path not in failed}, failed


def _recognised(paths: list[str], metas: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The stored id of each of `paths` that has one: by its place or, if it has moved, by its content."""
    by_place = {meta.get("source"): name for name, meta in metas.items()}
    known = {path: by_place[path] for path in paths if path in by_place}
    for path in paths:
        if path not in known and (free := sorted(metas.keys() - known.values())):
            with contextlib.suppress(DvcError):  # A file that cannot be read is named later.
                digest = digests.at_a_glance(path)
                if same := [name for name in free if metas[name]["source_digest"] == digest]:
                    known[path] = max(same, key=lambda name: _ends_in(path, name))
    return known


def _ends_in(path: str, video_id: str) -> bool:
    parts = video_id.split("/")
    return sources.path_parts(path)[-len(parts) :] == parts


def _make_room(out: str, origin: Origin, stored: Mapping[str, str], new: list[str]) -> dict[str, str]:
    """The id of each path of one stem, `stored` (id to path) or `new`. Stored features move to theirs."""
    names = sources.tell_apart([*stored.values(), *new])
    # An id that fits a new video too must go, or that video's labels would get the stored one's rows.
    ids = {p: names[p] if any(_ends_in(other, n) for other in new) else n for n, p in stored.items()}
    ids |= {path: names[path] for path in new}
    for path, name in ids.items():
        if stored.get(name, path) != path and ids[stored[name]] == name:
            raise DvcError(f"{path}: the id {name} already belongs to {stored[name]}; rename the video")
    for old in sorted(stored, key=len, reverse=True):
        if (name := ids[stored[old]]) != old:
            folder.write_origin(out, origin, [name])
            folder.move_video(out, old, name)
            logger.info("%s is now called %s, since another video has its name", old, name)
    return ids
