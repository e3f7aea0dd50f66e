"""Where a search keeps what it builds: in the user's cache, and never among their files."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from dvc_tf import storage

logger = logging.getLogger("dvc_tf.search")


def usual_folder() -> Path:
    return platformdirs.user_cache_path("dvc-tf") / "search"


@contextlib.contextmanager
def folder() -> Iterator[str]:
    """It is private, since it holds the words of captions."""
    usual = usual_folder()
    with contextlib.suppress(OSError):
        usual.mkdir(0o700, parents=True, exist_ok=True)
    if usual.is_dir() and os.access(usual, os.W_OK):
        yield str(usual)
        return
    logger.warning(
        "%s: cannot write there, so every search starts anew. Set XDG_CACHE_HOME to a writable folder.", usual
    )
    with storage.temporary_folder() as spare:
        yield spare
