"""What `dvc-tf extract` costs its launcher and the Dask scheduler, by the number of videos. Linux only.

The videos are empty files, which a worker refuses at once. So only the handling of tasks is measured.

    python -m benchmarks.launcher --tasks 1000 100000
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import distributed

from benchmarks import timing

ANY_PORT = "127.0.0.1:0"


def measure(tasks: int, address: str) -> dict[str, float]:
    """The scheduler runs in this process."""
    with tempfile.TemporaryDirectory() as folder:
        videos = Path(folder, "videos")
        videos.mkdir()
        for number in range(tasks):
            (videos / f"video-{number:07d}.mp4").touch()
        command = [sys.executable, "-m", "dvc_tf", "extract", str(videos), "--out", f"{folder}/features"]
        command += ["--encoder=pixels", "--runner=DaskRunner", f"--dask_client_address={address}"]
        start = time.monotonic(), time.process_time()
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        log = process.stderr.read() if process.stderr else ""
        _, process.returncode, launcher = os.wait4(process.pid, 0)
        if log.count("the file is empty") != tasks:
            sys.exit(log[-2000:])
        return {
            "tasks": tasks,
            "seconds": time.monotonic() - start[0],
            "launcher_cpu_seconds": launcher.ru_utime + launcher.ru_stime,
            "launcher_peak_mb": launcher.ru_maxrss / 1024,
            "scheduler_cpu_seconds": time.process_time() - start[1],
            "scheduler_peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tasks", type=int, nargs="+", default=[1000, 100_000])
    counts = sorted(parser.parse_args().tasks)
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=ANY_PORT,
        worker_dashboard_address=ANY_PORT,
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        runs = [measure(tasks, cluster.scheduler_address) for tasks in counts]
    print(json.dumps({"hardware": timing.hardware(), "runs": runs}, indent=1))


if __name__ == "__main__":
    main()
