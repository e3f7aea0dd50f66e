"""Take turns with `transformers_peer`, which runs in another Python."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np


@contextlib.contextmanager
def transformers_peer(python: str) -> Iterator[Callable[..., tuple[float, Any]]]:
    """A function from frames and settings to CPU-seconds and a result. Both sides get one thread."""
    os.environ["OMP_NUM_THREADS"] = "1"
    command = [python, "-I", str(Path(__file__).with_name("transformers_peer.py"))]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
    ):

        def ask(frames: Sequence[np.ndarray], **job: Any) -> tuple[float, Any]:
            assert peer.stdin and peer.stdout
            np.save(path := f"{folder}/frames.npy", frames)
            print(json.dumps(job | {"frames": path}), file=peer.stdin, flush=True)
            seconds, result = json.loads(peer.stdout.readline())
            return seconds, result

        yield ask


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = time.process_time()
    result = function(*arguments)
    return time.process_time() - began, result
