"""A local copy of what was fetched from an object store, so that later epochs fetch nothing."""

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable


class Scratch:
    """Byte strings in one file that vanishes with this object. It leaves half of the disk's free space."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._reserve = shutil.disk_usage(tempfile.gettempdir()).free // 2
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, fetch: Callable[[], bytes]) -> bytes:
        if key not in self._places:
            data = fetch()
            self._put(key, data)
            return data
        offset, length = self._places[key]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)

    def _put(self, key: Hashable, data: bytes) -> None:
        """What does not fit is left out, and will be fetched again."""
        with self._lock, contextlib.suppress(OSError):
            if shutil.disk_usage(tempfile.gettempdir()).free - len(data) >= self._reserve:
                offset = self._file.seek(0, 2)
                if self._file.write(data) == len(data):
                    self._places[key] = offset, len(data)
