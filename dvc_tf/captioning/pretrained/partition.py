"""Divide a sequence of rows where they change."""

from collections.abc import Callable

import numpy as np


def partition(
    rows: np.ndarray,
    price: Callable[[np.ndarray], np.ndarray | float],
    shortest: int,
    rebates: np.ndarray | None = None,
) -> list[int]:
    """The edges of the parts with the least scatter inside them, each at the `price` of its length.

    This is kernel temporal segmentation (Potapov et al., 2014). A cut before row i earns `rebates[i]`.
    """
    count = len(rows)
    if count < 2 * shortest:
        return [0, count]
    sums = np.cumsum(np.pad(rows, [(1, 0), (0, 0)]), 0)
    products = sums @ sums.T
    squares = products.diagonal()
    best, previous = np.full(count + 1, -np.inf), np.zeros(count + 1, int)
    best[0] = 0
    for stop in range(shortest, count + 1):
        starts = np.arange(stop - shortest + 1)
        explained = (squares[stop] + squares[starts] - 2 * products[stop, starts]) / (stop - starts)
        totals = best[starts] + explained - price(stop - starts)
        best[stop], previous[stop] = totals.max(), totals.argmax()
        if rebates is not None and stop < count:
            best[stop] += rebates[stop]
    edges = [count]
    while edges[-1]:
        edges.append(int(previous[edges[-1]]))
    return edges[::-1]


def spread(weights: np.ndarray, count: int) -> list[int]:
    """Up to `count` distinct places, in the middles of parts of equal weight."""
    places = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count * weights.sum())
    return sorted(set(places.tolist()))
