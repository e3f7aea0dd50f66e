"""Measures the frame encoders.

    python -m benchmarks.encoders speed VIDEO --python PYTHON      `best`, beside transformers
    python -m benchmarks.encoders quality VIDEOS LABELS xclip:2 siglip:2 [--events 300]

`quality` gives each event the most typical sentence of its five nearest events in other videos, and prints
the CIDEr and the frames a CPU-second of each ENCODER:FRAMES. PYTHON has torch and transformers.
"""

import collections
import functools
import sys
from pathlib import Path

import numpy as np

from benchmarks import timing
from benchmarks.peers import timed, transformers_peer
from dvc_tf.captioning.pretrained.choice import overlaps
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.media import decode, encoders, features
from dvc_tf.metrics.coco import coco_scores

NEIGHBOURS = 5
ROUNDS = 5


def _rows(encode: encoders.Encode, frames: list[np.ndarray]) -> np.ndarray:
    return np.array(list(encode(frames)))


def speed(video: Path, python: str) -> None:
    with transformers_peer(python) as ask:
        origin = features.make_origin("best")
        frames = [frame for _, frame in decode.frames_at(video, range(encoders.BATCH))]
        sides = {"dvc-tf": functools.partial(timed, _rows, features.load_encoder(origin), frames)}
        for dtype in ("bfloat16", "float32"):
            sides[f"transformers, {dtype}"] = functools.partial(
                ask, frames, model=origin.encoder, dtype=dtype
            )
        rounds = [{name: run() for name, run in sides.items()} for _ in range(ROUNDS + 1)][1:]
    for name in sides:
        print(f"{name}: {len(frames) / np.median([one[name][0] for one in rounds]):.1f} frames a CPU-second")


def quality(videos: Path, labels: Path, choices: list[str], limit: int) -> None:
    sentences = collections.defaultdict(list)
    for name, video in read_annotations(labels).items():
        for event in video.events:
            sentences[name, event.start, event.end].append(event.sentence)
    events = list(sentences)[:limit]
    names = np.array([name for name, *_ in events])
    for choice in choices:
        encoder, count = choice.split(":")
        encode, means, cpu = features.load_encoder(features.make_origin(encoder)), [], 0.0
        for name, start, end in events:
            times = start + decode.row_times(end - start, int(count) / (end - start))
            frames = [frame for _, frame in decode.frames_at(next(videos.glob(f"{name}.*")), times)]
            seconds, rows = timed(_rows, encode, frames)
            means.append(rows.mean(0))
            cpu += seconds
        centred = means - np.mean(means, 0)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True)
        distances = np.where(names[:, None] == names, np.inf, -centred @ centred.T)
        items = []
        for span, nearest in zip(events, distances.argsort(1)[:, :NEIGHBOURS], strict=True):
            pool = [sentence for other in nearest for sentence in sentences[events[other]]]
            items.append([pool[overlaps(pool).sum(1).argmax()], *sentences[span]])
        cider, rate = 100 * coco_scores(items, meteor=False)["CIDEr"], int(count) * len(events) / cpu
        print(f"{choice}: CIDEr {cider:.1f}, {rate:.1f} frames a CPU-second", flush=True)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("what", choices=["speed", "quality"])
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path, nargs="?")
    parser.add_argument("choices", nargs="*")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--events", type=int, default=300)
    args = parser.parse_args()
    if args.what == "speed":
        speed(args.data, args.python)
    else:
        quality(args.data, args.labels, args.choices, args.events)


if __name__ == "__main__":
    main()
