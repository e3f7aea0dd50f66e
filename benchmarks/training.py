"""Training's steps and memory. Each side is a process, and the sides take turns step by step."""

import contextlib
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.das_step import MATRIX, PRODUCTS, operations
from benchmarks.processes import dvc_tf, megabytes, on_threads, run
from benchmarks.table import Figure, Row

_WORKER = """import sys, time
{setup}
for _ in sys.stdin:
    start = time.{clock}()
    step()
    print(time.{clock}() - start, steps, flush=True)
"""
_TENSORFLOW = "from dvc_tf import runtime; runtime.load_tensorflow()\n"
_DAS = _TENSORFLOW + "from benchmarks import das_step; step, steps = das_step.training_step{arguments!r}, 0"
_MATRIX = _TENSORFLOW + "from benchmarks import das_step; step, steps = das_step.matrix_step(), 0"
_STAGE = _TENSORFLOW + "from benchmarks import tsrm_epoch; step, steps = tsrm_epoch.step{arguments!r}"
_TORCH = "from benchmarks import das_peer; step, steps = das_peer.training_step{arguments!r}, 0"
DAS_STEP = "DaS(HA) step"
TORCH_PEERS = {
    "das_slots": ("PyTorch, all 500 slots", False, False),
    "das_step": ("PyTorch, real words", True, False),
    "das_compiled": ("PyTorch, real words, `torch.compile`", True, True),
}
"""The peer, whether it skips the padding, and whether it is compiled."""
STAGES = {
    "tsrm_epoch": ("TSRM+CMG cross-entropy epoch", "captioner", None),
    "dbg_step": ("DBG step", "proposer", 2),
    "scst_step": ("TSRM+CMG SCST step", "scst", 5),
}
"""The row, the stage of `tsrm-cmg`, and the steps to time; None for an epoch."""


class Worker(NamedTuple):
    setup: str
    """Code that defines `step`, and `steps`, the number in an epoch."""
    python: str = sys.executable


def _step(process: "subprocess.Popen[str]") -> tuple[float, int]:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        sys.exit(f"this failed:\n{process.args!r}")
    seconds, steps = line.split()
    return float(seconds), int(steps)


def in_turns(workers: Sequence[Worker], threads: int, steps: int | None) -> list[Figure]:
    """Each worker's mean seconds over that many steps, or its seconds for an epoch. One step warms it up.

    One thread's seconds are CPU-seconds, which other work on the machine hardly changes.
    """
    clock = "process_time" if threads == 1 else "perf_counter"
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [worker.python, "-P", "-c", _WORKER.format(setup=worker.setup, clock=clock)],
                    env=on_threads(threads),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for worker in workers
        ]
        epochs = [_step(process)[1] for process in processes]
        turns = [[_step(process)[0] for process in processes] for _ in range(steps or epochs[0])]
        return [
            Figure(sum(seconds) / (steps or 1), megabytes(process.pid, "VmHWM"))
            for process, seconds in zip(processes, zip(*turns, strict=True), strict=True)
        ]


def das_step(threads: int, torch: str | None, command: str | None, names: Sequence[str]) -> Iterator[Row]:
    """`torch` is a Python that has PyTorch, and `command` prints JSON with its own `seconds_per_step`."""
    peers = {}
    if "das_compiled" in names:
        peers["Ours, compiled by XLA"] = Worker(_DAS.format(arguments=("float32", True)))
    for name, (peer_name, real_words, compiled) in TORCH_PEERS.items():
        if torch and name in names:
            peers[peer_name] = Worker(_TORCH.format(arguments=(threads, real_words, False, compiled)), torch)
    own = Worker(_DAS.format(arguments=("float32",)))
    ours, matrix, *others = in_turns([own, Worker(_MATRIX), *peers.values()], threads, 3)
    rate = 2 * MATRIX**3 * PRODUCTS / matrix.seconds
    yield Row(
        DAS_STEP,
        ours,
        f"Its products at {rate / 1e9:.0f} GFLOP/s",
        matrix._replace(seconds=operations() / rate),
    )
    for name, theirs in zip(peers, others, strict=True):
        yield Row(DAS_STEP, ours, name, theirs)
    if command:
        peer = run(*shlex.split(command.replace("{threads}", str(threads))), env=on_threads(threads))
        yield Row(
            DAS_STEP, ours, "`--peer`", Figure(json.loads(peer.output)["seconds_per_step"], peer.peak_mb)
        )


def bfloat16_step(threads: int, torch: str | None) -> Row:
    work, own = f"{DAS_STEP}, bfloat16", Worker(_DAS.format(arguments=("bfloat16",)))
    if not torch:
        return Row(work, in_turns([own], threads, 3)[0])
    ours, theirs = in_turns([own, Worker(_TORCH.format(arguments=(threads, True, True)), torch)], threads, 3)
    return Row(work, ours, "PyTorch, real words, autocast", theirs)


def stage(name: str, threads: int, records: str) -> Row:
    work, stage_name, steps = STAGES[name]
    own = Worker(_STAGE.format(arguments=(records, stage_name)))
    return Row(work, in_turns([own], threads, steps)[0])


def peak_megabytes(videos: int, threads: int) -> int:
    """Of `dvc-tf train` for the paper's DaS(HA), on videos of 110 x 500 features.

    The segment captioner is all but untrained, so every sentence has 25 words: the worst case.
    """
    with tempfile.TemporaryDirectory() as folder:
        records, environment = f"{folder}/records", on_threads(threads)
        write = f"from benchmarks import generated; generated.write({records!r}, {videos}, 110, 500)"
        run(sys.executable, "-c", write, env=environment)
        train = "train", "das", "--records", records, "--out", f"{folder}/run", "--set", "stages.scst=null"
        return round(dvc_tf(*train, "--max-steps", 3, env=environment).peak_mb)
