"""Commands in processes of their own, and what they cost. What reads /proc needs Linux."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import urllib3

CHECKOUT = Path(__file__).parents[1]
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
# dvc-tf makes the allocator keep freed memory, so every peer gets the same.
SHARED = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_ARENA_MAX": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}


class Finished(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str
    log: str


def on_threads(threads: int) -> dict[str, str]:
    """The environment of a measured process. Any Python finds `benchmarks` in it."""
    return {**os.environ, **SHARED, **dict.fromkeys(THREADS, str(threads)), "PYTHONPATH": str(CHECKOUT)}


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """Resident memory: now, or at its peak for "VmHWM"."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(*command: object, check: bool = True, **options: Any) -> Finished:
    """`options` are Popen's. With `check`, a command that fails ends the benchmark."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        with subprocess.Popen(words, stdout=output, stderr=log, **options) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        log.seek(0)
        if status and check:
            sys.exit(f"{' '.join(words)} failed:\n{log.read()}")
        peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)
        return Finished(seconds, usage.ru_utime + usage.ru_stime, peak_mb, output.read(), log.read())


def dvc_tf(*arguments: object, **options: Any) -> Finished:
    return run(sys.executable, "-m", "dvc_tf", *arguments, **options)


class Server(NamedTuple):
    pid: int
    urls: list[str]
    """REST, then gRPC."""

    def states(self) -> dict[str, str]:
        statuses = urllib3.request("GET", self.urls[0], timeout=60).json()["model_version_status"]
        return {status["version"]: status["state"] for status in statuses}


@contextlib.contextmanager
def served(base: Path, environment: Mapping[str, str] | None = None) -> Iterator[Server]:
    """The embedded server, once its model is warm."""
    command = [sys.executable, "-m", "dvc_tf", "serve", str(base), "--embedded", "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            lines = []
            while not (line := process.stderr.readline()).startswith("REST"):
                lines.append(line)
                if not line:
                    sys.exit("".join(lines))
            yield Server(process.pid, [line.split()[1], process.stderr.readline().split()[1]])
        finally:
            process.terminate()
            sys.stderr.write(process.communicate()[1])
