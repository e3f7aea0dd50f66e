"""Prints the table of docs/speed.md. It needs Linux and an idle machine, and takes about half an hour.

example:
  python -m benchmarks --uca uca/records --torch torch-env/bin/python
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import latency, table, timing, training

NAMES = (*training.TORCH_PEERS, "bfloat16", *training.STAGES, "latency", "training_memory")


def _rows(args: argparse.Namespace, models: Path, threads: int) -> Iterator[table.Row]:
    if training.TORCH_PEERS.keys() & args.only:
        yield from training.das_step(threads, args.torch, args.peer, args.only)
    if "bfloat16" in args.only and timing.has_bfloat16():
        yield training.bfloat16_step(threads, args.torch)
    for name in training.STAGES:
        if name in args.only and args.uca:
            yield training.stage(name, threads, args.uca)
    if "latency" in args.only:
        yield from latency.measure(models, threads)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--uca", metavar="RECORDS", help="the UCA records, for the stages of tsrm-cmg")
    parser.add_argument("--torch", metavar="PYTHON", help="a Python with PyTorch and NumPy, for the DaS peer")
    parser.add_argument(
        "--peer", help="another DaS peer: a command that prints JSON with seconds_per_step, given {threads}"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    args = parser.parse_args()
    if not args.uca and (left := [name for name in args.only if name in training.STAGES]):
        print(f"Not run without --uca: {', '.join(left)}", file=sys.stderr)
    print(json.dumps(timing.hardware()), end="\n\n", flush=True)
    rows: dict[int, list[table.Row]] = {threads: [] for threads in args.threads}
    with tempfile.TemporaryDirectory() as folder:
        for threads, found in rows.items():
            for row in _rows(args, Path(folder, "models"), threads):
                print(f"threads={threads}: {row}", file=sys.stderr)
                found.append(row)
    print(table.markdown(rows), flush=True)
    if "training_memory" in args.only:
        peaks = {f"peak_mb_{n}": training.peak_megabytes(n, args.threads[0]) for n in (1000, 10_000)}
        print(f"\n{json.dumps(peaks)}")


if __name__ == "__main__":
    main()
