"""Where a user's events begin and end, as `dvc-tf adapt` has learnt it. T is rows, and C cues."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dvc_tf.captioning.pretrained.partition import partition

WINDOWS = 1, 2, 4, 8
"""Seconds on either side of a row that a cue compares."""
SHORTEST_SHARE = 0.2
"""Of the usual length."""

Footage = Literal["edited", "running"]


class Piece(NamedTuple):
    """Rows [T, D] from `start` seconds on, `step` apart, with the no-training mode's `price` and `cuts`."""

    rows: np.ndarray
    start: float
    step: float
    price: float
    cuts: list[int]


Recut = Callable[[Footage, Piece], list[int]]
"""Gives the edges of a piece's events, from 0 to T."""


def as_it_is(footage: Footage, piece: Piece) -> list[int]:
    return piece.cuts


def cues(piece: Piece) -> np.ndarray:
    """[T, C]: how unlike the rows before each row are to those from it on, as is and for this piece."""
    count = len(piece.rows)
    sums, places = np.cumsum(np.pad(piece.rows, [(1, 0), (0, 0)]), 0), np.arange(count)
    contrasts = []
    for seconds in WINDOWS:
        size = max(1, round(seconds / piece.step))
        low, high = np.maximum(places - size, 0), np.minimum(places + size, count)
        before = (sums[places] - sums[low]) / np.maximum(places - low, 1)[:, None]
        after = (sums[high] - sums[places]) / (high - places)[:, None]
        contrasts.append(np.linalg.norm(after - before, axis=1))
    plain = np.stack(contrasts, 1)
    plain[0] = 0
    return np.hstack([plain, (plain - plain.mean(0)) / (plain.std(0) + 0.05)]).astype(np.float32)


def windows(piece: Piece, reach: int) -> np.ndarray:
    """[T, reach, C]: the cues of each row and its neighbours."""
    padded = np.pad(cues(piece), [(reach // 2, reach // 2), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, reach, axis=0).transpose(0, 2, 1)


def boundary_odds(proposer: Sequence[np.ndarray], piece: Piece) -> np.ndarray:
    """[T]: the log-odds that an event begins or ends before each row, by `adapting.proposer`'s weights."""
    kernel, bias, out_kernel, out_bias = proposer
    hidden = np.maximum(np.tensordot(windows(piece, len(kernel)), kernel, 2) + bias, 0)
    return (hidden @ out_kernel + out_bias)[:, 0]


@dataclass(frozen=True)
class Pace:
    """The constants of the cuts.

    Attributes:
        seconds: The usual length of an event.
        price: Of a cut, as a multiple of the no-training mode's.
        evenness: How much dearer an event is for being e times longer or shorter than usual.
        trust: What the proposer's log-odds count, as a multiple of the no-training mode's price.
        skip_idle: The user labels nothing where nothing moves.
    """

    seconds: float
    price: float = 1.0
    evenness: float = 0.0
    trust: float = 0.0
    skip_idle: bool = False

    def cuts(self, piece: Piece, odds: np.ndarray | None) -> list[int]:
        usual = self.seconds / piece.step

        def price(lengths: np.ndarray) -> np.ndarray:
            return piece.price * (self.price + self.evenness * np.log(lengths / usual) ** 2)

        rebates = None if odds is None else piece.price * self.trust * odds
        return partition(piece.rows, price, max(1, round(SHORTEST_SHARE * usual)), rebates)
