"""The evaluator's speed, in CPU-seconds with a warm cache. Linux only.

python -m benchmarks.evaluator --data FOLDER [full] [meteor] [reward] [proposals]

FOLDER holds activitynet/{train,val_1,val_2}.json and predictions/mdvc_gtprops_val_1.json.
`meteor` needs Java, and also checks every count against the jar's.
"""

import contextlib
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import processes, timing
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.labels.activitynet import submission
from dvc_tf.metrics.java import JavaScorers
from dvc_tf.metrics.meteor.counts import meteor_counts
from dvc_tf.metrics.reward import Reward
from dvc_tf.metrics.tokenizer import tokenize
from dvc_tf.timeline import Event

MDVC = "predictions/mdvc_gtprops_val_1.json"
WARM_UP = 10_000


def _sentences(path: Path) -> list[str]:
    return [event.sentence for video in read_annotations(path).values() for event in video.events]


def _evaluate(predictions: Path, data: Path) -> str:
    references = [data / f"activitynet/val_{n}.json" for n in (1, 2)]
    run = processes.dvc_tf("evaluate", predictions, "--references", *references)
    return f"{run.cpu_seconds:.1f} CPU-s, {run.seconds:.1f} s, peak memory {run.peak_mb:.0f} MiB"


def full(data: Path) -> str:
    return _evaluate(data / MDVC, data)


def proposals(data: Path) -> str:
    """100 random segments a video. Each sentence joins the halves of two real ones, so few come twice."""
    generator, results = random.Random(0), {}
    sentences = [sentence.split() for sentence in _sentences(data / "activitynet/train.json")]
    for video, annotation in read_annotations(data / "activitynet/val_1.json").items():
        events = []
        for _ in range(100):
            start, end = sorted(generator.uniform(0, annotation.duration or 0) for _ in range(2))
            a, b = generator.sample(sentences, 2)
            events.append(Event(start, end, " ".join(a[: len(a) // 2] + b[len(b) // 2 :])))
        results[video] = events
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "predictions.json")
        path.write_text(json.dumps(submission(results)))
        return _evaluate(path, data)


def real_pairs(data: Path, count: int) -> list[tuple[str, str]]:
    """Distinct tokenized pairs. Both sentences describe one video, so that there is much to align."""
    videos: dict[str, set[str]] = {}
    for name in (MDVC, "activitynet/val_1.json", "activitynet/val_2.json"):
        for video, annotation in read_annotations(data / name).items():
            videos.setdefault(video, set()).update(tokenize(event.sentence) for event in annotation.events)
    pairs = sorted({(a, b) for texts in videos.values() for a in texts for b in texts if a != b})
    return random.Random(0).sample(pairs, count)


def meteor(data: Path, count: int = 100_000) -> str:
    """Both sides get tokenized text, in turns of 1,000 pairs. Start-up and warm-up are not timed."""
    pairs, places = real_pairs(data, WARM_UP + count), np.arange(2000).reshape(-1, 2)
    ours = jar_start = wrong = 0.0
    with contextlib.closing(JavaScorers()) as java:
        for start in range(0, len(pairs), len(places)):
            if start == WARM_UP and java.meteor:
                ours, jar_start = 0.0, processes.cpu_seconds(java.meteor.process.pid)
            texts = [text for pair in pairs[start : start + len(places)] for text in pair]
            began = time.process_time()
            counts = meteor_counts(texts, places)
            ours += time.process_time() - began
            wrong += (counts != java.meteor_counts(texts, places)).any(axis=1).sum()
        assert java.meteor
        jar = processes.cpu_seconds(java.meteor.process.pid) - jar_start
    return (
        f"{count / ours:,.0f} pairs a CPU-s against the jar's {count / jar:,.0f}: {jar / ours:.1f} times; "
        f"counts differ on {wrong:.0f} of {len(pairs):,} pairs"
    )


def reward(data: Path, size: int = 256) -> str:
    """Distinct raw sentences, in batches as training sends them. The reward caches words, not sentences."""
    sentences, rates = list(dict.fromkeys(_sentences(data / "activitynet/train.json"))), []
    for weights in ({"METEOR": 1.0}, {"METEOR": 1.0, "CIDEr": 1.0, "Bleu_4": 1.0}):
        score, starts = Reward(weights, sentences), range(0, len(sentences) - 2 * size, 2 * size)
        score(sentences, sentences)  # Every word has been seen, as after the first steps of training.
        began = time.process_time()
        for start in starts:
            score(sentences[start : start + 2 * size : 2], sentences[start + 1 : start + 2 * size : 2])
        rates.append(f"{' + '.join(weights)}: {len(starts) * size / (time.process_time() - began):,.0f}")
    return "; ".join(rates) + " pairs a CPU-s"


def main() -> None:
    benchmarks = {function.__name__: function for function in (full, meteor, reward, proposals)}
    parser = timing.parser(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all")
    default = os.environ.get("DVC_TF_TEST_DATA")
    parser.add_argument("--data", type=Path, default=default, required=not default)
    args = parser.parse_args()
    if unknown := set(args.names) - benchmarks.keys():
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    warm = "from dvc_tf.metrics.dense import *; v = {'v': [Event(0, 1, 'a')]}; dense_scores(v, [v])"
    processes.run(sys.executable, "-c", warm)
    for name in args.names or benchmarks:
        print(f"{name}: {benchmarks[name](args.data)}", flush=True)


if __name__ == "__main__":
    main()
