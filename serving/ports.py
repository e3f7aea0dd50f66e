"""Listening sockets and the ports that a server takes by default."""

import contextlib
import socket

from dvc_tf.errors import DvcError

LOOPBACK = "127.0.0.1"
REST_PORT = 8501
GRPC_PORT = 8500
CAPTION_PORT = 8502


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free port."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).split(" (while")[0]
        raise DvcError(f"cannot listen on {address(host, port)}: {cause}") from error
    # Connections inherit this. Without it a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def free_port(host: str, port: int) -> int:
    """Check that `port` is free; 0 picks one."""
    with listen(host, port) as listener:
        return int(listener.getsockname()[1])


def second_port(host: str, rest_port: int, asked: int | None, usual: int) -> int:
    """Unless one is asked for, any free port does, so that a second server needs only its own REST port."""
    if asked is None and rest_port == REST_PORT:
        with contextlib.suppress(DvcError):
            return free_port(host, usual)
    return free_port(host, asked or 0)
