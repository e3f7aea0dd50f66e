"""Correct captions beside their videos, in a browser."""

import contextlib
import functools
import logging
import os
import secrets
import socket
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import uvicorn

from dvc_tf import storage
from dvc_tf.editor import PORT
from dvc_tf.editor.draft import Draft
from dvc_tf.editor.server import HOST, Item, application
from dvc_tf.errors import DvcError
from dvc_tf.formats import places
from dvc_tf.formats.annotations import read_sources
from dvc_tf.formats.caption_files import VideoFiles, captions_of, read_captions
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.label_file import REVIEWED, LabelFile
from dvc_tf.formats.label_folder import reviewed_path
from dvc_tf.formats.outputs import render

logger = logging.getLogger("dvc_tf.review")


def review(
    captions: storage.PathLike,
    videos: storage.Paths,
    *,
    port: int = PORT,
    least_sure_first: bool = False,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
) -> None:
    """Print the editor's address on 127.0.0.1, and serve it until interrupted.

    Only those who have the token in that address can read or change anything.

    JSON that dvc-tf wrote is changed in place, and its first version is kept as NAME.json.orig. Any other
    labels stay as they are: the corrected ones go to NAME.reviewed.json beside them.

    Args:
        captions: A file in any format of `caption`, any labels, or a folder of labels.
        videos: The videos, or their folder.
        port: 0 takes a free one.
        least_sure_first: Order videos and events by rising score.
        columns: A table's own names for video, start, end and sentence.
        fps: The rate of times that are frames or timecodes.
    """
    source = os.fspath(captions)
    if remote := next(filter(storage.is_remote, [source, *storage.as_paths(videos)]), None):
        raise DvcError(f"{remote}: review works on local files; copy it here first")
    files = VideoFiles(videos)
    owners = _owners(source, {"columns": columns, "fps": fps, "durations": files})
    paths = files.paths(owners)
    targets = list(dict.fromkeys(draft.path for _, draft in owners.values()))
    storage.check_targets(targets, list(paths.values()))
    items = [Item(name, draft, paths.get(video)) for video, (name, draft) in owners.items()]
    token = secrets.token_hex(24)
    app = application(items, token, least_sure_first)
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise DvcError(f"cannot listen on port {port}: {error}; give another --port, or 0") from error
    with listener, contextlib.suppress(KeyboardInterrupt):
        where = targets[0] if len(targets) == 1 else f"{targets[0]} and {len(targets) - 1} more files"
        logger.info("Changes are saved at once in %s. Stop with Ctrl-C.", where)
        print(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}", flush=True)
        # A paused video holds its connection open, so the server must not wait for that.
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
        server = uvicorn.Server(config)
        server.run([listener])


def _in_place(path: str) -> Draft:
    return Draft(path, functools.partial(read_captions, path), functools.partial(_save, path, True))


def _owners(source: str, hints: dict[str, Any]) -> dict[str, tuple[str, Draft]]:
    """Each video's name in its draft, and that draft. Labels that are not our JSON share one beside them."""
    if os.path.isfile(source) and LabelFile(source).notes is not None:
        draft = _in_place(source)
        return {name: (name, draft) for name in draft.captions.videos}
    path = reviewed_path(source)
    if subset := source.partition(".json#")[2]:
        path = f"{path.removesuffix(REVIEWED)}.{subset}{REVIEWED}"
    if os.path.exists(path):
        if not os.path.isfile(path) or LabelFile(path).notes is None:
            raise DvcError(f"{path}: the corrections would go here, but dvc-tf did not write it; rename it")
        logger.warning("Going on with %s. To start again from %s, remove it.", path, source)
    sources = read_sources(LabelFile(source, whole=True, **hints)) if os.path.isdir(source) else {}
    own = {video: s for video, s in sources.items() if s.file.notes is not None and s.file.path != path}

    def read() -> Captions:
        if not sources:
            return read_captions(path) if os.path.exists(path) else read_captions(source, **hints)
        # A folder is read together with its corrections.
        now = read_sources(LabelFile(source, whole=True, **hints))
        return captions_of({video: found for video, found in now.items() if video not in own})

    draft_of = functools.cache(_in_place)
    owners = {video: (found.name, draft_of(found.file.path)) for video, found in own.items()}
    if not own or len(own) < len(sources):
        rest = Draft(path, read, functools.partial(_save, path, False))
        owners |= {name: (name, rest) for name in rest.captions.videos}
    return {video: owners[video] for video in sources or owners}


def _save(path: str, in_place: bool, captions: Captions) -> Captions:
    """The file names its backup, so a new draft under an old name gets a backup of its own."""
    real = os.fspath(places.followed(path))
    backup = real.removesuffix(os.path.basename(real)) + str(captions.notes.get("original"))
    if in_place and not (backup.startswith(f"{real}.orig") and os.path.exists(backup)):
        original = os.path.basename(storage.back_up(real, ".orig"))
        captions = replace(captions, notes={**captions.notes, "original": original})
    elif not storage.is_ours(real, by_person=True):  # Another program may have added what we do not read.
        storage.back_up(real)
    places.write_output(path, render(captions, "json"), by_person=True)
    return captions
