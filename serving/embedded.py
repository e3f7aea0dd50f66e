"""A server in this process that speaks TF Serving's REST and gRPC APIs."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import NamedTuple

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import layout, ports
from dvc_tf.serving.http_server import http_server
from dvc_tf.serving.limits import Limits
from dvc_tf.serving.protocol import DEFAULT_NAME, check_name
from dvc_tf.serving.uploads import Uploads, Videos


class Addresses(NamedTuple):
    url: str
    grpc_url: str


@contextlib.contextmanager
def embedded_server(
    model_base: storage.PathLike,
    *,
    name: str = DEFAULT_NAME,
    host: str = ports.LOOPBACK,
    port: int = 0,
    grpc_port: int | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
    poll_seconds: float = 1.0,
    videos: Videos | None = None,
) -> Iterator[Addresses]:
    """Serve the newest version that loads, from background threads. Port 0 takes any free port.

    The model is loaded and warm when the block begins. When it ends, requests in hand are answered first.
    With `videos` it also answers `:caption`.
    """
    check_name(name)
    layout.require_versions(model_base)
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(ports.listen(host, port))
        host, port = listener.getsockname()[:2]
        if grpc_port:
            ports.free_port(host, grpc_port)

        # TensorFlow takes seconds. By now the quick checks are done, and early clients wait at the port.
        runtime.load_tensorflow()
        from dvc_tf.serving.grpc_server import grpc_server
        from dvc_tf.serving.rest_server import answer
        from dvc_tf.serving.service import Service
        from dvc_tf.serving.versions import Versions

        versions = stack.enter_context(contextlib.closing(Versions(model_base)))
        service = stack.enter_context(contextlib.closing(Service(name, versions, limits)))
        stopping = threading.Event()

        def watch() -> None:
            while not stopping.wait(poll_seconds):
                versions.poll()

        rpc = grpc_server(service)
        grpc_address = ports.address(host, ports.second_port(host, port, grpc_port, ports.GRPC_PORT))
        try:
            rpc.add_insecure_port(grpc_address)
        except RuntimeError as error:
            raise DvcError(f"cannot listen on {grpc_address}") from error
        uploads = None if videos is None else stack.enter_context(contextlib.closing(Uploads(videos)))
        watcher = threading.Thread(target=watch, name="dvc-tf-versions", daemon=True)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(stopping.set)
        rpc.start()
        stack.callback(lambda: rpc.stop(limits.timeout).wait())
        with http_server(listener, name, functools.partial(answer, service, uploads)) as url:
            try:
                yield Addresses(url, f"grpc://{grpc_address}")
            finally:
                rpc.stop(limits.timeout)  # Both sides stop taking requests together.


@contextlib.contextmanager
def running_server(model_base: storage.PathLike, name: str = DEFAULT_NAME) -> Iterator[str]:
    """Serve `model_base` on a free loopback port, and yield its URL, such as http://127.0.0.1:40123."""
    with embedded_server(model_base, name=name) as addresses:
        yield addresses.url
