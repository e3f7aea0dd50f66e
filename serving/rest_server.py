"""The embedded server's REST routes: TF Serving's own, and `:caption`."""

import asyncio
from typing import Any

from google.protobuf.json_format import MessageToDict
from starlette.requests import Request
from starlette.responses import Response

from dvc_tf.serving import rest_codec, tensor_protos
from dvc_tf.serving.http_server import Target, body_chunks, json_response, outcome
from dvc_tf.serving.protocol import invalid
from dvc_tf.serving.service import Service
from dvc_tf.serving.uploads import Uploads


def _to_dict(message: Any) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


async def _predict(service: Service, spec: Any, request: Request) -> Response:
    with service.admit(spec) as ticket:
        body = bytearray()
        try:
            async for chunk in body_chunks(request, ticket, service.limits.max_body_bytes):
                body += chunk
            decoding = ticket.submit(lambda: rest_codec.decode(body, ticket.held.servable.input_types))
            signature, inputs, by_rows = await outcome(request, ticket, decoding)
        finally:
            body.clear()
        outputs = await outcome(request, ticket, service.submit(ticket, signature, inputs))
        reply = await asyncio.to_thread(rest_codec.encode, outputs, by_rows)
        return Response(reply, media_type="application/json")


async def answer(service: Service, uploads: Uploads | None, target: Target, request: Request) -> Response:
    spec = tensor_protos.model_spec(target.name, target.version, version_label=target.label)
    if target.verb == "predict":
        return await _predict(service, spec, request)
    if target.verb == "status":
        return json_response(_to_dict(service.status(spec)))
    if target.verb == "metadata":
        reply = _to_dict(service.metadata(spec))
        del reply["metadata"]["signature_def"]["@type"]
        return json_response(reply)
    if target.verb != "caption":
        raise invalid(f"The model has no {target.verb} signature; use :predict")
    if uploads is None:
        raise invalid("This server takes no videos; `dvc-tf serve` starts one that does")
    service.status(spec)  # A wrong name is refused before the upload.
    return await uploads.answer(request, service.model(spec))
