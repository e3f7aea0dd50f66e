"""Prints the table of docs/speed.md. It needs Linux and an idle machine, and takes about half an hour.

example:
  git archive --prefix=release/ 1ea5ded | tar x
  python -m benchmarks --release release --uca uca/records --torch torch-env/bin/python
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import latency, table, timing, training, training_memory
from benchmarks.processes import Sides

NAMES = ("das_step", "bfloat16", *training.STAGES, "latency", "training_memory")


def _rows(args: argparse.Namespace, work: Path, sides: Sides, threads: int) -> Iterator[table.Comparison]:
    if "das_step" in args.only:
        yield from training.das_step(sides, threads, args.torch, args.peer)
    if "bfloat16" in args.only and timing.has_bfloat16():
        yield training.bfloat16_step(sides, threads, args.torch)
    for name in training.STAGES:
        if name in args.only and args.uca:
            yield training.stage(name, sides, threads, args.uca)
    if "latency" in args.only:
        yield from latency.measure(work, sides)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="a checkout of the release")
    parser.add_argument("--uca", metavar="RECORDS", help="the UCA records, for the stages of tsrm-cmg")
    parser.add_argument("--torch", metavar="PYTHON", help="a Python with PyTorch and NumPy, for the DaS peer")
    parser.add_argument(
        "--peer", help="another DaS peer: a command that prints JSON with seconds_per_step, given {threads}"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keep the models here for the next call")
    args = parser.parse_args()
    if not args.uca and (left := [name for name in args.only if name in training.STAGES]):
        print(f"Not run without --uca: {', '.join(left)}", file=sys.stderr)
    print(json.dumps(timing.hardware()), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        work = (args.work or Path(temporary)).absolute()
        work.mkdir(parents=True, exist_ok=True)
        sides = Sides.install(Path(temporary), args.release)
        rows: dict[int, list[table.Comparison]] = {threads: [] for threads in args.threads}
        for threads, found in rows.items():
            for row in _rows(args, work, sides.on(threads), threads):
                print(f"threads={threads}: {row}", file=sys.stderr)
                found.append(row)
        print(table.markdown(rows), flush=True)
        if "training_memory" in args.only:
            print(f"\n{json.dumps(training_memory.measure(sides.on(args.threads[0])))}")


if __name__ == "__main__":
    main()
