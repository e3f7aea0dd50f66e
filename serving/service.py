"""What the embedded server's REST and gRPC sides share: one model, and one bounded queue before it."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2

from dvc_tf.serving import captioning, protocol
from dvc_tf.serving.admission import Queue, Ticket, timed_out
from dvc_tf.serving.limits import MAX_BATCH, Limits
from dvc_tf.serving.local import LoadedModel
from dvc_tf.serving.protocol import ServingError, Tensors, invalid
from dvc_tf.serving.versions import Lease, Versions


class Service:
    """Methods take TF Serving's ModelSpec proto, and raise ServingError."""

    def __init__(self, name: str, versions: Versions, limits: Limits) -> None:
        self.name = name
        self.limits = limits
        self._versions = versions
        self._queue = Queue(limits, min(os.cpu_count() or 1, 8), "dvc-tf-predict")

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
        response = get_model_metadata_pb2.GetModelMetadataResponse(
            model_spec={"name": self.name, "version": {"value": version}}
        )
        response.metadata["signature_def"].Pack(signatures)
        return response

    @contextlib.contextmanager
    def model(self, spec: Any) -> Iterator[LoadedModel]:
        """One version for all of a video: its features are made for that version."""
        with self._versions.lease(self._version(spec)) as (_, servable):
            yield LoadedModel(servable, self.name)

    def admit(self, spec: Any) -> contextlib.AbstractContextManager[Ticket[Lease]]:
        return self._queue.admit(self._versions.lease(self._version(spec)))

    def run(
        self, ticket: Ticket[Lease], signature: str, inputs: Tensors, output_filter: Sequence[str] = ()
    ) -> Tensors:
        sizes = {key: value.shape[0] if value.ndim else 0 for key, value in inputs.items()}
        if len(set(sizes.values())) != 1 or not 1 <= max(sizes.values()) <= MAX_BATCH:
            raise invalid(f"All inputs need the same first dimension, from 1 to {MAX_BATCH}; got {sizes}")

        def run(part: Tensors) -> Tensors:
            if ticket.seconds_left <= 0:
                raise timed_out()
            return ticket.held.servable.run(signature, part, output_filter, ticket.seconds_left)

        videos = inputs.get(protocol.FEATURES_BYTES)
        if videos is None or videos.ndim != 1 or videos.dtype != object:
            return run(inputs)
        # The graph pads each video to the longest, so short ones must not travel with a long one.
        batches = list(captioning.like_sized(dict(enumerate(map(len, videos)))))
        parts = [run({key: value[batch] for key, value in inputs.items()}) for batch in batches]
        order = np.argsort(np.concatenate(batches))
        return {key: np.concatenate([part[key] for part in parts])[order] for key in parts[0]}
