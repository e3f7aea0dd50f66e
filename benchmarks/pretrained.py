"""Measures the no-training mode.

    python -m benchmarks.pretrained proposals DATA_SET [--parts 10]    change points against equal parts
    python -m benchmarks.pretrained joined CLIPS                       the clips joined into one video
    python -m benchmarks.pretrained speed CLIPS                        a minute with a new shot every 3 s
    python -m benchmarks.pretrained reference CLIPS --python PYTHON    the port against transformers

DATA_SET holds train.json, val.json and features/<id>.npy. CLIPS is a folder of MP4 files of 20 s or more.
PYTHON has torch, torchvision, transformers and num2words.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from dvc_tf import runtime
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.readers.annotations import read_annotations
from dvc_tf.timeline import Event
from dvc_tf.video import decode

RATE, SIZE = 10, (768, 432)
REFERENCE_TOKENS = 12

_REFERENCE = """
import sys, numpy as np, torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

name, question, opening, count, folder = sys.argv[1:]
processor, model = AutoProcessor.from_pretrained(name), AutoModelForImageTextToText.from_pretrained(name)
chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
text = processor.apply_chat_template(chat, add_generation_prompt=True) + opening
image = Image.fromarray(np.load(f"{folder}/frame.npy"))
side = {"longest_edge": max(image.size)}
inputs = processor(text=text, images=[image], do_image_splitting=False, size=side, return_tensors="pt")
options = dict(do_sample=False, use_cache=True, output_logits=True, return_dict_in_generate=True)
logits = model.float().generate(**inputs, max_new_tokens=int(count), **options).logits
np.save(f"{folder}/expected.npy", torch.cat(logits).log_softmax(-1).numpy())
"""


def proposal_scores(folder: Path, split: str, parts: int = 10) -> dict[str, dict[str, float]]:
    """Detection scores of change points, and of `parts` equal parts, on a split of a data set."""
    import tensorflow as tf

    from dvc_tf.ops.structures import Video
    from dvc_tf.proposals.change_points import ChangePoints

    proposer = ChangePoints()
    specs = [tf.TensorSpec([1, None, None]), tf.TensorSpec([1], tf.int32), tf.TensorSpec([1])]
    propose = tf.function(lambda *video: proposer.propose(Video(*video)), specs, autograph=False)
    labels = read_annotations(folder / f"{split}.json")
    found, equal = {}, {}
    for name, label in labels.items():
        rows, duration = np.load(folder / "features" / f"{name}.npy"), label.duration or 0.0
        events = propose(rows[None], [len(rows)], [duration])
        found[name] = [Event(*span) for span in events.segments[0, : events.count[0]].numpy().tolist()]
        equal[name] = [Event(*span) for span in itertools.pairwise(np.linspace(0, duration, parts + 1))]
    truth = [{name: label.events for name, label in labels.items()}]
    return {
        "change points": detection_scores(found, truth),
        f"{parts} equal parts": detection_scores(equal, truth),
    }


def _film(path: Path, frames: Iterable[np.ndarray]) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height = SIZE
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def join(clips: Sequence[Path], path: Path) -> list[float]:
    """Write the clips end to end, and return the edges of the parts."""
    _film(path, (frame for clip in clips for _, frame in decode.frames(clip, RATE)))
    counts = [len(decode.row_times(decode.probe(clip).duration, RATE)) for clip in clips]
    return (np.cumsum([0, *counts]) / RATE).tolist()


def _busy_minute(clips: Sequence[Path]) -> Iterator[np.ndarray]:
    """Twenty shots of 3 s, turned and tinted so that none repeats another."""
    for shot in range(20):
        turn, start = shot // len(clips), 5 + 11 * (shot // len(clips) % 2)
        for _, frame in decode.frames_at(clips[shot % len(clips)], start + np.arange(3 * RATE) / RATE):
            yield np.ascontiguousarray(np.roll(np.rot90(frame, turn % 4), turn % 3, axis=2))


def _timed_caption(video: Path) -> None:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "dvc_tf", "caption", str(video)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the command failed")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - began
    seconds = decode.probe(video).duration
    print(f"{seconds:.0f} s of video: {wall:.0f} s, {cpu:.0f} CPU-s, peak {usage.ru_maxrss / 1e6:.2f} GB")


def _reference(clip: Path, python: str, folder: Path) -> None:
    from dvc_tf.pretrained.checkpoint import DEFAULT_MODEL, find_checkpoint
    from dvc_tf.pretrained.smolvlm import OPENING, QUESTION, SmolVlm

    [(_, frame)] = decode.frames_at(clip, [6.0])
    frame = np.asarray(Image.fromarray(frame).resize((512, 512)))  # So that neither side resamples it.
    np.save(folder / "frame.npy", frame)
    arguments = [DEFAULT_MODEL, QUESTION, OPENING, str(REFERENCE_TOKENS), str(folder)]
    subprocess.run([python, "-c", _REFERENCE, *arguments], check=True)
    expected = np.load(folder / "expected.npy")
    model = SmolVlm(*find_checkpoint(DEFAULT_MODEL))
    log_probs, cache = model.start([model.see(frame)], [0])
    ours = [log_probs[0]]
    while len(ours) < len(expected):
        log_probs, cache = model.step([int(ours[-1].argmax())], cache)
        ours.append(log_probs[0])
    print("transformers:", model.decode(expected.argmax(1).tolist()))
    print("dvc-tf:      ", model.decode(np.argmax(ours, 1).tolist()))
    print(f"largest difference of a log-probability: {np.abs(ours - expected).max():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["proposals", "joined", "speed", "reference"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--parts", type=int, default=10)
    args = parser.parse_args()
    runtime.configure()
    clips = sorted(args.data.glob("*.mp4"))
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder, "video.mp4")
        if args.what == "proposals":
            for split in ("train", "val"):
                for method, scores in proposal_scores(args.data, split, args.parts).items():
                    print(split, method, json.dumps({key: round(100 * x, 1) for key, x in scores.items()}))
        elif args.what == "reference":
            _reference(clips[0], args.python, Path(folder))
        elif args.what == "joined":
            print("edges:", join(clips, video), flush=True)
            _timed_caption(video)
        else:
            _film(video, _busy_minute(clips))
            _timed_caption(video)


if __name__ == "__main__":
    main()
