"""How a network sees a frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from dvc_tf.hub.graph import BYTE, FLOAT, Graph, Value


@dataclass(frozen=True)
class View:
    """The shorter side is scaled to `shorter` and the middle `side` x `side` is cut out.

    Without `shorter`, the whole image is squeezed into that square.
    """

    side: int
    shorter: int | None
    resample: Image.Resampling
    mean: tuple[float, ...]
    std: tuple[float, ...]
    round_offset: bool = False  # timm rounds an odd margin to even, and transformers rounds it down.

    @classmethod
    def of(cls, preprocessor: Mapping[str, Any], side: int, shorter: int | None = None) -> "View":
        """With the filter and the normalisation that a preprocessor_config.json gives."""
        mean, std = tuple(preprocessor["image_mean"]), tuple(preprocessor["image_std"])
        return cls(side, shorter, Image.Resampling(preprocessor.get("resample", 1)), mean, std)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """uint8 [side, side, 3]."""
        image = Image.fromarray(frame)
        if self.shorter is None:
            return np.asarray(image.resize((self.side, self.side), self.resample))
        width, height = (self.shorter * length // min(image.size) for length in image.size)
        margins = (width - self.side) / 2, (height - self.side) / 2
        left, top = (round(margin) if self.round_offset else int(margin) for margin in margins)
        image = image.resize((width, height), self.resample)
        return np.asarray(image.crop((left, top, left + self.side, top + self.side)))

    def images(self, graph: Graph) -> Value:
        """The graph's input `images`, normalised: [N, side, side, 3]."""
        x = graph.op("Cast", graph.input("images", BYTE, ["N", self.side, self.side, 3]), to=FLOAT)
        # A whole line of pixels at a time, since broadcasting over three numbers is slow.
        mean, std = (
            np.tile(np.float32(255) * np.array(v, np.float32), (self.side, 1)) for v in (self.mean, self.std)
        )
        return graph.op("Div", graph.op("Sub", x, mean), std)
