"""Training steps against their peers. Each side is a process, and the sides take turns step by step.

The release's side runs the release's own `benchmarks.das_step` and `benchmarks.tsrm_epoch`.
"""

import contextlib
import json
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from benchmarks.processes import Sides, megabytes, run
from benchmarks.table import Comparison, Figure

_WORKER = """import sys
{setup}
for _ in sys.stdin:
    step()
    print(steps, flush=True)
"""
_TENSORFLOW = "from benchmarks import timing; timing.start_tensorflow({threads})\n"
_DAS = _TENSORFLOW + "from benchmarks import das_step; step, steps = das_step.training_step({precision}), 0"
_STAGE = _TENSORFLOW + "from benchmarks.tsrm_epoch import _trainer; _, step, steps = _trainer{arguments!r}"
_TORCH = "from benchmarks import das_peer; step, steps = das_peer.training_step{arguments!r}, 0"
DAS_STEP = "DaS(HA) step"
STAGES = {
    "tsrm_epoch": ("TSRM+CMG cross-entropy epoch", "captioner", None),
    "dbg_step": ("DBG step", "proposer", 2),
    "scst_step": ("TSRM+CMG SCST step", "scst", 5),
}
"""The row, the stage of `tsrm-cmg`, and the steps to time; None for an epoch."""


class Worker(NamedTuple):
    setup: str
    """Code that defines `step`, and `steps`, the number in an epoch."""
    environment: Mapping[str, str]
    python: str = sys.executable


def _step(process: "subprocess.Popen[str]") -> tuple[float, int]:
    assert process.stdin and process.stdout
    start = time.perf_counter()
    print(file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        sys.exit(f"this failed:\n{process.args!r}")
    return time.perf_counter() - start, int(line)


def in_turns(workers: Sequence[Worker], steps: int | None) -> list[Figure]:
    """Each worker's mean seconds over that many steps, or its seconds for an epoch. One step warms it up."""
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [worker.python, "-P", "-c", _WORKER.format(setup=worker.setup)],
                    env=worker.environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for worker in workers
        ]
        epochs = [_step(process)[1] for process in processes]
        if len(set(epochs)) > 1:
            sys.exit(f"the sides' epochs differ in their steps: {epochs}")
        turns = [[_step(process)[0] for process in processes] for _ in range(steps or epochs[0])]
        return [
            Figure(sum(seconds) / (steps or 1), megabytes(process.pid, "VmHWM"))
            for process, seconds in zip(processes, zip(*turns, strict=True), strict=True)
        ]


def das_step(sides: Sides, threads: int, torch: str | None, command: str | None) -> Iterator[Comparison]:
    """`torch` is a Python that has PyTorch, and `command` prints JSON with its own `seconds_per_step`."""
    setup, peers = _DAS.format(threads=threads, precision=""), {}
    if torch:
        for name, real_words in (("PyTorch, all 500 slots", False), ("PyTorch, real words", True)):
            peers[name] = Worker(_TORCH.format(arguments=(threads, real_words, False)), sides.ours, torch)
    if sides.release:
        peers["Release"] = Worker(setup, sides.release)
    ours, *others = in_turns([Worker(setup, sides.ours), *peers.values()], 3)
    figures: dict[str, Figure | None] = dict(zip(peers, others, strict=True))
    if command:
        cost, output = run(shlex.split(command.replace("{threads}", str(threads))), sides.ours)
        figures["`--peer`"] = Figure(json.loads(output)["seconds_per_step"], cost.peak_mb)
    for name, theirs in (figures or {"": None}).items():
        yield Comparison(DAS_STEP, name, ours, theirs)


def bfloat16_step(sides: Sides, threads: int, torch: str | None) -> Comparison:
    workers = [Worker(_DAS.format(threads=threads, precision="'bfloat16'"), sides.ours)]
    if torch:
        workers.append(Worker(_TORCH.format(arguments=(threads, True, True)), sides.ours, torch))
    return Comparison.of(f"{DAS_STEP}, bfloat16", in_turns(workers, 3), "PyTorch, real words, autocast")


def stage(name: str, sides: Sides, threads: int, records: str) -> Comparison:
    work, stage_name, steps = STAGES[name]
    setup = _STAGE.format(threads=threads, arguments=(records, stage_name))
    return Comparison.of(work, in_turns([Worker(setup, side) for side in sides.present], steps))
