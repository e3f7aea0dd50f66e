"""Count the shots among sampled frames."""

from collections.abc import Iterable, Iterator

import numpy as np

CUT = 0.35  # The share of the pixels whose colour must change.
LEVELS = 4


class ShotCounter:
    """Counts a cut where the colour histogram jumps. A run of jumps, as in a fade, counts once."""

    def __init__(self) -> None:
        self.shots = 1

    def watch(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Pass RGB frames through, counting."""
        previous, before = None, 0.0
        for frame in frames:
            histogram = _histogram(frame)
            if previous is not None:
                change = np.abs(histogram - previous).sum() / 2
                self.shots += bool(change > CUT >= before)
                before = change
            previous = histogram
            yield frame


def _histogram(frame: np.ndarray) -> np.ndarray:
    """Each pixel is shared among neighbouring bins, so that a slight change of light moves little."""
    step = max(1, max(frame.shape) // 48)
    levels = frame[::step, ::step].reshape(-1, 3).T * np.float32((LEVELS - 1) / 255)
    red, green, blue = np.maximum(0, 1 - np.abs(levels[..., None] - np.arange(LEVELS, dtype=np.float32)))
    return (red[:, :, None] * green[:, None]).reshape(len(red), -1).T @ blue / len(red)
