"""A small captioned data set, rendered on the spot: coloured shapes that do simple things."""

import csv
import io
import math
import random
from typing import NamedTuple

import av
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageDraw

from dvc_tf import storage
from dvc_tf.storage import PathLike

BACKGROUND = (24, 28, 42)
COLOURS = {"red": (235, 64, 60), "green": (52, 205, 70), "blue": (56, 120, 245), "yellow": (248, 212, 56)}
# Corners on the unit circle, with y downwards.
SHAPES = {
    name: [
        (math.sin(turn), -math.cos(turn)) for turn in (math.tau * (i + shift) / sides for i in range(sides))
    ]
    for name, sides, shift in [("circle", 40, 0), ("square", 4, 0.5), ("triangle", 3, 0)]
}
# (x, y, radius) at the start and at the end; x is a share of the width, and the others of the height.
ACTIONS = {
    "moves to the left": ((0.85, 0.5, 0.2), (0.15, 0.5, 0.2)),
    "moves to the right": ((0.15, 0.5, 0.2), (0.85, 0.5, 0.2)),
    "rises to the top": ((0.5, 0.77, 0.2), (0.5, 0.23, 0.2)),
    "falls to the bottom": ((0.5, 0.23, 0.2), (0.5, 0.77, 0.2)),
    "grows larger": ((0.5, 0.5, 0.13), (0.5, 0.5, 0.44)),
    "shrinks away": ((0.5, 0.5, 0.44), (0.5, 0.5, 0.13)),
}
# Width, height and frames a second. Only the validation videos are made to be watched.
FORMATS = {"train": (256, 144, 2), "val": (512, 288, 10)}


class _Scene(NamedTuple):
    start: int
    end: int
    colour: str
    shape: str
    action: str


def render(folder: PathLike, train: int = 100, val: int = 12) -> None:
    """Write `folder`/videos/{train,val}_NNN.mp4, with their events in train.csv and val.csv."""
    for split, count in {"train": train, "val": val}.items():
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(["video", "start", "end", "sentence"])
        for number in range(count):
            name = f"{split}_{number:03}"
            scenes, duration = _script(random.Random(f"0 {name}"))
            storage.write_bytes(
                storage.join(folder, "videos", f"{name}.mp4"), _film(scenes, duration, *FORMATS[split])
            )
            writer.writerows([name, s.start, s.end, f"a {s.colour} {s.shape} {s.action}"] for s in scenes)
        storage.write_bytes(storage.join(folder, f"{split}.csv"), table.getvalue().encode())


def _script(rng: random.Random) -> tuple[list[_Scene], int]:
    """Two to four scenes with empty pauses between them, and a duration of 20 to 30 seconds."""
    count = rng.randint(2, 4)
    while True:
        scenes, time = [], rng.randint(0, 3)
        for _ in range(count):
            end = time + rng.randint(4, 9)
            scenes.append(_Scene(time, end, *(rng.choice(list(kind)) for kind in (COLOURS, SHAPES, ACTIONS))))
            time = end + rng.randint(2, 3)
        if 20 <= time <= 30:
            return scenes, time


def _film(scenes: list[_Scene], duration: int, width: int, height: int, rate: int) -> bytes:
    file, converter = io.BytesIO(), VideoReformatter()

    def frame_of(scene: _Scene | None, time: float) -> av.VideoFrame:
        image = Image.new("RGBA", (width, height), BACKGROUND)
        if scene is not None:
            progress = (time - scene.start) / (scene.end - scene.start)
            x, y, radius = (a + (b - a) * progress for a, b in zip(*ACTIONS[scene.action], strict=True))
            corners = [
                (x * width + u * radius * height, (y + v * radius) * height) for u, v in SHAPES[scene.shape]
            ]
            ImageDraw.Draw(image).polygon(corners, COLOURS[scene.colour])
        frame = av.VideoFrame.from_bytes(image.tobytes(), width, height)
        return converter.reformat(frame, format="yuv420p", threads=1)

    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height, stream.thread_count = width, height, 1
        empty = frame_of(None, 0)
        for index in range(duration * rate):
            scene = next((s for s in scenes if s.start <= index / rate < s.end), None)
            frame = empty if scene is None else frame_of(scene, index / rate)
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()
