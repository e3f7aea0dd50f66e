"""Writes random features for ActivityNet Captions' videos, in the published files' layouts and sizes.

They are for `dvc-tf reproduce --rehearse`. No score on them means anything.
C3D takes 13 GB. TSN takes 43 GB, or 2 GB with --link.

example:
  python -m benchmarks.activitynet c3d --annotations captions --out random
  dvc-tf reproduce paper/das/das --features random --annotations captions --out table --rehearse
"""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import h5py
import numpy as np

from benchmarks import timing

FOLDERS = {"training": ["train.json"], "validation": ["val_1.json", "val_2.json"]}
C3D_FILE, C3D_WIDTH, C3D_RATE = "sub_activitynet_v1-3.c3d.hdf5", 500, 30 / 8
TSN_WIDTHS, TSN_RATE = {"resnet": 2048, "bn": 1024}, 2.0
POOL_ROWS = 8192
Durations = Mapping[str, Mapping[str, float]]
"""By folder, then by video."""


def read_durations(annotations: Path) -> Durations:
    return {
        folder: {
            video: labels["duration"]
            for name in names
            for video, labels in json.loads((annotations / name).read_text(encoding="utf-8")).items()
        }
        for folder, names in FOLDERS.items()
    }


def _random_rows(width: int) -> Callable[[int], np.ndarray]:
    """Stretches of one pool, since drawing 10 billion numbers would take longer than writing them."""
    random = np.random.default_rng(width)
    pool = random.standard_normal((POOL_ROWS, width), np.float32)
    return lambda count: pool[random.integers(POOL_ROWS - count) :][:count]


def write_c3d(durations: Durations, out: Path, width: int = C3D_WIDTH) -> None:
    """A row for every 8 frames, at 30 frames a second."""
    rows = _random_rows(width)
    with h5py.File(out / C3D_FILE, "x") as file:
        for videos in durations.values():
            for video, seconds in videos.items():
                file.create_group(video)["c3d_features"] = rows(max(int(seconds * C3D_RATE), 1))


def write_tsn(durations: Durations, out: Path, link: bool, widths: Mapping[str, int] = TSN_WIDTHS) -> None:
    """Two files a video, named without its `v_`. With `link`, videos of one length share theirs."""
    for stream, width in widths.items():
        rows, written = _random_rows(width), dict[int, Path]()
        for folder, videos in durations.items():
            (out / folder).mkdir(exist_ok=True)
            for video, seconds in videos.items():
                path = out / folder / f"{video.removeprefix('v_')}_{stream}.npy"
                count = max(int(seconds * TSN_RATE), 1)
                if link and count in written:
                    os.link(written[count], path)
                else:
                    np.save(path, rows(count))
                    written[count] = path


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("kind", choices=["c3d", "tsn"])
    parser.add_argument("--annotations", type=Path, required=True, help="with train.json and val_[12].json")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--link", action="store_true", help="for tsn: hard links between files of one size")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists, and may hold real features; name a new folder")
    durations = read_durations(args.annotations)
    args.out.mkdir(parents=True)
    (args.out / "RANDOM.txt").write_text("These features are random numbers. No score on them is a result.\n")
    if args.kind == "c3d":
        write_c3d(durations, args.out)
    else:
        write_tsn(durations, args.out, args.link)


if __name__ == "__main__":
    main()
