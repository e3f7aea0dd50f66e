"""The table of feature formats."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.formats.features import arrays, tables


class FeatureFormat(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[str], np.ndarray] | None  # One video's rows. None for what `arrays.Archive` opens.
    last_resort: bool = False  # Beside real arrays, a table is more likely a list of captions than a video.


FEATURE_FORMATS = {
    ".npy": FeatureFormat((".npy",), arrays.read_npy_file),
    ".npz": FeatureFormat((".npz",), None),
    "HDF5": FeatureFormat(arrays.HDF5, None),
    "CSV": FeatureFormat(tables.SUFFIXES, tables.read_table, last_resort=True),
}


def format_of(path: str) -> FeatureFormat | None:
    return next((entry for entry in FEATURE_FORMATS.values() if storage.suffix(path) in entry.suffixes), None)
