"""Run a network in ONNX Runtime. A large one is converted once, and kept in the user's cache."""

import contextlib
import functools
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import onnxruntime
import platformdirs

from dvc_tf import progress, runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.hub.download import CONFIG
from dvc_tf.hub.files import Weights
from dvc_tf.hub.graph import BYTE, DATA, FLOAT, Graph, Value
from dvc_tf.storage import digests

logger = logging.getLogger("dvc_tf.hub")
onnxruntime.disable_telemetry_events()  # For a program that loaded the runtime before it imported dvc_tf.

VERSION = 1
"""Raise it with any change to a graph, so that cached conversions are made anew."""
PRECISION_VARIABLE = "DVC_TF_PRECISION"
CACHED_FROM_BYTES = 200_000_000  # A smaller checkpoint converts in less time than is worth the disk.
CUDA_12_BUILD = "onnxruntime-gpu[cuda,cudnn]>=1.23,<1.27"
"""Later ones need CUDA 13, whose cuDNN overwrites the files of TensorFlow's."""
_GPUS = ("CUDAExecutionProvider", "DmlExecutionProvider")
_CPU = "CPUExecutionProvider"

Build = Callable[[Graph], Sequence[Value]]


def choose_precision(int8: bool) -> str:
    """`int8` asks for integer products, which are for CPUs. $DVC_TF_PRECISION overrules it."""
    precision = os.environ.get(PRECISION_VARIABLE) or ("int8" if int8 and not gpus() else "float32")
    if precision not in ("int8", "float32"):
        raise DvcError(f"{PRECISION_VARIABLE} must be int8 or float32, not {precision}")
    return precision


def load(
    files: Sequence[Path],
    part: str,
    build: Build,
    int8: bool = False,
    precision: str | None = None,
    keep: bool = False,
) -> Any:
    """The session of the graph that `build` makes of the weights in `files`. `part` names it in the cache.

    With `keep`, even a small one is cached.
    """
    bits = exact_bits() if (precision or choose_precision(int8)) == "int8" else None
    weights = Weights(files)
    try:
        if keep or sum(file.stat().st_size for file in files) >= CACHED_FROM_BYTES:
            try:
                return _cached_session(_converted(files, part, weights, build, bits))
            except OSError as error:
                logger.warning(
                    "%s: cannot write there (%s), so every run converts the model anew. "
                    "Set XDG_CACHE_HOME to a writable folder.",
                    cache_folder(),
                    error.strerror,
                )
        graph = Graph(weights, bits)
        return _session(graph.finish(build(graph)), gpus())
    except DvcError:
        raise
    except Exception as error:  # The runtime's errors share no other base class.
        raise DvcError(
            f"{files[0].parent}: the weights do not fit a plain {part}: {repr(error)[:200]}"
        ) from error


def cache_folder() -> Path:
    return platformdirs.user_cache_path("dvc-tf") / "models"


def cache_key(version: int, files: Sequence[Path]) -> str:
    """A copy can keep a file's size and modification time, but not the time at which its inode changed."""
    stats = [(file.resolve(), file.stat()) for file in files]
    facts = [(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]
    return digests.short(repr((version, facts)).encode())


def _cached_session(path: Path) -> Any:
    try:
        return _session(str(path), gpus())
    except Exception as error:
        raise DvcError(
            f"{path.parent}: this conversion does not load, so delete the folder: {str(error)[:200]}"
        ) from error


def convert_once(title: str, last: Path, convert: Callable[[], bytes]) -> None:
    """Unless the file `last` is there, `convert` writes the others of its folder and returns its content.

    It appears last, so a conversion that was killed starts again. Commands take turns.
    """
    if last.exists():
        return
    last.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(last.parent / storage.LOCK_NAME):
        storage.remove_temporaries(last.parent)
        if not last.exists():
            logger.info("Converting %s, once, into %s", title, last.parent)
            storage.write_bytes(last, convert())


def _converted(files: Sequence[Path], part: str, weights: Weights, build: Build, bits: int | None) -> Path:
    digest = cache_key(VERSION, [*files, files[0].with_name(CONFIG)])
    precision = f"int{bits}" if bits else "float32"
    path = cache_folder() / f"{part.replace(' ', '-')}-{precision}-{digest}" / "graph.onnx"

    def convert() -> bytes:
        with open(path.with_name(DATA), "wb") as data, progress.bar("Converting", unit=" weights") as bar:
            graph = Graph(weights, bits, data, bar.update)
            content = graph.finish(build(graph))
            data.flush()
            os.fsync(data.fileno())
        return content

    convert_once(f"the {part}", path, convert)
    return path


def _session(graph: str | bytes, devices: Sequence[str] = ()) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = runtime.thread_limit()
    # Several networks take turns, and the idle threads of each would spin on the others' cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The runtime prints a GPU's failures to standard output, which holds our results.
    with contextlib.redirect_stdout(sys.stderr) if devices else contextlib.nullcontext():
        session = onnxruntime.InferenceSession(graph, options, [*devices, _CPU])
    session.disable_fallback()
    return session


@functools.cache
def gpus() -> tuple[str, ...]:
    """The runtime's GPU providers that really start on this machine."""
    offered = [name for name in _GPUS if name in onnxruntime.get_available_providers()]
    if not offered:
        return ()
    with contextlib.redirect_stdout(io.StringIO()) as complaints:
        if _GPUS[0] in offered:
            onnxruntime.preload_dlls()
    graph = Graph(Weights([]))
    trial = _session(graph.finish([graph.op("Neg", graph.input("x", FLOAT, [1]))]), offered)
    started = tuple(name for name in trial.get_providers() if name != _CPU)
    if not started and complaints.getvalue():
        logger.warning(
            "ONNX Runtime runs on the CPU, as it cannot load its CUDA libraries (%s); pip install '%s'",
            complaints.getvalue().splitlines()[0],
            CUDA_12_BUILD,
        )
    return started


def _largest_product() -> bytes:
    graph = Graph(Weights([]))
    ones = np.ones((64, 64), np.int8)
    product = graph.op("MatMulIntegerToFloat", graph.input("x", BYTE, [64, 64]), 127 * ones, 1.0, 1.0)
    return graph.finish([product])


def _overflow_trial() -> Any:
    """Its graph is the same for every CPU, and is cached so that a run need not import `onnx` to write it."""
    path = cache_folder() / f"overflow-trial-{VERSION}.onnx"
    with contextlib.suppress(Exception):  # It is missing or damaged.
        return _session(path.read_bytes())
    graph = _largest_product()
    with contextlib.suppress(DvcError, OSError):
        storage.write_bytes(path, graph)
    return _session(graph)


@functools.cache
def exact_bits() -> int:
    """8, or 7 on a CPU whose int8 products overflow: x86 without VNNI adds pairs of them in 16 bits."""
    [result] = _overflow_trial().run(None, {"x": np.full((64, 64), 255, np.uint8)})
    return 8 if (result == 64 * 255 * 127).all() else 7
