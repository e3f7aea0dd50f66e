"""The harness for tests that send SIGKILL: `at_step` of a call's writing, or `when` a file shows."""

import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from unittest import mock

from dvc_tf.cli.main import main

# A fork of the tests' own process would lack TensorFlow's threads, and a new one would import Beam anew.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "apache_beam.runners.portability.fn_api_runner",
        "beam_jobs.divide",
        "beam_jobs.extract",
        "dvc_tf.cli.main",
        "dvc_tf.workflows.preprocess",
        "pytest",
    ]
)


def run(arguments):
    """`caption` gets a model that costs nothing."""
    if "stand-in" not in arguments:
        return main(arguments)
    from tests.captioning.stand_in import StandIn

    with mock.patch("dvc_tf.captioning.trained.open_backend", lambda *_: StandIn()):
        return main(arguments)


def _doomed(environment, folder, step, every, call, arguments):
    os.environ.clear()
    os.environ.update(environment)
    steps = itertools.count()

    def watch(event, details):
        if event not in ("os.rename", "os.remove"):
            return
        path = os.path.abspath(details[0])
        is_content = os.path.lexists(path) and not path.endswith(".lock") and ".dvc-tf" not in path
        if (every or (is_content and path.startswith(folder))) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    sys.exit(call(*arguments))


def at_step(folder, step, call, *arguments, every=False):
    """Run `call` in a process that dies just before rename or removal number `step` in `folder`.

    Locks and seals count only with `every`. Returns False if the call ended first, and without a fault.
    """
    settings = (dict(os.environ), os.path.abspath(folder), step, every, call, arguments)
    process = _FORKS.Process(target=_doomed, args=settings)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def start(*arguments, **environment):
    """dvc-tf in a process of its own, to `finish` or to kill `when` it has come far enough."""
    command = [sys.executable, "-m", "dvc_tf", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={**os.environ, **environment})


def finish(process):
    try:
        _, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == 0, errors[-3000:]
    return errors


def when(process, ready, delay=0):
    """Kill `delay` seconds after `ready()` first holds. False if the process had ended by then."""
    while process.poll() is None and not ready():
        time.sleep(0.002)
    time.sleep(delay)
    process.kill()
    _, errors = process.communicate()
    assert process.returncode in (0, -signal.SIGKILL), errors[-3000:]
    return process.returncode != 0
