"""Range checks for the options of proposers and selectors."""

import math

from dvc_tf.errors import DvcError


def check_range(part: object, low: float, high: float = math.inf, /, **options: float) -> None:
    """Refuse any of a part's options that lies outside [low, high]."""
    for name, value in options.items():
        if not low <= value <= high:
            wanted = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise DvcError(f"{type(part).__name__}: {name} must be {wanted}, not {value}")
