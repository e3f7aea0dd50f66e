"""The colour of someone's top. The describer names it, and the pixels rule out a neighbour's."""

from collections.abc import Mapping

import cv2
import numpy as np

from dvc_tf.captioning.pretrained import tracks
from dvc_tf.timeline import Evidence

HUES = {"red": 355, "orange": 20, "brown": 25, "beige": 35, "yellow": 55, "green": 120, "blue": 215}
HUES |= {"purple": 275, "pink": 335}
"""Degrees on the colour wheel."""
COLOURS = ("black", "white", "grey", *HUES)
WORN = 0.2
"""The least share of the chest that must be able to pass for a colour."""
PER_HUE = 2.0
"""The describer says white or black when it cannot tell, so a hue that it names counts for more."""
NONE_OF_THEM, SURE, CLEARLY = 0.15, 0.5, 0.7
COLOURLESS = 10
"""Channels that differ by less belong to a night camera, in whose infrared a black top may shine."""
DARK, LIGHT = 60, 190
"""Grey levels of a top whose colour is unsure."""
BLACK = 45
"""Above this grey level, black cannot be told from maroon or navy."""


def possible(frame: np.ndarray, box: np.ndarray) -> set[str]:
    """The colours that the chest in `box` may have. The limits are wide, since light tints and dims."""
    pixels = cv2.cvtColor(tracks.chest(frame, box).astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    hue, saturation, brightness = pixels.reshape(-1, 3).T
    value = brightness / max(float(np.quantile(frame[::8, ::8].max(-1), 0.95)) / 255, 0.2)
    fits = {
        "black": value < 0.35,
        "white": (value > 0.5) & (saturation < 0.35),
        "grey": (value > 0.2) & (value < 0.85) & (saturation < 0.3),
    }
    for name, middle in HUES.items():
        near = np.abs((hue - middle + 180) % 360 - 180) < (70 if name == "green" else 40)
        fits[name] = near & (saturation > 0.07) & (value > 0.12)
    return {name for name, fit in fits.items() if fit.mean() >= WORN}


def colour(said: Mapping[str, float], frame: np.ndarray, box: np.ndarray) -> Evidence | None:
    """From the chance that the describer gives each of `COLOURS`."""
    if np.quantile(np.ptp(frame[::4, ::4], axis=-1), 0.995) < COLOURLESS:
        return None
    left = {name: said[name] * (PER_HUE if name in HUES else 1) for name in sorted(possible(frame, box))}
    total = sum(left.values()) + NONE_OF_THEM
    low, high = np.quantile(tracks.chest(frame, box).mean(-1), [0.3, 0.7])
    for name, chance in left.items():
        if chance >= SURE * total:
            return Evidence("dark" if name == "black" and low > BLACK else name, chance / total)
    if high < DARK:
        return Evidence("dark", SURE)
    return Evidence("light", SURE) if low > LIGHT else None


def may_be(known: Evidence, seen: Evidence | None, frame: np.ndarray, box: np.ndarray) -> bool:
    """Whether the top in `box`, whose colour was `seen`, may be one that is `known`."""
    name = _plain(known)
    if seen and _plain(seen) != name and seen.weight >= CLEARLY:
        return False
    return name in possible(frame, box)


def _plain(top: Evidence) -> str:
    return {"dark": "black", "light": "white"}.get(top.sentence, top.sentence)
