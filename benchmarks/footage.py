"""Scores the no-training mode on labelled videos, each figure beside its floor.

    python -m benchmarks.footage --set shop VIDEOS LABELS --set home VIDEOS LABELS ... --out FOLDER

FOLDER gets each set's captions, and keeps the models' answers for the next trial. LABELS may give an event
several sentences. CPU time leaves out loading the models, and is exact only while FOLDER is new.
"""

import argparse
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks import telling
from benchmarks.remembered import Remembered
from benchmarks.telling import Videos
from dvc_tf.captioning.pretrained.pipeline import Pipeline
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.labels.activitynet import submission
from dvc_tf.media import decode
from dvc_tf.metrics.coco import coco_items, coco_scores
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.timeline import Event

HALVES = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
TRIED = 20
PART_SECONDS = 5, 10, 15, 20
SHEET_ROWS, SHEET_COLUMNS, PANEL, LINE = 7, 6, (320, 240), 26


def caption(captioner: Pipeline, files: Mapping[str, Path], given: Videos | None = None) -> Videos:
    captions = {}
    for name, path in files.items():
        duration = decode.probe(path).duration
        spans = np.minimum([(e.start, e.end) for e in given[name]], duration) if given else None
        found = captioner.find(path, duration, spans)
        events = list(captioner.caption(path, duration, found, given is not None))
        if given is not None:  # A label may end after its video.
            events = [
                Event(a.start, a.end, b.sentence, b.score) for a, b in zip(given[name], events, strict=True)
            ]
        captions[name] = events
    return captions


def equal_parts(durations: Mapping[str, float], seconds: float) -> Videos:
    edges = {name: np.linspace(0, end, max(round(end / seconds), 1) + 1) for name, end in durations.items()}
    return {name: [Event(*span) for span in itertools.pairwise(own)] for name, own in edges.items()}


def sheets(captions: Videos, files: Mapping[str, Path], stem: Path) -> None:
    """Each sentence above frames of its event, numbered in the captions' order. Scores are not shown."""
    events = [(name, event) for name, own in captions.items() for event in own]
    width, height = PANEL[0], PANEL[1] + LINE
    for first in range(0, len(events), SHEET_ROWS):
        sheet = Image.new("RGB", (SHEET_COLUMNS * width, SHEET_ROWS * height), "white")
        for row, (name, event) in enumerate(events[first : first + SHEET_ROWS]):
            title = f"{first + row}  {name} {event.start:.0f}-{event.end:.0f} s: {event.sentence}"
            ImageDraw.Draw(sheet).text((4, row * height), title, "black", ImageFont.load_default(LINE - 5))
            times = np.linspace(event.start + 0.25, event.end - 0.25, SHEET_COLUMNS)
            for column, (_, frame) in enumerate(decode.frames_at(files[name], times)):
                panel = Image.fromarray(frame)
                panel.thumbnail(PANEL)
                sheet.paste(panel, (column * width, row * height + LINE))
        sheet.save(f"{stem}-{first // SHEET_ROWS}.jpg", quality=90)


def _row(title: str, value: float, floor: float, what: str) -> None:
    print(f"  {title:24}{100 * value:6.1f}   floor {100 * floor:5.1f}, {what}", flush=True)


def measure(name: str, videos: Path, labels: Path, args: argparse.Namespace, kept: Remembered) -> None:
    truth = {video: own.events for video, own in sorted(read_annotations(labels).items())[HALVES[args.half]]}
    spans = {video: list(dict.fromkeys(Event(e.start, e.end) for e in own)) for video, own in truth.items()}
    files = {video: next(videos.glob(f"{video}.*")) for video in truth}
    durations = {video: decode.probe(path).duration for video, path in files.items()}

    began = kept.cpu_seconds()
    found = caption(args.captioner, files)
    cpu = (kept.cpu_seconds() - began) / (sum(durations.values()) / 60)
    (args.out / f"{name}.json").write_text(json.dumps(submission(found), indent=1))
    counts = [sum(map(len, events.values())) for events in (found, spans)]
    print(f"{name}: {counts[0]} events where {counts[1]} are labelled, in {cpu:.1f} CPU-s a minute")
    floors = {s: detection_scores(equal_parts(durations, s), [spans])["F1"] for s in PART_SECONDS}
    best = max(floors, key=floors.__getitem__)
    _row("F1", detection_scores(found, [spans])["F1"], floors[best], f"equal parts of {best} s")
    for score, value in telling.telling_scores(found, truth).items():
        _row(score, value, 0.5, "one fixed sentence")
    if args.sheets:
        sheets(found, files, args.out / name)
    if not args.found_only:
        described = caption(args.captioner, files, spans)
        (args.out / f"{name}-true.json").write_text(json.dumps(submission(described), indent=1))
        typical = telling.most_typical([event.sentence for own in truth.values() for event in own], TRIED)
        fixed = [
            {video: [replace(e, sentence=text) for e in own] for video, own in spans.items()}
            for text in typical
        ]
        ours, *others = (
            coco_scores(coco_items(said, [truth]), meteor=False)["CIDEr"] for said in (described, *fixed)
        )
        _row(
            "CIDEr on true events",
            ours,
            max(others),
            f"the best of {TRIED} typical labels as a fixed sentence",
        )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--set", nargs=3, action="append", required=True, metavar=("NAME", "VIDEOS", "LABELS")
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--half", choices=HALVES, default="all", help="by place among the sorted names, from 0"
    )
    parser.add_argument("--detail", default="normal")
    parser.add_argument("--sheets", action="store_true", help="draw the sentences beside their frames")
    parser.add_argument("--found-only", action="store_true", help="leave out the true events, and CIDEr")
    args = parser.parse_args(arguments)
    kept = Remembered(args.out / "answers")
    args.captioner = Pipeline(kept.models(), args.detail)
    for name, videos, labels in args.set:
        measure(name, Path(videos), Path(labels), args, kept)


if __name__ == "__main__":
    main()
