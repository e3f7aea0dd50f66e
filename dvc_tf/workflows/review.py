"""Correct captions beside their videos, in a browser."""

import contextlib
import logging
import os
import secrets
import socket
from collections.abc import Mapping

import uvicorn

from dvc_tf import storage
from dvc_tf.editor import PORT
from dvc_tf.editor.files import drafts
from dvc_tf.editor.server import HOST, Item, application
from dvc_tf.errors import DvcError
from dvc_tf.formats.caption_files import VideoFiles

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
    labels stay as they are: the corrected ones go to NAME.reviewed.json beside them, or to
    NAME.EXTENSION.reviewed.json where other labels have that name.

    Args:
        captions: A file in any format of `caption`, any labels, or a folder of labels.
        videos: The videos, or their folder.
        port: 0 takes a free one.
        least_sure_first: Go through the events of all videos from the least sure to the surest.
        columns: A table's own names for video, start, end and sentence.
        fps: The rate of times that are frames or timecodes.
    """
    source = os.fspath(captions)
    if remote := next(filter(storage.is_remote, [source, *storage.as_paths(videos)]), None):
        raise DvcError(f"{remote}: review works on local files; copy it here first")
    files = VideoFiles(videos)
    owners = drafts(source, {"columns": columns, "fps": fps, "durations": files})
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
