"""How much an archive holds, for telling a fit from luck."""

import numpy as np

MOST_SECONDS = 10 * 3600
"""A larger archive counts as this large, or its threshold would rise above most true moments."""


class Variety:
    """Of some rows, which stand for `seconds` of video."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._sum: np.ndarray | float = 0.0
        self._squares = 0.0

    def add(self, sample: np.ndarray, seconds: float) -> None:
        self.seconds += seconds
        if len(sample):  # It counts for its seconds, however many rows it has.
            self._sum += sample.sum(0).astype(np.float64) * (seconds / len(sample))
            self._squares += float(np.vdot(sample, sample)) * seconds / len(sample)

    @property
    def luck(self) -> float:
        """The best of N scores lies sqrt(2 ln N) deviations above their mean, and like rows vary little."""
        if not self._squares:
            return 0.0
        spread = max(0.0, 1 - float(np.sum(self._sum**2)) / (self.seconds * self._squares))
        return float(np.sqrt(spread * 2 * np.log(np.clip(self.seconds, 1, MOST_SECONDS))))
