"""`dvc-tf` in processes of its own, from this checkout or from a release. Linux only."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import urllib3

CHECKOUT = Path(__file__).parents[1]
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
# dvc-tf raises the allocator's thresholds itself, so every peer gets the same.
SHARED = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_ARENA_MAX": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def installed(checkout: Path, folder: Path) -> Path:
    """Lay a checkout out as pip does, compiled, in a new `folder` that is to stand on PYTHONPATH."""
    for name in ("dvc_tf", "beam_jobs", "benchmarks", "dvc_tf/serving", "dvc_tf/configs"):
        shutil.copytree(checkout / Path(name).name, folder / name)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


class Sides(NamedTuple):
    """The environments in which Python imports this checkout, and the release."""

    ours: dict[str, str]
    release: dict[str, str] | None = None

    @classmethod
    def install(cls, folder: Path, release: Path | None) -> "Sides":
        checkouts = {"ours": CHECKOUT, "release": release}
        folders = [installed(checkout, folder / name) for name, checkout in checkouts.items() if checkout]
        return cls(*({**os.environ, **SHARED, "PYTHONPATH": str(code)} for code in folders))

    @property
    def present(self) -> list[dict[str, str]]:
        return [side for side in self if side]

    def on(self, threads: int) -> "Sides":
        return Sides(*(side | dict.fromkeys(THREADS, str(threads)) for side in self.present))


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """Resident memory: now, or at its peak for "VmHWM"."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def python(environment: Mapping[str, str], *arguments: object) -> tuple[Cost, str]:
    return run([sys.executable, "-P", *map(str, arguments)], environment)


def run(command: list[str], environment: Mapping[str, str]) -> tuple[Cost, str]:
    """What a command costs, and what it prints."""
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024), output


@dataclass
class Server:
    pid: int
    urls: list[str]
    """REST, then gRPC."""

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")")[-1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def states(self) -> dict[str, str]:
        statuses = urllib3.request("GET", self.urls[0], timeout=60).json()["model_version_status"]
        return {status["version"]: status["state"] for status in statuses}


@contextlib.contextmanager
def served(base: Path, environment: Mapping[str, str] | None = None) -> Iterator[Server]:
    """The embedded server, once its model is warm."""
    command = [sys.executable, "-P", "-m", "dvc_tf", "serve", str(base), "--embedded", "--port", "0"]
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
