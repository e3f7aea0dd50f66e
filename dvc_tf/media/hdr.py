"""HDR pictures as an ordinary screen shows them, which is what every encoder was trained on.

The curves are those of ITU-R BT.2100. FFmpeg's scaler can map tones too, but takes seconds to start.

Dolby Vision's and HDR10+'s own metadata is not used.
"""

import functools

import numpy as np
from PIL import Image, ImageFilter

PQ, HLG = 16, 18  # The numbers of ITU-T H.273, as are the keys below
WHITE_NITS, HLG_PEAK_NITS = 203, 1000
KNEE = 0.5
"""Light up to this share of white is kept as it is. All that is brighter is squeezed into the rest."""
_STEPS = 65
_BT2020 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))
_P3 = ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0983))
_TO_BT709 = {1: np.eye(3), 9: np.array(_BT2020), 12: np.array(_P3)}


def tone_mapped(pixels: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """RGB uint8 [H, W, 3] in BT.709. Pixels that are not HDR come back as they are."""
    if transfer not in (PQ, HLG):
        return pixels
    return np.array(Image.fromarray(pixels).filter(_table(transfer, primaries)))


@functools.cache
def _table(transfer: int, primaries: int) -> ImageFilter.Color3DLUT:
    signal = np.indices((_STEPS,) * 3)[::-1].reshape(3, -1).T / (_STEPS - 1)  # Red changes fastest.
    nits = _pq_nits(signal) if transfer == PQ else _hlg_nits(signal)
    light = np.maximum(nits @ _TO_BT709.get(primaries, _TO_BT709[9]).T / WHITE_NITS, 0)
    # All three channels shrink with the brightest, which keeps the hue.
    brightest = np.maximum(light.max(1, keepdims=True), KNEE)
    squeezed = 1 - (1 - KNEE) ** 2 / (brightest + 1 - 2 * KNEE)
    return ImageFilter.Color3DLUT(_STEPS, (light * squeezed / brightest) ** (1 / 2.4))


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    root = signal ** (32 / 2523)
    return 10_000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    scene = np.where(
        signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    )
    luminance = scene @ [0.2627, 0.6780, 0.0593]
    return HLG_PEAK_NITS * scene * luminance[:, None] ** 0.2
