"""Process settings that must be made before TensorFlow loads, and the cores that the process may use."""

import atexit
import contextlib
import ctypes
import gc
import importlib
import logging
import os
import pkgutil
import platform
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator

from dvc_tf.errors import DvcError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_NOTICES = (b"absl::InitializeLog", b"oneDNN custom operations", b"Could not find cuda drivers")
_OPTIONAL_IMPORTS = ("keras.src.optimizers", "tensorboard.summary.v2")
"""TensorFlow tries these as it loads, and does without them. They bring in all of Keras and TensorBoard."""
_owns_process = False
_loading = threading.Lock()


def own_process() -> None:
    """This process is the `dvc-tf` command, and not someone's program, so it may start and end fast."""
    global _owns_process
    _owns_process = True
    atexit.register(gc.freeze)  # Python would search all of TensorFlow's objects for garbage as it ends.


@contextlib.contextmanager
def orderly_termination() -> Iterator[None]:
    """SIGTERM unwinds the stack as Ctrl-C does, unless the program has a handler of its own."""
    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield


def cores() -> int:
    """Those that this process's affinity and its container's quota leave it."""
    import joblib  # It takes a tenth of a second.

    return int(joblib.cpu_count())


def thread_limit() -> int:
    """$OMP_NUM_THREADS, or `cores`. With the whole machine it is 0, and a library chooses for itself."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    return 0 if cores() == os.cpu_count() else cores()


def find_class(name: str, option: str) -> type:
    """The class that the user's `option` names as "module:Class". The module may be in the working folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise DvcError(
            f"{option}: cannot import {name} from the working folder or Python's path: {error}"
        ) from error
    if not isinstance(kind, type):
        raise DvcError(f"{option}: {name} is not a class; give module:Class")
    return kind


def configure() -> None:
    """Make TensorFlow fast on a CPU. Call it before importing TensorFlow; the environment's own settings win.

    oneDNN is off by default on many processors, where it more than doubles the matrix rate. And glibc hands
    every large tensor back to the kernel, only to fault its pages in again at the next step.
    """
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Other processes and runtimes share a GPU.
    if cores() != os.cpu_count():  # TensorFlow does not see a container's quota.
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores()))
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ):
        with contextlib.suppress(OSError, AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_MAX, 0)  # Not the threshold, which tf.data's generators set back.
            mallopt(_M_TRIM_THRESHOLD, 1 << 30)
            mallopt(_M_ARENA_MAX, 1)


@contextlib.contextmanager
def _lean_import() -> Iterator[None]:
    """Imports make no garbage, yet the collector would search what they made again and again."""
    absent = [name for name in _OPTIONAL_IMPORTS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in absent:
            del sys.modules[name]


def _is_no_retracing(record: logging.LogRecord) -> bool:
    """TensorFlow mistakes the one trace of each of several stages or models for retracing."""
    return "tf.function retracing" not in record.getMessage()


def quiet_tensorflow() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").addFilter(_is_no_retracing)


def load_tensorflow() -> None:
    """`configure`, then import TensorFlow without the notices that it prints whatever its log level."""
    configure()
    quiet_tensorflow()
    with _loading:  # Standard error is swapped meanwhile, for all threads.
        if "tensorflow" not in sys.modules:
            _import_without_notices()


def _import_without_notices() -> None:
    try:
        standard_error = os.dup(2)
    except OSError:  # There is none to keep clean.
        return
    with tempfile.TemporaryFile() as held, _lean_import() if _owns_process else contextlib.nullcontext():
        os.dup2(held.fileno(), 2)
        try:
            importlib.import_module("tensorflow")
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
            held.seek(0)
            os.write(2, b"".join(line for line in held if not any(notice in line for notice in _NOTICES)))
