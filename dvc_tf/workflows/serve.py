"""Serve exported models until told to stop."""

import contextlib
import logging
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import layout, official, ports, protocol
from dvc_tf.serving.embedded import embedded_server
from dvc_tf.serving.limits import Limits

logger = logging.getLogger("dvc_tf.serve")
EVERY_INTERFACE = ("0.0.0.0", "::")
TICK_SECONDS = 0.1


@contextlib.contextmanager
def _stop_requests(stop: threading.Event | None) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether `stop` was set, or SIGINT or SIGTERM came."""
    caught: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM] * (threading.current_thread() is threading.main_thread())
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield lambda: bool(caught) or (stop is not None and stop.is_set())
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def serve(
    model_base: storage.PathLike,
    *,
    name: str = protocol.DEFAULT_NAME,
    host: str | None = None,
    port: int = ports.REST_PORT,
    grpc_port: int | None = None,
    embedded: bool = False,
    max_body_mb: float = Limits.max_body_mb,
    max_queue: int = Limits.max_queue,
    timeout: float = Limits.timeout,
    stop: threading.Event | None = None,
) -> None:
    """Serve the newest version in `model_base` until SIGINT or SIGTERM comes, or `stop` is set.

    This starts `tensorflow_model_server` if it is on PATH, and otherwise the embedded server.

    Args:
        name: the model's name in URLs.
        host: where the embedded server listens; 127.0.0.1 by default. TF Serving cannot keep to one
            interface, so naming one chooses the embedded server.
        port: the REST port; 0 takes any free one.
        grpc_port: by default 8500 beside the default REST port, and otherwise any free one.
        embedded: use the embedded server in any case.
        max_body_mb: the largest request that the embedded server takes, in MiB.
        max_queue: how many requests the embedded server holds, waiting or running.
        timeout: seconds after which a request fails.
    """
    limits = Limits(max_body_mb, max_queue, timeout)
    protocol.check_name(name)
    layout.require_versions(model_base)
    if host == "":
        raise DvcError("the host is empty; give 0.0.0.0 to listen on every interface")
    if port and port == grpc_port:
        raise DvcError(f"REST and gRPC cannot share port {port}")
    binary = shutil.which(official.BINARY)
    if embedded:
        reason = "as asked"
    elif binary is None:
        reason = f"as {official.BINARY} is not on PATH"
    elif host not in (None, *EVERY_INTERFACE):
        reason = f"as {official.BINARY} cannot listen on {host} alone"
    else:
        return _serve_official(binary, model_base, name, port, grpc_port, timeout, stop)

    logger.info("Starting the embedded server, %s", reason)
    host = host or ports.LOOPBACK
    with embedded_server(
        model_base, name=name, host=host, port=port, grpc_port=grpc_port, limits=limits
    ) as at:
        if host in EVERY_INTERFACE:
            logger.warning("It listens on every interface, and asks for no login")
        with _stop_requests(stop) as stopping:  # The inner block, so that a second signal acts at once.
            logger.info("REST: %s/v1/models/%s\ngRPC: %s", at.url, name, at.grpc_url)
            while not stopping():
                time.sleep(TICK_SECONDS)
        logger.info("Stopping once the requests in hand are answered")


def _serve_official(
    binary: str,
    model_base: storage.PathLike,
    name: str,
    port: int,
    grpc_port: int | None,
    timeout: float,
    stop: threading.Event | None,
) -> None:
    with ports.listen(ports.LOOPBACK, port) as listener:
        port = listener.getsockname()[1]
        grpc_port = ports.free_grpc_port(ports.LOOPBACK, port, grpc_port)
    logger.info("Starting TF Serving (%s)", binary)
    logger.warning("It listens on every interface, and asks for no login; --embedded keeps to 127.0.0.1")
    logger.info("REST: http://127.0.0.1:%d/v1/models/%s\ngRPC: grpc://127.0.0.1:%d", port, name, grpc_port)
    with (
        _stop_requests(stop) as stopping,
        official.official_server(
            binary, model_base, name=name, port=port, grpc_port=grpc_port, timeout=timeout
        ) as process,
    ):
        while not stopping() and process.poll() is None:
            time.sleep(TICK_SECONDS)
        if process.returncode and not stopping():
            raise DvcError(f"{binary} ended with status {process.returncode}; see its log above")
