"""TF Serving's gRPC methods Predict, GetModelMetadata and GetModelStatus."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc, predict_pb2, prediction_service_pb2_grpc

from dvc_tf.serving import tensor_protos
from dvc_tf.serving.admission import Ticket, timed_out
from dvc_tf.serving.limits import IDLE_SECONDS
from dvc_tf.serving.protocol import SERVING_DEFAULT, ServingError, invalid
from dvc_tf.serving.service import Service

T = TypeVar("T")
CONNECTION_SECONDS = 300


@contextlib.contextmanager
def _as_status(context: Any) -> Iterator[None]:
    try:
        yield
    except ServingError as error:
        context.abort(grpc.StatusCode[error.code], str(error)[:1000])


def _outcome(context: Any, ticket: Ticket, work: Future[T]) -> T:
    if not context.add_callback(work.cancel):  # A caller that gives up leaves the queue.
        work.cancel()
    try:
        return work.result(ticket.seconds_left)
    except (TimeoutError, CancelledError):
        raise timed_out() from None


class _Servicer(
    prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer
):
    def __init__(self, service: Service) -> None:
        self._service = service

    def Predict(self, request: Any, context: Any) -> Any:
        service, limit = self._service, self._service.limits.max_body_bytes
        signature = request.model_spec.signature_name or SERVING_DEFAULT
        with _as_status(context), service.admit(request.model_spec) as ticket:
            reading = ticket.submit(lambda: tensor_protos.to_arrays(request.inputs, limit))
            inputs = _outcome(context, ticket, reading)
            running = service.submit(ticket, signature, inputs, request.output_filter)
            outputs = tensor_protos.to_protos(_outcome(context, ticket, running))
            spec = tensor_protos.model_spec(service.name, ticket.held.version, signature_name=signature)
            return predict_pb2.PredictResponse(model_spec=spec, outputs=outputs)

    def GetModelMetadata(self, request: Any, context: Any) -> Any:
        with _as_status(context):
            if set(request.metadata_field) != {"signature_def"}:
                raise invalid("metadata_field must be 'signature_def'")
            return self._service.metadata(request.model_spec)

    def GetModelStatus(self, request: Any, context: Any) -> Any:
        with _as_status(context):
            return self._service.status(request.model_spec)


def grpc_server(service: Service) -> grpc.Server:
    """A server with no port yet."""
    limits = service.limits
    server = grpc.server(
        # The spare threads answer status requests, and turn callers away, while the queue is full.
        ThreadPoolExecutor(limits.max_queue + 4, "dvc-tf-grpc"),
        options=[
            ("grpc.max_receive_message_length", limits.max_body_bytes),
            ("grpc.so_reuseport", 0),
            ("grpc.server_handshake_timeout_ms", round(1000 * IDLE_SECONDS)),
            ("grpc.max_connection_idle_ms", round(1000 * IDLE_SECONDS)),
            # Nothing else ends a call whose message never comes. Clients reconnect by themselves.
            ("grpc.max_connection_age_ms", 1000 * CONNECTION_SECONDS),
            ("grpc.max_connection_age_grace_ms", round(1000 * (limits.timeout + IDLE_SECONDS))),
        ],
        maximum_concurrent_rpcs=limits.max_queue + 256,
    )
    servicer = _Servicer(service)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, server)
    return server
