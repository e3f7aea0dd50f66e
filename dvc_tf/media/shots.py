"""Count a video's shots.

Only hard cuts count, and slow fades do not.
"""

from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter

CUT = 0.3


class ShotCounter:
    """Call it with every decoded frame. It applies the scene score of FFmpeg's `select` filter to thumbnails.

    The score is the mean change of a pixel since the frame before, over 100, unless the change between the
    two frames before was much the same, as it is in fast motion.
    """

    def __init__(self) -> None:
        self.shots = 1
        self._converter = VideoReformatter()
        self._previous: np.ndarray | None = None
        self._change = 0.0

    def __call__(self, frame: Any) -> None:
        small = self._converter.reformat(frame, 32, 18, "rgb24", interpolation="POINT", threads=1)
        pixels = small.to_ndarray().astype(np.int16)
        if self._previous is not None:
            change = int(np.abs(pixels - self._previous).sum()) / pixels.size
            if min(change, abs(change - self._change)) / 100 > CUT:
                self.shots += 1
            self._change = change
        self._previous = pixels
