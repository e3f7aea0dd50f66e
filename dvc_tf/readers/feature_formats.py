"""The table of feature formats."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dvc_tf.readers import arrays, feature_tables, files


class FeatureFormat(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[str], np.ndarray] | None  # One video's rows. None for what `arrays.Archive` opens.
    last_resort: bool = False  # Beside real arrays, a table is more likely a list of captions than a video.


FEATURE_FORMATS = {
    ".npy": FeatureFormat((".npy",), arrays.read_npy_file),
    ".npz": FeatureFormat((".npz",), None),
    "HDF5": FeatureFormat(arrays.HDF5, None),
    "CSV": FeatureFormat(feature_tables.SUFFIXES, feature_tables.read_table, last_resort=True),
}


def format_of(path: str) -> FeatureFormat | None:
    return next((entry for entry in FEATURE_FORMATS.values() if files.suffix(path) in entry.suffixes), None)
