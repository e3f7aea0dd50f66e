"""Train, predict and score a list of recipes, and print their table (x100).

A shipped folder, such as paper/das, stands for all its recipes. A+B+C is an ensemble.
Start from --records, or from ActivityNet's published --features and --annotations.

example:
  dvc-tf reproduce paper/das/sa paper/das/ha --records records --out table
  dvc-tf reproduce paper/das --features c3d.hdf5 --annotations captions --out table --rehearse
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dvc_tf.cli.call import call
from dvc_tf.cli.train import add_allow_code, add_overrides
from dvc_tf.metrics.printout import markdown_lines

Rows = Sequence[Mapping[str, Any]]
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipes", nargs="+", metavar="RECIPE", help="a YAML file, or a shipped recipe or folder")
    add("--records", help="the folder that preprocess wrote")
    add("--features", action="append", metavar="PATH", help="a file or folder of features; may be repeated")
    add("--annotations", metavar="FOLDER", help="it holds train.json, val_1.json and val_2.json")
    add(
        "--text-rules",
        choices=["unicode", "das", "tsrm"],
        help="with --features, as for preprocess (default: those of the recipes' paper)",
    )
    add("--skip-bad", action="store_true", help="go on without videos whose features are missing or bad")
    add("--out", required=True, metavar="FOLDER", help="for the runs and their predictions")
    add(
        "--rehearse",
        action="store_true",
        help="check everything, run every stage briefly, and print the time, memory and disk of the whole",
    )
    add("--split", default="val", metavar="NAME", help="the split to score (default: val)")
    add("--seeds", type=int, default=1, metavar="N", help="report the mean of N seeds")
    add(
        "--protocol", choices=["2018", "2021", "coco"], default="2018", help="as for evaluate (default: 2018)"
    )
    add_allow_code(parser)
    add_overrides(parser, "units=128")
    add("--max-steps", type=int, metavar="N", help="cap each stage's updates, for a trial")


def _time(least: float, most: float) -> str:
    unit, size = next((x for x in _UNITS if most >= 2 * x[1]), ("s", 1))
    low, high = (f"{x / size:,.{int(most < 10 * size)}f}" for x in (least, most))
    return f"{high} {unit}" if low == high else f"{low} to {high} {unit}"


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def needs_lines(rows: Rows) -> Iterator[str]:
    yield "| Recipe | Work | Steps | Time | Disk |\n|---|---|---|---|---|"
    for row in rows:
        yield f"| {row['recipe']} | all | | {_time(*row['seconds'])} | {_size(row['disk'])} |"
        for work in row["work"] if len(row["work"]) > 1 else ():
            steps = f"{work['steps']:,} " if work["steps"] else ""
            yield f"| | {work['name']} | {steps}| {_time(*work['seconds'])} | |"
    least, most = (sum(row["seconds"][side] for row in rows) for side in (0, 1))
    yield "\nThe rehearsal passed. It gives no scores and keeps nothing. Here, the whole needs about:"
    yield f"  time: {_time(least, most)}"
    for key, name in (("memory", "memory"), ("gpu_memory", "GPU memory")):
        if key in rows[0]:
            yield f"  {name}: {_size(max(row[key] for row in rows))}"
    yield f"  disk: {_size(sum(row['disk'] for row in rows) + max(row['working_disk'] for row in rows))}"


def _table_lines(rows: Rows) -> Iterator[str]:
    yield from markdown_lines(rows)
    if missing := max(row.get("missing", 0) for row in rows):
        yield f"\n{missing:,} video(s) have no features, and score 0 above. Without them:\n"
        yield from markdown_lines([{**x, "scores": x.get("scores_on_predicted", x["scores"])} for x in rows])


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.reproduce import reproduce

    print(*(needs_lines if args.rehearse else _table_lines)(call(reproduce, args)), sep="\n")
