"""The gRPC client. `dvc_tf.serving.client.connect` makes one for a grpc:// address."""

from typing import Any

import grpc
from tensorflow_serving.apis import get_model_status_pb2, model_service_pb2_grpc, prediction_service_pb2_grpc

from dvc_tf.serving import tensor_protos
from dvc_tf.serving.protocol import ServingError, Tensors
from dvc_tf.serving.remote import RemoteModel

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    # gRPC's own pauses grow to two minutes, and until one ends a retry fails without connecting.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class GrpcClient(RemoteModel):
    """A model behind TF Serving's gRPC API at `host:port`, without TLS."""

    def __init__(self, target: str, name: str, *, timeout: float, retries: int) -> None:
        super().__init__(f"grpc://{target}", name, timeout, retries)
        self._channel = grpc.insecure_channel(f"dns:///{target}", _OPTIONS)
        self._predictions = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)
        self._models = model_service_pb2_grpc.ModelServiceStub(self._channel)

    def close(self) -> None:
        self._channel.close()

    def _call(self, method: Any, request: Any) -> Any:
        try:
            return method(request, timeout=self.timeout)
        except grpc.RpcError as error:
            raise ServingError(error.code().name, error.details() or error.code().name) from error

    def _available_versions(self) -> list[int]:
        request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": self.name})
        statuses = self._call(self._models.GetModelStatus, request).model_version_status
        return [status.version for status in statuses if status.state == status.AVAILABLE]

    def _predict(self, signature: str, inputs: Tensors, version: int | None) -> Tensors:
        request = tensor_protos.predict_request(self.name, signature, inputs, version)
        return tensor_protos.to_arrays(self._call(self._predictions.Predict, request).outputs)
