"""Comparing origins: the records of how `extract` made some features."""

from collections.abc import Mapping
from typing import Any

ORIGIN = "origin.json"


def _essence(origin: Mapping[str, Any]) -> tuple[Any, ...]:
    return origin.get("format_version"), origin.get("fps"), origin.get("fingerprint", origin.get("encoder"))


def same_features(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two origins give the same rows.

    A model counts by its content, wherever it lies. An origin that states no precision fits either.
    """
    precisions = {first.get("precision"), second.get("precision")} - {None}
    return _essence(first) == _essence(second) and len(precisions) < 2


def describe(origin: Mapping[str, Any]) -> str:
    """All that `same_features` compares, for a message."""
    weights = f" (weights {str(origin['fingerprint'])[:8]})" if "fingerprint" in origin else ""
    precision = f" in {origin['precision']}" if "precision" in origin else ""
    rate = str(origin.get("fps")).removesuffix(".0")
    return f"{origin.get('encoder')}{weights}{precision} at {rate} fps"
