"""Process settings that must be made before TensorFlow loads."""

import contextlib
import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def configure() -> None:
    """Make TensorFlow fast on a CPU. Call it before importing TensorFlow; the environment's own settings win.

    oneDNN is off by default on many processors, where it more than doubles the matrix rate. And glibc hands
    every large tensor back to the kernel, only to fault its pages in again at the next step.
    """
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ):
        with contextlib.suppress(OSError, AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, 1 << 30)
            mallopt(_M_TRIM_THRESHOLD, 1 << 30)
            mallopt(_M_ARENA_MAX, 1)
