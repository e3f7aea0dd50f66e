"""Times `dvc-tf preprocess` against a plain `np.load` and `TFRecordWriter` loop, on generated files.

    python -m benchmarks.preprocess [--videos 1000 10000] [--repeats 3]

Each side is a fresh process. Ours is timed whole, imports included. The loop is timed both whole and
without its import of TensorFlow. 10,000 videos need 4.5 GB of temporary space.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import processes, timing

ROWS, WIDTH = 110, 500

_PLAIN_LOOP = """
import json, sys, time
import numpy as np
import tensorflow as tf

def strings(values):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))

wall, cpu = time.perf_counter(), time.process_time()
with open("train.json") as stream, tf.io.TFRecordWriter("out/plain.tfrecord") as writer:
    for video, entry in json.load(stream).items():
        times = [entry["duration"], *(time for span in entry["timestamps"] for time in span)]
        feature = {
            "video_id": strings([video.encode()]),
            "features": strings([np.load(f"features/{video}.npy").tobytes()]),
            "sentences": strings([sentence.encode() for sentence in entry["sentences"]]),
            "times": tf.train.Feature(float_list=tf.train.FloatList(value=times)),
        }
        writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(json.dumps({"loop_wall_seconds": wall, "loop_cpu_seconds": cpu}))
"""
_OURS = "-m dvc_tf preprocess --features features --split train=train.json --out out --runner=FnApiRunner"


def _generate(folder: Path, videos: int) -> None:
    """Videos with as many events and words as ActivityNet Captions has."""
    random = np.random.default_rng(0)
    rows = random.standard_normal((ROWS + videos, WIDTH), np.float32)
    (folder / "features").mkdir()
    annotations = {}
    for i in range(videos):
        np.save(folder / "features" / f"v_{i:011d}.npy", rows[i : i + ROWS])
        events = 2 + random.poisson(1.7)
        annotations[f"v_{i:011d}"] = {
            "duration": 120.0,
            "timestamps": np.sort(random.uniform(0, 120, (events, 2))).tolist(),
            "sentences": [
                " ".join(f"w{n % 10_000}" for n in random.zipf(1.3, 14)) + "." for _ in range(events)
            ],
        }
    (folder / "train.json").write_text(json.dumps(annotations))


def _run(arguments: list[str], folder: Path) -> tuple[dict[str, float], str]:
    (folder / "out").mkdir()
    run = processes.run(sys.executable, *arguments, cwd=folder)
    shutil.rmtree(folder / "out")
    return {"wall_seconds": run.seconds, "cpu_seconds": run.cpu_seconds, "peak_mb": run.peak_mb}, run.output


def _spread(runs: list[dict[str, float]]) -> dict[str, dict[str, float]]:
    return {key: timing.spread([round(run[key], 2) for run in runs]) for key in runs[0]}


def measure(videos: int, repeats: int) -> dict[str, Any]:
    ours, plain = [], []
    with tempfile.TemporaryDirectory() as name:
        _generate(Path(name), videos)
        for _ in range(repeats):
            ours.append(_run(_OURS.split(), Path(name))[0])
            whole, printed = _run(["-c", _PLAIN_LOOP], Path(name))
            plain.append(whole | json.loads(printed))
    a, b = _spread(ours), _spread(plain)
    ratios = {
        f"{clock}_to_{part}": a[f"{clock}_seconds"]["median"] / b[f"{prefix}{clock}_seconds"]["median"]
        for clock in ("cpu", "wall")
        for part, prefix in (("whole_script", ""), ("loop_alone", "loop_"))
    }
    return {"preprocess": a, "plain": b, "ratios": {name: round(ratio, 2) for name, ratio in ratios.items()}}


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--videos", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    sizes = {videos: measure(videos, args.repeats) for videos in args.videos}
    print(json.dumps({"rows": ROWS, "width": WIDTH, "videos": sizes}, indent=1))


if __name__ == "__main__":
    main()
