"""What the benchmarks share: a description of the machine, and TensorFlow's threads."""

import os
import platform
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return {"processor": names[0].split(": ")[1] if names else platform.processor(), "cores": os.cpu_count()}


def has_bfloat16() -> bool:
    """Without these instructions, bfloat16 is emulated, and far slower than float32."""
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "least": min(values), "most": max(values)}


def start_tensorflow(threads: int) -> None:
    """Load TensorFlow as the commands do, on this many threads."""
    from dvc_tf import runtime

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    runtime.configure()
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
