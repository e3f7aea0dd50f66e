"""A scratch file of features that pooling or PCA has made much smaller."""

import tempfile
import threading
from collections.abc import Callable

import numpy as np

from dvc_tf import storage
from dvc_tf.records.reader import Split


class PreparedFeatures:
    """Prepares each video when it is first read, so that later epochs read and move far fewer bytes.

    Args:
        split: The videos.
        prepare: From a video's features to float32 [T', width].
        width: The prepared width.
    """

    def __init__(self, split: Split, prepare: Callable[[np.ndarray], np.ndarray], width: int) -> None:
        self.split, self.prepare, self.width = split, prepare, width
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (It vanishes with this object.)
        self._places = np.zeros((len(split), 2), np.int64)
        self._lock = threading.Lock()

    def __getitem__(self, position: int) -> np.ndarray:
        with self._lock:
            if not self._places[position, 1]:
                self._add(position)
            offset, size = self._places[position].tolist()
            self._file.seek(offset)
            return np.frombuffer(self._file.read(size), np.float32).reshape(-1, self.width)

    def _add(self, position: int) -> None:
        data = self.prepare(self.split[position].features).tobytes()
        offset = self._file.seek(0, 2)
        try:
            written = 0
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            raise storage.write_error(
                f"a scratch file in {tempfile.gettempdir()} (set TMPDIR)", error
            ) from error
        self._places[position] = offset, len(data)
