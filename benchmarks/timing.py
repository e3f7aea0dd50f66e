"""What the benchmarks share: a parser, a description of the machine, and a summary of runs."""

import argparse
import os
import platform
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return {"processor": names[0].split(": ")[1] if names else platform.processor(), "cores": os.cpu_count()}


def has_bfloat16() -> bool:
    """Without these instructions, bfloat16 is emulated, and far slower than float32."""
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "least": min(values), "most": max(values)}
