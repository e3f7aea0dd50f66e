"""Peak memory of `dvc-tf train` for the paper's DaS(HA), on 1,000 and 10,000 videos of 110 x 500 features."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

from benchmarks import generated


def _peak_megabytes(videos: int, steps: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        generated.write(f"{folder}/records", videos, 110, 500)
        command = [sys.executable, "-m", "dvc_tf", "train", "das", "--records", f"{folder}/records"]
        command += ["--out", f"{folder}/run", "--max-steps", str(steps), "--set", "stages.scst=null"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"training failed with status {status}")
        return usage.ru_maxrss // 1024


def measure(steps: int = 3) -> dict[str, Any]:
    """The segment captioner is all but untrained, so every sentence has 25 words: the worst case."""
    return {"peak_megabytes": {videos: _peak_megabytes(videos, steps) for videos in (1000, 10000)}}


if __name__ == "__main__":
    print(json.dumps(measure()))
