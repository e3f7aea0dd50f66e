"""Measures `search`.

    python -m benchmarks.search recall FEATURES LABELS [--archives N]   how often a caption finds its event
    python -m benchmarks.search speed FEATURES [--minutes 60]           1,000 hours against reading them

FEATURES is a folder of `dvc-tf extract --encoder best`. `recall` searches the videos of LABELS, dealt into N
archives. `speed` repeats the folder's rows in a temporary folder (7.4 GB), in videos of that many minutes.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import processes, timing
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.features.folder import META, ORIGIN, ROWS
from dvc_tf.moments.ranking import ScoredVideo, best_moments
from dvc_tf.records.origin import Origin
from dvc_tf.workflows.search import text_encoder

HOURS, TOP, RUNS = 1000, 5, 3
_READ = "import sys, pathlib, numpy\nfor file in pathlib.Path(sys.argv[1]).glob('*.npy'): numpy.load(file)"


def recall(folder: Path, labels: str, archives: int) -> dict[str, Any]:
    """A result finds an event if more than half of it lies inside; strictly, if their tIoU is 0.5 or more."""
    origin, videos = Origin.of(json.loads((folder / ORIGIN).read_text())), read_annotations(labels)
    encode, names, found = text_encoder(origin, str(folder)), sorted(videos), []
    for index, name in enumerate(names):
        for event in videos[name].events:
            query, archive = encode(event.sentence), names[index % archives :: archives]
            moments = best_moments([ScoredVideo(str(folder), v, query, origin.fps) for v in archive], TOP)
            lengths = np.array([m.end - m.start for m in moments])
            shared = np.array(
                [(m.video == name) * (min(m.end, event.end) - max(m.start, event.start)) for m in moments]
            )
            inside, strict = shared > lengths / 2, shared >= (lengths + event.end - event.start - shared) / 2
            found.append([inside[0], inside.any(), strict.any()])
    shares = (100 * np.mean(found, 0)).round(1).tolist()
    return {"queries": len(found), **dict(zip(("first", "in_five", "in_five_strictly"), shares, strict=True))}


def _run(*arguments: str) -> tuple[float, float, float]:
    return processes.run(sys.executable, *arguments)[:3]


def speed(source: Path, minutes: int) -> dict[str, Any]:
    """Whole processes, in turns, with the files in the page cache if it holds them."""
    real = np.concatenate([np.load(file) for file in sorted(source.glob("*" + ROWS))])
    count = round(60 * minutes * json.loads((source / ORIGIN).read_text())["fps"])
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source / ORIGIN, folder)
        for index in range(HOURS * 60 // minutes):
            np.save(
                Path(folder, f"{index}{ROWS}"), real.take(index * count + np.arange(count), 0, mode="wrap")
            )
            Path(folder, f"{index}{META}").write_text(json.dumps({"duration": 60 * minutes}))
        commands = ("-c", _READ, folder), ("-m", "dvc_tf", "search", "a dog jumps into a pool", folder)
        read, searched = np.median([[_run(*command) for command in commands] for _ in range(RUNS)], 0)
    results = {"read": read, "search": searched, "ratio": (searched / read)[:2]}
    names = ("seconds", "cpu_seconds", "peak_mb")
    return {key: dict(zip(names, values.round(2).tolist(), strict=False)) for key, values in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("recall", "speed"))
    parser.add_argument("features", type=Path)
    parser.add_argument("labels", nargs="?")
    parser.add_argument("--archives", type=int, default=1)
    parser.add_argument("--minutes", type=int, default=60)
    args = parser.parse_args()
    if args.what == "recall":
        result = recall(args.features, args.labels, args.archives)
    else:
        result = speed(args.features, args.minutes)
    print(json.dumps(timing.hardware() | result))


if __name__ == "__main__":
    main()
