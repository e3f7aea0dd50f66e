"""Both jobs in two versions that write different output, and a program that kills them part way.

`python -m tests.beam.jobs FOLDER` runs version 1 of each job again and again, with a SIGKILL before its
first rename or removal, then before its second, and so on. Every other run starts from FOLDER/<job>-old.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from beam_jobs.divide import divide
from dvc_tf.workflows.preprocess import preprocess
from tests.beam.sample import toy_captioner

RUNNER = ["--runner=FnApiRunner"]


def run_preprocess(folder, out, version):
    rules = ["unicode", "das"][version]
    splits = {"train": folder / "train.json"}
    preprocess(folder / "features", splits, out, text_rules=rules, hold_out=0, beam_args=RUNNER)


def run_divide(folder, out, version):
    divide(folder / "preprocess-old", "train", out, toy_captioner(version), RUNNER)


JOBS = {"preprocess": run_preprocess, "divide": run_divide}


def _is_killed(job, folder, out, step):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    steps = itertools.count()

    def watch(event, _):
        if event in ("os.rename", "os.remove") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    try:
        job(folder, out, 1)
    finally:
        os._exit(0)


def main(folder):
    for name, job in JOBS.items():
        job(folder, folder / f"{name}-new", 1)
        for step in itertools.count():
            out = folder / f"{name}-killed-{step}"
            if step % 2:
                shutil.copytree(folder / f"{name}-old", out)
            if not _is_killed(job, folder, out, step):
                break


if __name__ == "__main__":
    main(Path(sys.argv[1]))
