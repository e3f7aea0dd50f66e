"""Measures `search`.

    python -m benchmarks.search recall LABELS PATH... [--half odd]       how often a sentence finds its event
    python -m benchmarks.search speed CAPTIONS FEATURES [--minutes 60]   1,000 hours against reading them

`recall` searches the paths for each sentence of LABELS, and for the things of absent.txt, which no video
should show. `speed` repeats the rows of FEATURES and the sentences of CAPTIONS in a temporary folder
(7.6 GB), in videos of that many minutes. So that building is quick, a repeated sentence is encoded once.
"""

import functools
import itertools
import json
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import processes, timing
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.caption_files import VideoFiles
from dvc_tf.formats.features.folder import META, ORIGIN, ROWS
from dvc_tf.hub.minilm import SentenceEncoder
from dvc_tf.moments.archive import contents
from dvc_tf.moments.ranking import Moment, Ranking
from dvc_tf.moments.sentences import SETTLED_SECONDS
from dvc_tf.timeline import Event
from dvc_tf.workflows.search import opened

HOURS, TOP, RUNS, SENTENCE_SECONDS = 1000, 5, 3, 10
HALVES = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
TEXT = "a man in a white shirt walks to the shelf and puts something in his pocket"
_READ = """import sys, pathlib, numpy
for file in pathlib.Path(sys.argv[1]).glob("*.npy"): numpy.load(file)
with open(sys.argv[2], "rb") as file:
    while file.read(1 << 20): pass"""


def _outcome(moments: list[Moment], name: str, event: Event) -> dict[str, bool]:
    """A result finds an event if more than half of it lies inside; strictly, if their tIoU is 0.5 or more."""
    lengths = np.array([m.end - m.start for m in moments])
    shared = np.array(
        [(m.video == name) * (min(m.end, event.end) - max(m.start, event.start)) for m in moments]
    )
    inside, strict = shared > lengths / 2, shared >= (lengths + event.end - event.start - shared) / 2
    return {
        "answered": bool(moments),
        "video_first": any(moment.video == name for moment in moments[:1]),
        "first": inside[:1].any(),
        "in_five": inside.any(),
        "in_five_strictly": strict.any(),
    }


def recall(labels: str, paths: list[str], half: str) -> dict[str, Any]:
    """`half` chooses the videos whose sentences are asked for. All are searched."""
    asked = [
        (name, e)
        for name, video in sorted(read_annotations(labels).items())[HALVES[half]]
        for e in video.events
    ]
    absent = Path(__file__).with_name("absent.txt").read_text().splitlines()
    with opened([contents(path) for path in paths], VideoFiles(None)) as archive:
        found = [Ranking(archive, event.sentence).best(TOP) for _, event in asked]
        refused = sum(not Ranking(archive, text).best(TOP) for text in absent)
    outcomes = [_outcome(moments, *one) for moments, one in zip(found, asked, strict=True)]
    firsts = [moments[0] for moments in found if moments]
    return {
        "texts": len(asked),
        **{key: round(100 * float(np.mean([one[key] for one in outcomes])), 1) for key in outcomes[0]},
        "most_wins_of_a_video": max(Counter(moment.video for moment in firsts).values()),
        "median_and_most_seconds": np.percentile([m.end - m.start for m in firsts], [50, 100])
        .round(1)
        .tolist(),
        "absent_with_no_result": f"{refused} of {len(absent)}",
    }


def _write_archive(folder: Path, captions: str, source: Path, minutes: int) -> None:
    real = np.concatenate([np.load(file) for file in sorted(source.glob("*" + ROWS))])
    count = round(60 * minutes * json.loads((source / ORIGIN).read_text())["fps"])
    said = itertools.cycle(
        [e.sentence for video in read_annotations(captions).values() for e in video.events]
    )
    shutil.copy(source / ORIGIN, folder / "features")
    results = {}
    for index in range(HOURS * 60 // minutes):
        stem = f"{folder}/features/{index}"
        np.save(stem + ROWS, real.take(index * count + np.arange(count), 0, mode="wrap"))
        Path(stem + META).write_text(json.dumps({"duration": 60 * minutes}))
        starts = np.arange(0, 60 * minutes, SENTENCE_SECONDS) + index / 1e6  # No two videos share their rows.
        results[index] = [{"timestamp": [at, at + SENTENCE_SECONDS], "sentence": next(said)} for at in starts]
    (folder / "captions.json").write_text(json.dumps({"results": results}))


def _build(paths: list[str]) -> None:
    encode = SentenceEncoder.__call__
    row = functools.cache(lambda encoder, text: encode(encoder, [text])[0])
    time.sleep(SETTLED_SECONDS)
    with (
        mock.patch.object(
            SentenceEncoder, "__call__", lambda own, texts: np.array([row(own, t) for t in texts])
        ),
        opened([contents(path) for path in paths], VideoFiles(None)),
    ):
        pass


def speed(captions: str, source: Path, minutes: int) -> dict[str, Any]:
    """Whole processes, in turns, with the files in the page cache if it holds them."""
    with tempfile.TemporaryDirectory() as name:
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
        os.environ["XDG_CACHE_HOME"], folder = name, Path(name)
        (folder / "features").mkdir()
        paths = [str(folder / "features"), str(folder / "captions.json")]
        # In a child, since the peak memory of a process starts from that of its parent.
        if not os.fork():
            _write_archive(folder, captions, source, minutes)
            _build(paths)
            os._exit(0)
        os.wait()
        [stored] = folder.rglob("*.sqlite")
        commands = ("-c", _READ, paths[0], stored), ("-m", "dvc_tf", "search", TEXT, *paths)
        runs = [[processes.run(sys.executable, *command)[:3] for command in commands] for _ in range(RUNS)]
    read, searched = np.median(runs, 0)
    results = {"read": read, "search": searched, "ratio": (searched / read)[:2]}
    names = ("seconds", "cpu_seconds", "peak_mb")
    return {key: dict(zip(names, values.round(2).tolist(), strict=False)) for key, values in results.items()}


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("what", choices=("recall", "speed"))
    parser.add_argument("labels")
    parser.add_argument("paths", nargs="+")
    parser.add_argument(
        "--half", choices=HALVES, default="all", help="by place among the sorted names, from 0"
    )
    parser.add_argument("--minutes", type=int, default=60)
    args = parser.parse_args()
    if args.what == "recall":
        result = recall(args.labels, args.paths, args.half)
    else:
        result = speed(args.labels, Path(args.paths[0]), args.minutes)
    print(json.dumps(timing.hardware() | result))


if __name__ == "__main__":
    main()
