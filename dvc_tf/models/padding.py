"""Arrays of unequal sizes as one batch."""

from collections.abc import Sequence

import numpy as np


def pad_stack(arrays: Sequence[np.ndarray], fill: object = 0, least: Sequence[int] = ()) -> np.ndarray:
    """Stack arrays of one rank, each padded at its ends to the largest, and to at least one entry.

    `least` gives the smallest sizes of their first axes.
    """
    if not least and all(array.shape == arrays[0].shape and array.size for array in arrays):
        return np.array(arrays)
    shape = np.max([array.shape for array in arrays], 0, initial=1)
    shape[: len(least)] = np.maximum(shape[: len(least)], least)
    stacked = np.full((len(arrays), *shape), fill, arrays[0].dtype)
    for row, array in enumerate(arrays):
        stacked[row][tuple(slice(size) for size in array.shape)] = array
    return stacked
