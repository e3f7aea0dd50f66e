"""Correct captions beside their videos, in a browser."""

import contextlib
import functools
import logging
import os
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
from dvc_tf.workflows import caption_outputs
from dvc_tf.workflows.caption_files import VideoFiles, own_drafts, read_captions
from dvc_tf.writers.captions import Captions
from dvc_tf.writers.formats import render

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
    drafts = _drafts(source, {"columns": columns, "fps": fps, "durations": files})
    owners: dict[str, Draft] = {}
    for draft in drafts:
        for name in draft.captions.videos:
            if owners.setdefault(name, draft) is not draft:
                raise DvcError(
                    f"video {name}: both {owners[name].path} and {draft.path} caption it; keep one"
                )
    paths = files.paths(owners)
    storage.check_targets([draft.path for draft in drafts], list(paths.values()))
    app = application(
        [Item(name, draft, paths.get(name)) for name, draft in owners.items()], least_sure_first
    )
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise DvcError(f"cannot listen on port {port}: {error}; give another --port, or 0") from error
    with listener, contextlib.suppress(KeyboardInterrupt):
        logger.info(
            "Changes are saved at once in %s. Stop with Ctrl-C.",
            drafts[0].path if len(drafts) == 1 else source,
        )
        print(f"http://{HOST}:{listener.getsockname()[1]}/", flush=True)
        # A paused video holds its connection open, so the server must not wait for that.
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
        server = uvicorn.Server(config)
        server.run([listener])


def _drafts(source: str, hints: dict[str, Any]) -> list[Draft]:
    if own := own_drafts(source):
        return [
            Draft(path, functools.partial(read_captions, path), functools.partial(_save, path, True))
            for path in own
        ]
    stem = os.path.abspath(source) if os.path.isdir(source) else os.path.splitext(source)[0]
    subset = source.partition(".json#")[2]
    path = f"{stem}{'.' * bool(subset)}{subset}.reviewed.json"
    if os.path.exists(path):
        if not own_drafts(path):
            raise DvcError(f"{path}: the corrections would go here, but dvc-tf did not write it; rename it")
        logger.warning("Going on with %s. To start again from %s, remove it.", path, source)

    def read() -> Captions:
        return read_captions(path) if os.path.exists(path) else read_captions(source, **hints)

    return [Draft(path, read, functools.partial(_save, path, False))]


def _save(path: str, in_place: bool, captions: Captions) -> Captions:
    """The file names its backup, so a new draft under an old name gets a backup of its own."""
    real = os.fspath(caption_outputs.followed(path))
    backup = real.removesuffix(os.path.basename(real)) + str(captions.notes.get("original"))
    if in_place and not (backup.startswith(f"{real}.orig") and os.path.exists(backup)):
        original = os.path.basename(storage.back_up(real, ".orig"))
        captions = replace(captions, notes={**captions.notes, "original": original})
    elif not storage.is_ours(real, by_person=True):  # Another program may have added what we do not read.
        storage.back_up(real)
    caption_outputs.write_output(path, render(captions, "json"), by_person=True)
    return captions
