"""TF Serving's REST routes, as a Starlette application."""

import asyncio
import json
import re
from typing import Any

from google.protobuf.json_format import MessageToDict
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from tensorflow_serving.apis import model_pb2

from dvc_tf.serving import rest_codec
from dvc_tf.serving.protocol import ServingError, invalid
from dvc_tf.serving.service import Service, Ticket, timed_out

STALLED_UPLOAD_SECONDS = 20.0
_MODEL = "/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
_ROUTES = {
    "GET": re.compile(_MODEL + "(?:/(?P<verb>metadata))?", re.IGNORECASE),
    "POST": re.compile(_MODEL + ":(?P<verb>predict|classify|regress)", re.IGNORECASE),
}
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


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value, indent=1) + "\n", status, media_type="application/json")


def _to_dict(message: Any) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


async def _read_body(request: Request, ticket: Ticket, max_bytes: int) -> bytearray:
    def check(size: int) -> None:
        if size > max_bytes:
            raise HTTPException(413, f"The request is over the server's limit of {max_bytes / 2**20:g} MiB")

    check(int(request.headers.get("content-length", 0)))
    body, chunks = bytearray(), request.stream()
    while True:
        async with asyncio.timeout(min(STALLED_UPLOAD_SECONDS, ticket.seconds_left)):
            chunk = await anext(chunks, None)
        if chunk is None:
            return body
        check(len(body) + len(chunk))
        body += chunk


async def _predict(service: Service, spec: Any, request: Request) -> Response:
    with service.admit(spec) as ticket:
        body = await _read_body(request, ticket, service.limits.max_body_bytes)

        def work() -> bytes:
            signature, inputs, by_rows = rest_codec.decode(body, ticket.servable.input_types)
            body.clear()
            return rest_codec.encode(ticket.run(signature, inputs), by_rows)

        answer = asyncio.wrap_future(service.submit(ticket, work))
        hang_up = asyncio.ensure_future(request.receive())  # After the body, only a disconnection can come.
        waits: list[asyncio.Future[Any]] = [answer, hang_up]
        try:
            await asyncio.wait(waits, timeout=ticket.seconds_left, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise timed_out()
            return Response(answer.result(), media_type="application/json")
        finally:
            answer.cancel()
            hang_up.cancel()
            body.clear()


async def _route(service: Service, request: Request) -> Response:
    path = request.scope["path"]
    match = _ROUTES[request.method].fullmatch(path) if request.method in _ROUTES else None
    if match is None:
        raise invalid(f"Malformed request: {request.method} {path[:200]}")
    spec = model_pb2.ModelSpec(name=match["name"], version_label=match["label"])
    if match["version"]:
        spec.version.value = int(match["version"])
    verb = (match["verb"] or "status").lower()
    if verb == "predict":
        return await _predict(service, spec, request)
    if verb == "status":
        return _json(_to_dict(service.status(spec)))
    if verb == "metadata":
        reply = _to_dict(service.metadata(spec))
        del reply["metadata"]["signature_def"]["@type"]
        return _json(reply)
    raise invalid(f"The model has no {verb} signature; use :predict")


def rest_app(service: Service) -> Starlette:
    async def endpoint(request: Request) -> Response:
        try:
            return await _route(service, request)
        except ServingError as error:
            return _json({"error": str(error)}, _HTTP_CODES.get(error.code, 500))
        except (TimeoutError, ClientDisconnect):
            return _json({"error": "The request's body did not arrive in time"}, 504)

    async def refused(request: Request, error: Any) -> Response:
        hint = f"; the model is at /v1/models/{service.name}" * (error.status_code == 404)
        return _json({"error": error.detail + hint}, error.status_code)

    async def crashed(request: Request, error: Exception) -> Response:
        return _json({"error": f"Internal error: {type(error).__name__}; see the server's log"}, 500)

    routes = [Route("/v1/{rest:path}", endpoint, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])]
    return Starlette(routes=routes, exception_handlers={HTTPException: refused, Exception: crashed})
