"""What `dvc-tf extract` costs its launcher and the Dask scheduler, by the number of videos. Linux only.

The videos are empty files, which a worker refuses at once. So only the handling of tasks is measured.

    python -m benchmarks.launcher --tasks 1000 100000
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import distributed

from benchmarks import processes, timing

ANY_PORT = "127.0.0.1:0"


def measure(tasks: int, address: str) -> dict[str, float]:
    """The scheduler runs in this process."""
    with tempfile.TemporaryDirectory() as folder:
        videos = Path(folder, "videos")
        videos.mkdir()
        for number in range(tasks):
            (videos / f"video-{number:07d}.mp4").touch()
        dask = "--runner=DaskRunner", f"--dask_client_address={address}"
        extract = "extract", videos, "--out", f"{folder}/features", "--encoder=pixels"
        start = time.process_time()
        launcher = processes.dvc_tf(*extract, *dask, check=False)
        if launcher.log.count("the file is empty") != tasks:
            sys.exit(launcher.log[-2000:])
        return {
            "tasks": tasks,
            "seconds": launcher.seconds,
            "launcher_cpu_seconds": launcher.cpu_seconds,
            "launcher_peak_mb": launcher.peak_mb,
            "scheduler_cpu_seconds": time.process_time() - start,
            "scheduler_peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }


def main() -> None:
    parser = timing.parser(__doc__)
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
