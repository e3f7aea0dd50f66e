"""A video's feature rows, which are read a few at a time and never held. T is rows, D channels, K texts."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features import arrays
from dvc_tf.formats.features.folder import META, ROWS
from dvc_tf.moments.variety import Variety
from dvc_tf.records.origin import Origin

AT_ONCE = 256
"""Few enough to stay in the processor's cache, where scoring them costs little beside reading them."""
SAMPLES = 12
"""Of each such block, for the variety."""


@dataclass
class Rows:
    """Those of `stem`.npy."""

    stem: str
    origin: Origin

    @functools.cached_property
    def meta(self) -> dict[str, Any]:
        meta = storage.read_json(self.stem + META)
        duration = meta.get("duration") if isinstance(meta, dict) else None
        if not isinstance(duration, int | float) or not 0 < duration < np.inf:
            raise DvcError(f"{self.stem + META}: it states no duration; delete it and extract again")
        return meta

    @property
    def digest(self) -> str | None:
        """Of the video that they were made from, if that can be told."""
        with contextlib.suppress(DvcError):
            return self.meta.get("source_digest")
        return None

    def _blocks(self, first: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Some rows at a time. Each block overwrites the one before."""
        width = self.origin.width
        with arrays.faults_of(self.stem + ROWS), storage.open_read(self.stem + ROWS) as stream:
            shape, by_column, dtype = arrays.read_header(stream)
            if shape[1:] != (width,) or shape[0] < 1 or by_column or dtype != "<f4":
                raise ValueError(f"these are not the float32 rows of {width} channels that extract wrote")
            stop, buffer = shape[0] if stop is None else stop, np.empty((AT_ONCE, width), dtype)
            if first:
                stream.seek(stream.tell() + first * width * dtype.itemsize)
            for at in range(first, stop, AT_ONCE):
                rows = buffer[: stop - at]
                if stream.readinto(rows) != rows.nbytes:  # type: ignore[attr-defined]
                    raise ValueError("the file is cut short")
                yield rows

    def cosines(
        self, queries: np.ndarray, first: int = 0, stop: int | None = None, variety: Variety | None = None
    ) -> np.ndarray:
        """[T, K], with `queries` [K, D] of unit length. Some of the rows are added to `variety`."""
        products, squares, samples = [], [], []
        with np.errstate(all="ignore"):
            for rows in self._blocks(first, stop):
                products.append(rows @ queries.T)
                squares.append(np.vecdot(rows, rows))
                samples.append(rows[:: 1 + len(rows) // SAMPLES].copy())
        lengths = np.sqrt(np.concatenate(squares))
        if not 0 < lengths.min() <= lengths.max() < np.inf:
            raise DvcError(f"{self.stem + ROWS}: it has rows that are blank or not finite")
        if variety is not None:
            variety.add(np.concatenate(samples), len(lengths) / self.origin.fps)
        return np.concatenate(products) / lengths[:, None]

    def mean(self, first: int, stop: int) -> np.ndarray:
        """[D], of the rows at unit length. The more alike they are, the longer it is."""
        sums = [np.vecdot(rows, rows) ** -0.5 @ rows for rows in self._blocks(first, stop)]
        return np.sum(sums, 0) / (stop - first)
