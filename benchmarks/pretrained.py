"""Measures what the no-training mode costs. `benchmarks.footage` has its scores.

    python -m benchmarks.pretrained cost VIDEOS                            CPU time and memory of the command
    python -m benchmarks.pretrained long CLIPS [--minutes 60]              the same, on a long video of them
    python -m benchmarks.pretrained empty VIDEO [--minutes 10]             the same, on its first picture
    python -m benchmarks.pretrained peer VIDEOS LABELS --python PYTHON     an event, beside transformers
    python -m benchmarks.pretrained proposals DATA_SET [--parts 10]        the cuts, on stored features

DATA_SET holds train.json, val.json and features/<id>.npy. PYTHON has torch, torchvision, transformers and
num2words.
"""

import argparse
import itertools
import json
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import numpy as np

from benchmarks import processes
from benchmarks.peers import timed, transformers_peer
from dvc_tf import runtime
from dvc_tf.captioning.pretrained import choice, local, scenes
from dvc_tf.captioning.pretrained.describer import Request, Wishes
from dvc_tf.captioning.pretrained.scan import Frame
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.hub.smolvlm import SmolVlm, find_checkpoint
from dvc_tf.media import decode, encoders
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.timeline import Event

RATE, SIZE = 10, (768, 432)
PEER_EVENTS = 5


def proposal_scores(folder: Path, split: str, parts: int = 10) -> dict[str, dict[str, float]]:
    """Detection scores of this mode's cuts, of the change_points proposer, and of `parts` equal parts."""
    import tensorflow as tf

    from dvc_tf.layers.structures import Video
    from dvc_tf.models.proposals.change_points import ChangePoints

    proposer = ChangePoints()
    specs = [tf.TensorSpec([1, None, None]), tf.TensorSpec([1], tf.int32), tf.TensorSpec([1])]
    propose = tf.function(lambda *video: proposer.propose(Video(*video)), specs, autograph=False)
    labels = read_annotations(folder / f"{split}.json")
    found, equal, cut = {}, {}, {}
    for name, label in labels.items():
        rows, duration = np.load(folder / "features" / f"{name}.npy"), label.duration or 0.0
        events = propose(rows[None], [len(rows)], [duration])
        found[name] = [Event(*span) for span in events.segments[0, : events.count[0]].numpy().tolist()]
        times, units = (
            decode.row_times(duration, len(rows) / duration),
            rows / np.linalg.norm(rows, axis=1)[:, None],
        )
        frames = (Frame(time, row, np.zeros(0), 1.0) for time, row in zip(times, units, strict=True))
        cut[name] = [
            Event(s.start, s.end) for s in scenes.find_scenes(frames, len(rows), 0, duration, "normal")
        ]
        equal[name] = [Event(*span) for span in itertools.pairwise(np.linspace(0, duration, parts + 1))]
    truth = [{name: label.events for name, label in labels.items()}]
    return {
        "no training": detection_scores(cut, truth),
        "change points": detection_scores(found, truth),
        f"{parts} equal parts": detection_scores(equal, truth),
    }


def _film(path: Path, frames: Iterable[np.ndarray], rate: int = RATE) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "23"})
        stream.width, stream.height = SIZE
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def join(clips: Sequence[Path], path: Path) -> list[float]:
    """Write the clips end to end, and return the edges of the parts."""
    _film(path, (frame for clip in clips for _, frame in decode.frames(clip, RATE)))
    counts = [len(decode.row_times(decode.probe(clip).duration, RATE)) for clip in clips]
    return (np.cumsum([0, *counts]) / RATE).tolist()


