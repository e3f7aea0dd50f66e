"""What the embedded server's REST and gRPC sides share: one model, and one bounded queue before it."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2

from dvc_tf.serving import execution, protocol
from dvc_tf.serving.admission import Queue, Ticket
from dvc_tf.serving.batching import Batcher
from dvc_tf.serving.limits import MAX_BATCH, Limits
from dvc_tf.serving.local import LoadedModel
from dvc_tf.serving.protocol import ServingError, Tensors, invalid
from dvc_tf.serving.tensor_protos import model_spec
from dvc_tf.serving.versions import Lease, Versions


class Service:
    """Methods take TF Serving's ModelSpec proto, and raise ServingError."""

    def __init__(self, name: str, versions: Versions, limits: Limits) -> None:
        self.name = name
        self.limits = limits
        self._versions = versions
        with versions.lease(None) as (_, servable):
            workers = execution.batches_at_once(servable.weights)
        self._queue = Queue(limits, workers, "dvc-tf-predict")
        self._batcher = Batcher()

    def close(self) -> None:
        self._queue.close()

    def _version(self, spec: Any) -> int | None:
        if not spec.name:
            raise invalid("Missing model name in request.")
        protocol.check_served(spec.name, self.name)
        if spec.version_label:
            raise invalid(f"Unrecognized servable version label: {spec.version_label[:100]}")
        return spec.version.value if spec.HasField("version") else None

    def status(self, spec: Any) -> get_model_status_pb2.GetModelStatusResponse:
        wanted = self._version(spec)
        response = get_model_status_pb2.GetModelStatusResponse()
        for version, (state, error) in self._versions.states().items():
            if wanted in (None, version):
                status = {"error_code": "UNKNOWN" if error else "OK", "error_message": error}
                response.model_version_status.add(version=version, state=state, status=status)
        if not response.model_version_status:
            raise ServingError("NOT_FOUND", f"Could not find version {wanted} of model {self.name}")
        return response

    def metadata(self, spec: Any) -> get_model_metadata_pb2.GetModelMetadataResponse:
        with self._versions.lease(self._version(spec)) as (version, servable):
            signatures = get_model_metadata_pb2.SignatureDefMap(signature_def=servable.signatures)
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=model_spec(self.name, version))
        response.metadata["signature_def"].Pack(signatures)
        return response

    @contextlib.contextmanager
    def model(self, spec: Any) -> Iterator[LoadedModel]:
        """One version for all of a video: its features are made for that version."""
        with self._versions.lease(self._version(spec)) as (_, servable):
            yield LoadedModel(servable, self.name)

    def admit(self, spec: Any) -> contextlib.AbstractContextManager[Ticket[Lease]]:
        return self._queue.admit(self._versions.lease(self._version(spec)))

    def submit(
        self, ticket: Ticket[Lease], signature: str, inputs: Tensors, output_filter: Sequence[str] = ()
    ) -> Future[Tensors]:
        sizes = {key: value.shape[0] if value.ndim else 0 for key, value in inputs.items()}
        if len(set(sizes.values())) != 1 or not 1 <= max(sizes.values()) <= MAX_BATCH:
            raise invalid(f"All inputs need the same first dimension, from 1 to {MAX_BATCH}; got {sizes}")
        ticket.held.servable.check(signature, inputs, output_filter)
        return self._batcher.submit(ticket, signature, inputs, output_filter)
