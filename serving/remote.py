"""What the REST and gRPC clients share: retries, and staying with one version for a whole call."""

import abc
import functools
import random
import time
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from dvc_tf.errors import DvcError
from dvc_tf.serving import captioning
from dvc_tf.serving.protocol import ServingError, Tensors
from dvc_tf.timeline import Clip, Event

T = TypeVar("T")
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 8.0


class RemoteModel(abc.ABC):
    """A model behind a server. One instance may serve many threads.

    Args:
        address: the server, as error messages name it.
        name: the model's name on the server.
        timeout: seconds to wait for one reply.
        retries: further tries after a failed connection or a busy server, with pauses that double.
    """

    def __init__(self, address: str, name: str, timeout: float, retries: int) -> None:
        if not timeout > 0 or retries < 0:
            raise DvcError(f"timeout must be positive and retries not negative, not {timeout} and {retries}")
        self.address = address
        self.name = name
        self.timeout = timeout
        self.retries = retries
        self._last_used: dict[int, captioning.Model] = {}

    @abc.abstractmethod
    def _available_versions(self) -> list[int]: ...

    @abc.abstractmethod
    def _predict(self, signature: str, inputs: Tensors, version: int | None) -> Tensors: ...

    @abc.abstractmethod
    def close(self) -> None:
        """Drop the connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _retrying(self, call: Callable[[], T]) -> T:
        """Not the libraries' own retries: gRPC's end at five tries, and urllib3's repeat time-outs."""
        failures = 0
        while True:
            try:
                return call()
            except ServingError as error:
                if error.code != "UNAVAILABLE" or failures == self.retries:
                    raise ServingError(error.code, f"{self.address}: {error}") from error
            time.sleep(min(FIRST_PAUSE * 2**failures, LONGEST_PAUSE) * random.uniform(0.5, 1))
            failures += 1

    def newest_version(self) -> int:
        if versions := self._available_versions():
            return max(versions)
        raise ServingError("UNAVAILABLE", f"no version of the model {self.name!r} is ready")

    def _with_one_version(self, call: Callable[[captioning.Model], T]) -> T:
        """Run `call` on the newest version; again if a newer one replaces it meanwhile.

        Features travel as bare bytes, which a version of another width could misread without an error.
        """
        swaps = 0
        while True:
            version = self._retrying(self.newest_version)
            try:
                if (model := self._last_used.get(version)) is None:
                    model = captioning.Model(functools.partial(self.predict, version=version), self.address)
                    self._last_used = {version: model}
                return call(model)
            except ServingError as error:
                if error.code != "NOT_FOUND" or swaps > self.retries:
                    raise
            swaps += 1

    @property
    def description(self) -> dict[str, Any]:
        """What the newest version takes: feature width and origin, and its limits."""
        return self._with_one_version(lambda model: model.description)

    def predict(self, signature: str, inputs: Tensors, version: int | None = None) -> Tensors:
        """Run any signature on arrays of its types."""
        return self._retrying(lambda: self._predict(signature, inputs, version))

    def caption(self, clips: Sequence[Clip]) -> list[list[Event]]:
        """The events of each clip, all from one version of the model."""
        return self._with_one_version(lambda model: model.caption(clips))