def _cost(videos: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "captions.json")
        done = processes.dvc_tf("caption", videos, "--summary", "--out", out)
        captions = read_annotations(out).values()
        summaries = json.loads(out.read_text("utf-8"))["dvc_tf"]["summaries"].values()
    cpu, minutes = done.cpu_seconds, sum(video.duration or 0 for video in captions) / 60
    print(f"{minutes:.1f} minutes, {sum(len(video.events) for video in captions)} events")
    print(f"{cpu:.1f} CPU-s, {cpu / minutes:.1f} a minute; peak {done.peak_mb * 1024 / 1e6:.2f} GB")
    words = max(sum(len(statement["text"].split()) for statement in summary) for summary in summaries)
    print(f"the longest summary has {words} words")


def _peer(videos: Path, labels: Path, python: str) -> None:
    """The first event of each of some videos. One more comes first, to warm both sides up."""
    with transformers_peer(python) as ask:
        describer = local.LocalDescriber(SmolVlm(find_checkpoint(local.DEFAULT_MODEL)), Wishes())
        encoder = encoders.find(str(encoders.ENCODERS[encoders.BEST].source))
        encode, encode_text = encoders.load(encoder), encoders.load_text(encoder)

        def ours(request: Request, row: np.ndarray) -> str:
            return choice.choose(describer.describe(request), row, encode_text, request, Wishes())[0]

        rows = []
        for name, video in itertools.islice(read_annotations(labels).items(), PEER_EVENTS + 1):
            start, seconds = video.events[0].start, video.events[0].end - video.events[0].start
            times = decode.row_times(seconds, scenes.FRAMES / seconds).tolist()
            frames = [f for _, f in decode.frames_at(next(videos.glob(f"{name}.*")), np.add(times, start))]
            request, row = Request(frames, times, seconds), np.mean(list(encode(frames)), 0)
            prompt = "<image>".join(local.around_frames(request)) + f"\n\n{local.QUESTION}{local.ANSWER}"
            job = {"model": local.DEFAULT_MODEL, "dtype": "float32", "prompt": prompt}
            row /= np.linalg.norm(row)
            rows.append([timed(ours, request, row), *(ask(frames, side=side, **job) for side in (512, 384))])
            print(*(f"{cpu:.1f} s: {sentence}" for cpu, sentence in rows[-1]), sep=" | ", flush=True)
    means = np.mean([[cpu for cpu, _ in row] for row in rows[1:]], 0)
    print(
        "CPU-s an event: dvc-tf {:.2f}, transformers {:.2f}, transformers at 384 pixels {:.2f}".format(*means)
    )


def _long(clips: Path, minutes: float) -> None:
    """The clips again and again, five times slower."""
    with tempfile.TemporaryDirectory() as folder:
        files = itertools.cycle(sorted(clips.glob("*.mp4")))
        frames = (frame for clip in files for _, frame in decode.frames(clip, RATE))
        _film(Path(folder, "long.mp4"), itertools.islice(frames, round(120 * minutes)), 2)
        _cost(Path(folder, "long.mp4"))


def _empty(video: Path, minutes: float) -> None:
    """With a camera's noise."""
    [(_, picture)] = decode.frames_at(video, [0])
    random = np.random.default_rng(0)
    noisy = [(picture + random.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8) for _ in range(7)]
    with tempfile.TemporaryDirectory() as folder:
        _film(Path(folder, "empty.mp4"), itertools.islice(itertools.cycle(noisy), round(60 * RATE * minutes)))
        _cost(Path(folder, "empty.mp4"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["cost", "long", "empty", "peer", "proposals"])
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path, nargs="?")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--parts", type=int, default=10)
    args = parser.parse_args()
    if args.what == "cost":
        _cost(args.data)
    elif args.what == "long":
        _long(args.data, args.minutes or 60)
    elif args.what == "empty":
        _empty(args.data, args.minutes or 10)
    elif args.what == "peer":
        _peer(args.data, args.labels, args.python)
    else:
        runtime.load_tensorflow()
        for split in ("train", "val"):
            for method, scores in proposal_scores(args.data, split, args.parts).items():
                print(split, method, json.dumps({key: round(100 * x, 1) for key, x in scores.items()}))


if __name__ == "__main__":
    main()
