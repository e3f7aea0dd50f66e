"""Trains one recipe on local records and on the same records in S3, and compares CPU time and bytes.

    python -m benchmarks.object_store [--videos 200] [--epochs 10] [--repeats 1]

The store is moto on 127.0.0.1, whose own CPU time is not counted. Each side is a fresh process, timed
whole. The bytes used are the size of the records, each counted once however many epochs read it.
"""

import json
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks import generated, processes, timing
from dvc_tf import storage
from tests.storage import s3_server

ROWS, WIDTH = 110, 500
_RECIPE = """
units: 64
captioner: {{name: ta}}
stages:
  words: {{job: cross_entropy, epochs: {epochs}, batch_size: 32}}
"""


def _train(recipe: Path, records: str, out: str) -> float:
    """The command's CPU-seconds."""
    return processes.dvc_tf("train", recipe, "--records", records, "--out", out).cpu_seconds


def measure(videos: int, epochs: int, repeats: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder, s3_server.running() as server:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            del os.environ[name]
        os.environ.update(server.environment)
        recipe, records, bucket = Path(folder, "recipe.yaml"), Path(folder, "records"), server.new_bucket()
        recipe.write_text(_RECIPE.format(epochs=epochs))
        generated.write(str(records), videos, ROWS, WIDTH)
        storage.copy_folder(records, f"{bucket}/records")
        used, before = sum(file.stat().st_size for file in records.iterdir()), server.traffic()
        local, remote = [], []
        for repeat in range(repeats):
            local.append(_train(recipe, str(records), f"{folder}/run{repeat}"))
            remote.append(_train(recipe, f"{bucket}/records", f"{bucket}/run{repeat}"))
        requests, fetched = ((b - a) // repeats for a, b in zip(before, server.traffic(), strict=True))
    return {
        "hardware": timing.hardware(),
        "local_cpu_seconds": timing.spread(local),
        "s3_cpu_seconds": timing.spread(remote),
        "cpu_ratio": statistics.median(remote) / statistics.median(local),
        "requests": requests,
        "bytes_used": used,
        "bytes_fetched": fetched,
        "bytes_ratio": fetched / used,
    }


if __name__ == "__main__":
    parser = timing.parser(__doc__)
    parser.add_argument("--videos", type=int, default=200)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=1)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=1))
