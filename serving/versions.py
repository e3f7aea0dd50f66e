"""Keep the newest version that loads in memory, and swap it without failing a request."""

import contextlib
import ctypes
import gc
import logging
import os
import threading
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import layout
from dvc_tf.serving.protocol import ServingError
from dvc_tf.serving.servable import Servable

logger = logging.getLogger("dvc_tf.serving")
REMEMBERED_VERSIONS = 32


class Lease(NamedTuple):
    version: int
    servable: Servable


def _stamp(folder: str) -> object:
    """A value that changes as files arrive, so that a version caught half-copied gets another try."""
    names = storage.list_files(folder)
    if storage.is_remote(folder):
        return names
    try:
        files = [os.stat(os.path.join(folder, name)) for name in names]
    except OSError:
        return names
    return names, [(file.st_size, file.st_ctime_ns) for file in files]


def _return_memory() -> None:
    """A graph is full of reference cycles, and glibc keeps freed pages until asked to give them back."""
    gc.collect()
    with contextlib.suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


class Versions:
    """The versions of one model. One thread calls `poll`; any may call `lease` and `states`."""

    def __init__(self, model_base: storage.PathLike) -> None:
        self._base = model_base
        self._lock = threading.RLock()
        self._current: int | None = None
        self._loaded: dict[int, Servable] = {}  # The current version, and replaced ones that have requests.
        self._leases: Counter[int] = Counter()
        self._states: dict[int, tuple[str, str]] = {}
        self._broken: dict[int, object] = {}
        self._trouble = ""
        errors = self._load_newest()
        if self._current is None:
            raise DvcError(errors[0] if errors else f"{model_base}: its versions were removed")
        self._report(errors)

    def states(self) -> dict[int, tuple[str, str]]:
        """Each version's state, in TF Serving's words, and its error if it has one. Newest first."""
        with self._lock:
            return dict(sorted(self._states.items(), reverse=True))

    @contextlib.contextmanager
    def lease(self, version: int | None) -> Iterator[Lease]:
        """The version being served, which stays loaded until the block ends."""
        with self._lock:
            if (current := self._current) is None:
                raise ServingError("UNAVAILABLE", "The server is shutting down")
            if version not in (None, current):
                raise ServingError("NOT_FOUND", f"Servable not found for request: version {version}")
            self._leases[current] += 1
        try:
            yield Lease(current, self._loaded[current])
        finally:
            with self._lock:
                self._leases -= Counter([current])

    def poll(self) -> None:
        """Follow the folder. Whatever happens to it, the loaded version stays until another has loaded."""
        try:
            self._report(self._load_newest())
            self._trouble = ""
        except Exception as error:  # Object stores raise their own kinds.
            if str(error) != self._trouble:
                self._trouble = str(error)
                self._report([self._trouble])
        if self._free_retired():
            _return_memory()

    def close(self) -> None:
        self._switch_to(None)
        self._free_retired()

    def _report(self, errors: list[str]) -> None:
        for error in errors:
            logger.warning("%s (still serving version %s)", error, self._current)

    def _set_state(self, version: int, state: str, error: str = "") -> None:
        with self._lock:
            self._states.pop(version, None)
            self._states[version] = state, error
            ended = [number for number, (state, _) in self._states.items() if state == "END"]
            for number in ended[:-REMEMBERED_VERSIONS]:
                del self._states[number]

    def _switch_to(self, version: int | None) -> None:
        with self._lock:
            if self._current is not None:
                self._set_state(self._current, "UNLOADING")
            self._current = version
            if version is not None:
                self._set_state(version, "AVAILABLE")

    def _load_newest(self) -> list[str]:
        """Returns the errors of the versions that were tried and did not load."""
        errors = []
        folders = layout.version_folders(self._base)
        self._broken = {version: stamp for version, stamp in self._broken.items() if version in folders}
        for version, folder in folders.items():
            if version in self._loaded:
                break  # After a rollback to a version that still has requests, it loads again once they end.
            stamp = _stamp(folder)
            if self._broken.get(version) == stamp:
                continue
            self._set_state(version, "LOADING")
            try:
                self._loaded[version] = Servable(folder, warm_up=True)
            except DvcError as error:
                self._broken[version] = stamp
                errors.append(str(error))
                self._set_state(version, "END", str(error))
                continue
            self._switch_to(version)
            logger.info("Loaded version %d from %s", version, folder)
            break
        return errors

    def _free_retired(self) -> bool:
        """Close the replaced versions that have no request left, and say whether there were any."""
        with self._lock:
            idle = self._loaded.keys() - {self._current, *self._leases}
        for version in idle:
            self._loaded.pop(version).close()
            self._set_state(version, "END")
        return bool(idle)
