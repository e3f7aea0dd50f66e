"""Run TF Serving's own binary."""

import contextlib
import os
import subprocess
from collections.abc import Iterator

from dvc_tf import storage
from dvc_tf.errors import DvcError

BINARY = "tensorflow_model_server"
STOP_SECONDS = 10


def can_read(model_base: storage.PathLike) -> bool:
    """Of the object stores, the stock binary is built with Google's alone."""
    return not storage.is_remote(model_base) or os.fspath(model_base).startswith("gs://")


@contextlib.contextmanager
def official_server(
    binary: str, model_base: storage.PathLike, *, name: str, port: int, grpc_port: int, timeout: float
) -> Iterator[subprocess.Popen[bytes]]:
    """Start it, and stop it when the block ends. It listens on every interface: no flag says otherwise."""
    command = [
        binary,
        f"--model_name={name}",
        f"--model_base_path={storage.absolute(model_base)}",
        f"--rest_api_port={port}",
        f"--port={grpc_port}",
        f"--rest_api_timeout_in_ms={round(timeout * 1000)}",
        "--enable_profiler=false",
    ]
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise DvcError(f"{binary}: cannot start it: {error.strerror}; try --embedded") from error
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            process.wait(STOP_SECONDS)
        process.kill()
        process.wait()
