"""Serve exported models, or the mode with no training, until told to stop."""

import contextlib
import dataclasses
import logging
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import layout, official, ports, protocol
from dvc_tf.serving.client import connect
from dvc_tf.serving.embedded import embedded_server
from dvc_tf.serving.limits import MAX_VIDEO_SECONDS, VIDEO_LIMITS, Limits
from dvc_tf.serving.uploads import Videos, video_server
from dvc_tf.workflows import serve_videos
from dvc_tf.workflows.load import is_adapted, load

logger = logging.getLogger("dvc_tf.serve")
EVERY_INTERFACE = ("0.0.0.0", "::")
TICK_SECONDS = 0.1


@contextlib.contextmanager
def _stop_requests(stop: threading.Event | None) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether `stop` was set, or SIGINT or SIGTERM came."""
    caught: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield lambda: bool(caught) or (stop is not None and stop.is_set())
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def serve(
    model_base: storage.PathLike | None = None,
    *,
    pretrained: storage.PathLike | bool = False,
    server: str | None = None,
    name: str = protocol.DEFAULT_NAME,
    host: str | None = None,
    port: int = ports.REST_PORT,
    grpc_port: int | None = None,
    caption_port: int | None = None,
    embedded: bool = False,
    max_body_mb: float | None = None,
    max_queue: int | None = None,
    timeout: float | None = None,
    max_video_seconds: float = MAX_VIDEO_SECONDS,
    stop: threading.Event | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM comes, or `stop` is set.

    Args:
        model_base: serve its newest version, with the embedded server or with `tensorflow_model_server`.
            A model from `adapt` takes videos only.
        pretrained: caption videos with no trained model: True, or a SmolVLM's Hugging Face id or folder.
        server: caption videos with the model of this running server.
        name: the model's name in URLs.
        host: where to listen; 127.0.0.1 by default. TF Serving cannot keep to one interface, so it is
            started only for 0.0.0.0 or ::.
        port: the REST port; 0 takes any free one.
        grpc_port: by default 8500 beside the default REST port, and otherwise any free one.
        caption_port: where videos go when TF Serving has the REST port; 8502, by the same rule.
        embedded: use the embedded server in any case.
        max_body_mb: the largest request, in MiB; by default 128, and 2,000 for a video.
        max_queue: how many requests are held, waiting or running; by default 64, and 16 videos.
        timeout: seconds after which a request fails; by default 120, and 3,600 for a video.
        max_video_seconds: the longest video.
    """
    if sum((model_base is not None, bool(pretrained), server is not None)) != 1:
        raise DvcError("give one of MODEL_BASE, --pretrained and --server")
    options: dict[str, Any] = {"max_body_mb": max_body_mb, "max_queue": max_queue, "timeout": timeout}
    given = {key: value for key, value in options.items() if value is not None}
    limits, video_limits = Limits(**given), dataclasses.replace(VIDEO_LIMITS, **given)
    videos = serve_videos.trained(video_limits, max_video_seconds)
    protocol.check_name(name)
    if host == "":
        raise DvcError("the host is empty; give 0.0.0.0 to listen on every interface")
    own_host = host or ports.LOOPBACK

    adapted = model_base if model_base is not None and is_adapted(model_base) else None
    if model_base is None or adapted is not None:
        if grpc_port is not None or caption_port is not None or embedded:
            raise DvcError("--grpc-port, --caption-port and --embedded go with a MODEL_BASE from `export`")
        with (
            ports.listen(own_host, port) as listener,
            contextlib.nullcontext() if server is None else connect(server, name) as model,
        ):
            if server is None:
                captioner = load(adapted, pretrained=None if isinstance(pretrained, bool) else pretrained)
                videos = serve_videos.loaded(videos, captioner)
            with video_server(listener, name, videos, model) as url:
                return _wait(f"REST: {url}/v1/models/{name}\n{_video_line(url, name)}", host, stop)

    layout.require_versions(model_base)
    taken = [number for number in (port, grpc_port, caption_port) if number]
    if len(set(taken)) < len(taken):
        raise DvcError(f"REST, gRPC and videos cannot share port {max(taken, key=taken.count)}")
    binary = shutil.which(official.BINARY)
    if embedded:
        reason = "as asked"
    elif binary is None:
        reason = f"as {official.BINARY} is not on PATH"
    elif not official.can_read(model_base):
        reason = f"as {official.BINARY} cannot read {model_base}"
    elif own_host not in EVERY_INTERFACE:
        reason = f"as {official.BINARY} cannot listen on {own_host} alone; --host 0.0.0.0 starts it"
    else:
        numbers = port, grpc_port, caption_port
        return _serve_official(binary, model_base, name, own_host, numbers, limits.timeout, videos, stop)

    logger.info("Starting the embedded server, %s", reason)
    if caption_port is not None:
        logger.warning("It takes videos at its REST port, so --caption-port is not used")
    with embedded_server(
        model_base, name=name, host=own_host, port=port, grpc_port=grpc_port, limits=limits, videos=videos
    ) as at:
        _wait(
            f"REST: {at.url}/v1/models/{name}\ngRPC: {at.grpc_url}\n{_video_line(at.url, name)}", host, stop
        )


def _video_line(url: str, name: str) -> str:
    return f"Videos: curl --data-binary @clip.mp4 {url}/v1/models/{name}:caption"


def _wait(addresses: str, host: str | None, stop: threading.Event | None) -> None:
    """Signals are caught only here, so that a second one acts at once."""
    if host in EVERY_INTERFACE:
        logger.warning("It listens on every interface, and asks for no login")
    with _stop_requests(stop) as stopping:
        logger.info("%s", addresses)
        while not stopping():
            time.sleep(TICK_SECONDS)
    logger.info("Stopping once the requests in hand are answered")


def _serve_official(
    binary: str,
    model_base: storage.PathLike,
    name: str,
    host: str,
    numbers: tuple[int, int | None, int | None],
    timeout: float,
    videos: Videos,
    stop: threading.Event | None,
) -> None:
    port, grpc_port, caption_port = numbers
    with contextlib.ExitStack() as stack:
        with ports.listen(host, port) as rest:
            port = rest.getsockname()[1]
            caption_port = ports.second_port(host, port, caption_port, ports.CAPTION_PORT)
            listener = stack.enter_context(ports.listen(host, caption_port))
            grpc_port = ports.second_port(host, port, grpc_port, ports.GRPC_PORT)
        logger.info("Starting TF Serving (%s)", binary)
        logger.warning("It listens on every interface, and asks for no login")
        model = stack.enter_context(connect(f"http://127.0.0.1:{port}", name, timeout=timeout))
        with (
            _stop_requests(stop) as stopping,
            official.official_server(
                binary, model_base, name=name, port=port, grpc_port=grpc_port, timeout=timeout
            ) as process,
            video_server(listener, name, videos, model) as url,
        ):
            logger.info("REST: %s/v1/models/%s\ngRPC: grpc://127.0.0.1:%d", model.address, name, grpc_port)
            logger.info("%s", _video_line(url, name))
            while not stopping() and process.poll() is None:
                time.sleep(TICK_SECONDS)
            if process.returncode and not stopping():
                raise DvcError(f"{binary} ended with status {process.returncode}; see its log above")
