"""`python -m tests.storage.killed FOLDER STEP ARGUMENT...` runs dvc-tf, with a SIGKILL part way.

The kill comes just before rename or removal number STEP in FOLDER. Locks and seals do not count.
"""

import itertools
import os
import signal
import sys
from unittest import mock

from dvc_tf.cli.main import main


def run(arguments):
    """`caption` gets a model that costs nothing."""
    if "stand-in" not in arguments:
        return main(arguments)
    from tests.captioning.stand_in import StandIn

    with mock.patch("dvc_tf.workflows.caption.open_backend", lambda *_: StandIn()):
        return main(arguments)


def _kill_at(folder, step):
    steps = itertools.count()

    def watch(event, arguments):
        if event not in ("os.rename", "os.remove"):
            return
        path = os.path.abspath(arguments[0])
        counts = os.path.lexists(path) and not path.endswith(".lock") and ".dvc-tf" not in path
        if counts and path.startswith(folder) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


if __name__ == "__main__":
    _kill_at(os.path.abspath(sys.argv[1]), int(sys.argv[2]))
    sys.exit(run(sys.argv[3:]))
