"""What the benchmarks share: repeated timing, and a description of the machine."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return {"processor": names[0].split(": ")[1] if names else platform.processor(), "cores": os.cpu_count()}


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "least": min(values), "most": max(values)}


def repeat(function: Callable[[], object], times: int, warmups: int = 1) -> tuple[list[float], list[float]]:
    """The wall seconds and the CPU-seconds of each call after the warm-up."""
    wall, cpu = [], []
    for _ in range(warmups + times):
        start = time.perf_counter(), time.process_time()
        function()
        wall.append(time.perf_counter() - start[0])
        cpu.append(time.process_time() - start[1])
    return wall[warmups:], cpu[warmups:]


def start_tensorflow(threads: int) -> None:
    """Load TensorFlow as the commands do, on this many threads."""
    from dvc_tf import runtime

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    runtime.configure()
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
