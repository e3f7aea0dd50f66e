"""HTTP under limits: connections that time out, bounded bodies, and errors in TF Serving's JSON."""

import asyncio
import contextlib
import functools
import ipaddress
import json
import re
import socket
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

import uvicorn
from starlette.applications import Starlette
from starlette.convertors import IntegerConvertor, StringConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from uvicorn.protocols.http.h11_impl import H11Protocol

from dvc_tf.serving import limits, ports
from dvc_tf.serving.admission import Ticket, timed_out
from dvc_tf.serving.protocol import ServingError, invalid

T = TypeVar("T")
_VERSIONS = ("", "/versions/{version:model_version}", "/labels/{label:model_name}")
_HTTP_CODES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


class Target(NamedTuple):
    """What a URL asks for. A model's own address has the verb "status"."""

    verb: str
    name: str
    version: int | None = None
    label: str | None = None


class _Name(StringConvertor):
    regex = "[^/:]+"


class _Version(IntegerConvertor):
    regex = "[0-9]{1,18}"


register_url_convertor("model_name", _Name())
register_url_convertor("model_version", _Version())


Answer = Callable[[Target, Request], Awaitable[Response]]


def json_response(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value, indent=1) + "\n", status, media_type="application/json")


async def body_chunks(request: Request, ticket: Ticket, max_bytes: int) -> AsyncIterator[bytes]:
    """A body that stalls or trickles loses its place in the queue."""

    def check(size: int) -> None:
        if size > max_bytes:
            raise HTTPException(413, f"The request is over the server's limit of {max_bytes / 2**20:g} MiB")

    check(int(request.headers.get("content-length", 0)))
    chunks, size, start = request.stream(), 0, time.monotonic()
    while True:
        behind = max(0.0, time.monotonic() - start - size / limits.SLOWEST_BYTES_A_SECOND)
        async with asyncio.timeout(min(limits.IDLE_SECONDS - behind, ticket.seconds_left)):
            chunk = await anext(chunks, None)
        if chunk is None:
            return
        check(size := size + len(chunk))
        yield chunk


async def outcome(request: Request, ticket: Ticket, work: Future[T]) -> T:
    """Wait for a ticket's `work`, until the deadline or until the client hangs up."""
    answer = asyncio.wrap_future(work)
    hang_up = asyncio.ensure_future(request.receive())  # After the body, only a disconnection can come.
    waits: list[asyncio.Future[Any]] = [answer, hang_up]
    try:
        await asyncio.wait(waits, timeout=ticket.seconds_left, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise timed_out()
        return answer.result()
    finally:
        answer.cancel()
        hang_up.cancel()


def _cannot_be_rebound(host: str) -> bool:
    """Whether a Host header holds localhost or an IP address. Any site can point its own name at us."""
    name = re.sub(r":\d*$", "", host).strip("[]").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return True


def _refuse_other_sites(request: Request, loopback: bool) -> None:
    """A browser's POST has an Origin. Programs send none, and off loopback they may call us by any name."""
    host, origin = request.headers.get("host", "localhost"), request.headers.get("origin")
    if (loopback or origin is not None) and not _cannot_be_rebound(host):
        raise HTTPException(400, "The Host header must be localhost or an IP address")
    if origin is not None and origin.partition("://")[2] != host:
        raise HTTPException(403, "Another site's page may not use this server")


def _routes(endpoint: Callable[[str | None, Request], Awaitable[Response]]) -> Iterator[Route]:
    """TF Serving's routes, in which case does not matter. Any other request under /v1/ has no verb."""
    ends = [("GET", "", "status"), ("GET", "/metadata", "metadata")]
    ends += [("POST", f":{verb}", verb) for verb in ("predict", "classify", "regress", "caption")]
    for version in _VERSIONS:
        for method, end, verb in ends:
            route = Route("/v1/models/{name:model_name}" + version + end, functools.partial(endpoint, verb))
            route.methods, route.path_regex = {method}, re.compile(route.path_regex.pattern, re.IGNORECASE)
            yield route
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    yield Route("/v1/{rest:path}", functools.partial(endpoint, None), methods=methods)


def _application(name: str, answer: Answer, loopback: bool) -> Starlette:
    async def endpoint(verb: str | None, request: Request) -> Response:
        _refuse_other_sites(request, loopback)
        try:
            if verb is None:
                raise invalid(f"Malformed request: {request.method} {request.scope['path'][:200]}")
            return await answer(Target(verb, **request.path_params), request)
        except ServingError as error:
            return json_response({"error": str(error)}, _HTTP_CODES.get(error.code, 500))
        except (TimeoutError, ClientDisconnect):
            return json_response({"error": "The request's body did not arrive in time"}, 504)

    async def refused(request: Request, error: Any) -> Response:
        hint = f"; the model is at /v1/models/{name}" if error.status_code == 404 else ""
        return json_response({"error": error.detail + hint}, error.status_code)

    async def crashed(request: Request, error: Exception) -> Response:
        return json_response({"error": f"Internal error: {type(error).__name__}; see the server's log"}, 500)

    handlers: dict[Any, Any] = {HTTPException: refused, Exception: crashed}
    return Starlette(routes=list(_routes(endpoint)), exception_handlers=handlers)


class _Connection(H11Protocol):
    """Uvicorn times only the silence after a reply. This also ends a connection that never sends a whole
    head, goes on with a refused body, or does not read its reply."""

    _timer: asyncio.TimerHandle

    def _wait(self) -> None:
        self._timer = self.loop.call_later(limits.IDLE_SECONDS, self._expire)

    def _expire(self) -> None:
        if self.cycle is None or self.cycle.response_complete or self.flow.write_paused:
            self.transport.abort()
        else:
            self._wait()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait()

    def on_response_complete(self) -> None:
        self._timer.cancel()
        if self in self.connections:
            self._wait()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)


@contextlib.contextmanager
def http_server(listener: socket.socket, name: str, answer: Answer) -> Iterator[str]:
    """Serve from a thread, and yield the URL. When the block ends, requests in hand are answered first."""
    config = uvicorn.Config(
        _application(name, answer, ipaddress.ip_address(listener.getsockname()[0]).is_loopback),
        http=_Connection,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
    )
    url, server = f"http://{ports.address(*listener.getsockname()[:2])}", uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="dvc-tf-rest", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
