"""Prints the speed and memory figures of docs/speed.md as JSON, each measured in a process of its own.

example:
  python -m benchmarks --peer "torch-env/bin/python das_pytorch.py {threads}" --uca uca/records
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from typing import Any

from benchmarks import timing

# dvc-tf raises these thresholds itself, so the peer gets the same.
MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_ARENA_MAX": "1",
}
NAMES = ("das_step", "tsrm_epoch", "preprocess", "training_memory", "latency", "help")


def _json_of(*command: str) -> Any:
    output = subprocess.run(command, env={**os.environ, **MALLOC}, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output)


def _module(name: str, *arguments: str) -> Any:
    return _json_of(sys.executable, "-m", f"benchmarks.{name}", *arguments)


def _das_step(peer: str | None, threads: int) -> dict[str, Any]:
    result = _module("das_step", str(threads))
    if peer:
        theirs = _json_of(*shlex.split(peer.replace("{threads}", str(threads))))["seconds_per_step"]
        result |= {"peer_seconds_per_step": theirs, "times_as_fast": theirs / result["seconds_per_step"]}
    return result


def _measure(name: str, args: argparse.Namespace) -> Any:
    if name == "das_step":
        return [_das_step(args.peer, threads) for threads in args.threads]
    if name == "tsrm_epoch":
        return _module(name, args.uca) if args.uca else "not run: give --uca"
    if name == "help":
        command = [sys.executable, "-m", "dvc_tf", "--help"]
        return timing.spread(
            timing.repeat(lambda: subprocess.run(command, capture_output=True, check=True), 10)[0]
        )
    return _module(name)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--peer", help="a command that prints JSON with seconds_per_step; {threads} is filled in"
    )
    parser.add_argument("--uca", metavar="RECORDS", help="the UCA records, for the TSRM+CMG epoch and SCST")
    parser.add_argument(
        "--threads", type=int, nargs="+", default=[1, 2], help="for the DaS step and its peer"
    )
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    args = parser.parse_args()
    print(json.dumps({"hardware": timing.hardware()}), flush=True)
    for name in args.only:
        print(json.dumps({name: _measure(name, args)}), flush=True)


if __name__ == "__main__":
    main()
