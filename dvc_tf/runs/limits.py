"""Upper limits on the settings that decide time and memory. They are not asked of a stored run."""

from collections.abc import Iterator
from typing import Any

from dvc_tf.errors import DvcError
from dvc_tf.runs.config import PARTS, Recipe

LIMITS = {
    "beams": 64,
    "samples": 256,
    "segments": 256,
    "block_ngrams": 32,
    "max_words": 500,
    "units": 4096,
    "heads": 256,
    "layers": 32,
    "bins": 512,
    "anchors": 1024,
    "max_rows": 10_000,
    "max_proposals": 10_000,
    "max_candidates": 2000,
    "count": 2000,
    "max_events": 2000,
    "keep": 2000,
    "stride": 10_000,
    "proposer_stride": 10_000,
    "events": 4096,
    "sentences": 32_768,
    "ngrams": 65_536,
    "batch_size": 4096,
    "bucket": 10_000,
    "sequences": 500,
    "folds": 20,
    "epochs": 100_000,
    "min_steps": 100_000_000,
}
"""By a setting's last name, wherever it stands."""
MAX_DRAFTS = 512
"""The most sentences that are written side by side for one event."""


def _numbers(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            yield f"{prefix}{name}", value
        elif isinstance(value, str) and value.isdecimal():
            yield f"{prefix}{name}", float(value)


def _excesses(recipe: Recipe) -> Iterator[str]:
    outside = {role for role in PARTS if (part := getattr(recipe, role)) and ":" in part.name}
    for key, value in _numbers(recipe.model_dump(exclude=outside)):
        limit = LIMITS.get(key.rpartition(".")[2])
        if limit is not None and value > limit:
            yield f"{key}: {value} is over the limit of {limit:,}"
    if (drafts := recipe.decoding.drafts) > MAX_DRAFTS:
        yield f"decoding: segments times beams or samples is {drafts}, over the limit of {MAX_DRAFTS}"


def check_limits(recipe: Recipe, source: str, stored: Recipe | None = None) -> None:
    """Refuse a setting over its limit, unless the `stored` recipe already has that value."""
    allowed = set(_excesses(stored)) if stored else set()
    for excess in _excesses(recipe):
        if excess not in allowed:
            raise DvcError(f"{source}: {excess}")
