"""What the embedded server's REST and gRPC sides share: one model, and one bounded queue before it."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2

from dvc_tf.serving.limits import MAX_BATCH, Limits
from dvc_tf.serving.protocol import ServingError, Tensors, invalid
from dvc_tf.serving.servable import Servable
from dvc_tf.serving.versions import Versions

T = TypeVar("T")


def timed_out() -> ServingError:
    return ServingError("DEADLINE_EXCEEDED", "The request took longer than the server's time limit")


@dataclass
class Ticket:
    """A request's place in the queue, and its hold on a version."""

    version: int
    servable: Servable
    deadline: float
    future: Future | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, signature: str, inputs: Tensors, output_filter: Sequence[str] = ()) -> Tensors:
        sizes = {key: value.shape[0] if value.ndim else 0 for key, value in inputs.items()}
        if len(set(sizes.values())) != 1 or not 1 <= max(sizes.values()) <= MAX_BATCH:
            raise invalid(f"All inputs need the same first dimension, from 1 to {MAX_BATCH}; got {sizes}")
        if self.seconds_left <= 0:
            raise timed_out()
        return self.servable.run(signature, inputs, output_filter, self.seconds_left)


class Service:
    """Methods take TF Serving's ModelSpec proto, and raise ServingError."""

    def __init__(self, name: str, versions: Versions, limits: Limits) -> None:
        self.name = name
        self.limits = limits
        self._versions = versions
        self._places = threading.BoundedSemaphore(limits.max_queue)
        self._workers = ThreadPoolExecutor(min(os.cpu_count() or 1, 8), "dvc-tf-predict")

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def _version(self, spec: Any) -> int | None:
        if not spec.name:
            raise invalid("Missing model name in request.")
        if spec.name != self.name:
            message = f"Could not find any versions of model {spec.name[:100]}; this server has {self.name}"
            raise ServingError("NOT_FOUND", message)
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
    def admit(self, spec: Any) -> Iterator[Ticket]:
        """Take a place in the queue. On leaving, work that has not begun is dropped."""
        with contextlib.ExitStack() as held:
            version, servable = held.enter_context(self._versions.lease(self._version(spec)))
            if not self._places.acquire(blocking=False):
                raise ServingError("UNAVAILABLE", "The server's queue is full; try again later")
            held.callback(self._places.release)
            ticket = Ticket(version, servable, time.monotonic() + self.limits.timeout)
            try:
                yield ticket
            finally:
                if ticket.future is not None and not ticket.future.cancel():
                    release = held.pop_all().close  # Running work keeps its place and its version.
                    ticket.future.add_done_callback(lambda _: release())
                ticket.future = None

    def submit(self, ticket: Ticket, work: Callable[[], T]) -> Future[T]:
        future = ticket.future = self._workers.submit(work)
        return future
