"""Measures the no-training mode.

    python -m benchmarks.pretrained scores VIDEOS LABELS --out FILE [--true] [-- FLAGS OF caption]
        captions the videos, and prints scores, CPU time and memory. With --true, on the labels' events
    python -m benchmarks.pretrained peer VIDEOS LABELS --python PYTHON     an event, beside transformers
    python -m benchmarks.pretrained long CLIPS [--minutes 60]              memory, on a long video of them
    python -m benchmarks.pretrained proposals DATA_SET [--parts 10]        the cuts, on stored features

LABELS may give an event several sentences. DATA_SET holds train.json, val.json and features/<id>.npy.
PYTHON has torch, torchvision, transformers and num2words.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import numpy as np

from benchmarks.peers import timed, transformers_peer
from dvc_tf import runtime
from dvc_tf.hub.smolvlm import SmolVlm, find_checkpoint
from dvc_tf.metrics.coco import coco_items, coco_scores
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.pretrained import choice, local, scenes
from dvc_tf.pretrained.describer import Request, Wishes
from dvc_tf.pretrained.scan import Frame
from dvc_tf.readers.annotations import read_annotations
from dvc_tf.timeline import Event
from dvc_tf.video import decode, encoders

RATE, SIZE = 10, (768, 432)
PEER_EVENTS = 5


def proposal_scores(folder: Path, split: str, parts: int = 10) -> dict[str, dict[str, float]]:
    """Detection scores of this mode's cuts, of the change_points proposer, and of `parts` equal parts."""
    import tensorflow as tf

    from dvc_tf.ops.structures import Video
    from dvc_tf.proposals.change_points import ChangePoints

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
        cut[name] = [Event(s.start, s.end) for s in scenes.find_scenes(frames, len(rows), duration, "normal")]
        equal[name] = [Event(*span) for span in itertools.pairwise(np.linspace(0, duration, parts + 1))]
    truth = [{name: label.events for name, label in labels.items()}]
    return {
        "no training": detection_scores(cut, truth),
        "change points": detection_scores(found, truth),
        f"{parts} equal parts": detection_scores(equal, truth),
    }


def _film(path: Path, frames: Iterable[np.ndarray], rate: int = RATE) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height = SIZE
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def join(clips: Sequence[Path], path: Path) -> list[float]:
    """Write the clips end to end, and return the edges of the parts."""
    _film(path, (frame for clip in clips for _, frame in decode.frames(clip, RATE)))
    counts = [len(decode.row_times(decode.probe(clip).duration, RATE)) for clip in clips]
    return (np.cumsum([0, *counts]) / RATE).tolist()


def _caption(videos: Path, out: Path, flags: Sequence[str]) -> dict[str, Sequence[Event]]:
    process = subprocess.Popen([sys.executable, "-m", "dvc_tf", "caption", videos, "--out", out, *flags])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the command failed")
    captions, cpu = read_annotations(out), usage.ru_utime + usage.ru_stime
    minutes = sum(video.duration or 0 for video in captions.values()) / 60
    print(f"{minutes:.1f} minutes: {cpu / minutes:.1f} CPU-s a minute, peak {usage.ru_maxrss / 1e6:.2f} GB")
    return {name: video.events for name, video in captions.items()}


def _scores(videos: Path, labels: Path, out: Path, true: bool, flags: Sequence[str]) -> None:
    found = _caption(videos, out, [*flags, *["--events", str(labels)] * true])
    truth = {name: video.events for name, video in read_annotations(labels).items() if name in found}
    if true:
        items = coco_items(found, [truth])
        scores = coco_scores(items)
        ranked = np.argsort([event.score for name in sorted(found) for event in found[name]])
        for name, third in zip(("least", "middling", "most"), np.array_split(ranked, 3), strict=True):
            scores[f"METEOR of the {name} sure third"] = coco_scores([items[i] for i in third])["METEOR"]
    else:
        spans = {name: list({Event(e.start, e.end) for e in events}) for name, events in truth.items()}
        scores = detection_scores(found, [spans])
        print(f"{sum(map(len, found.values()))} events, where {sum(map(len, spans.values()))} are true")
    print(json.dumps({name: round(100 * value, 1) for name, value in scores.items()}))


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
    """The clips again and again, ten times slower."""
    with tempfile.TemporaryDirectory() as folder:
        files = itertools.cycle(sorted(clips.glob("*.mp4")))
        frames = (frame for clip in files for _, frame in decode.frames(clip, RATE))
        _film(Path(folder, "long.mp4"), itertools.islice(frames, round(60 * minutes)), 1)
        found = _caption(Path(folder, "long.mp4"), Path(folder, "long.json"), [])
    print(len(found["long"]), "events")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["scores", "peer", "long", "proposals"])
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path, nargs="?")
    parser.add_argument("--out", type=Path, default=Path("captions.json"))
    parser.add_argument("--true", action="store_true")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--parts", type=int, default=10)
    args, flags = parser.parse_known_args()
    if args.what == "scores":
        _scores(args.data, args.labels, args.out, args.true, [flag for flag in flags if flag != "--"])
    elif args.what == "peer":
        _peer(args.data, args.labels, args.python)
    elif args.what == "long":
        _long(args.data, args.minutes)
    else:
        runtime.load_tensorflow()
        for split in ("train", "val"):
            for method, scores in proposal_scores(args.data, split, args.parts).items():
                print(split, method, json.dumps({key: round(100 * x, 1) for key, x in scores.items()}))


if __name__ == "__main__":
    main()
