"""The folder that keeps METEOR's index and the compiled loops between runs."""

import atexit
import contextlib
import functools
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from dvc_tf import storage

logger = logging.getLogger("dvc_tf.metrics")


@functools.cache
def cache_folder() -> Path:
    """A folder in the user's cache, or one that lasts for this process if that cannot be written."""
    folder = platformdirs.user_cache_path("dvc-tf") / "metrics"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        logger.warning(
            "%s: cannot write there (%s), so every run prepares the metrics anew. "
            "Set XDG_CACHE_HOME to a writable folder.",
            folder,
            error.strerror,
        )
        stack = contextlib.ExitStack()
        folder = Path(stack.enter_context(storage.temporary_folder()))
        atexit.register(stack.close)
    return folder


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with Numba on the first call, and keep the machine code in the cache folder.

    Numba notices changes to the function's own file only, so it must not call into another file.
    """
    import numba

    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = previous or str(cache_folder() / "numba")
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = previous
