"""Brings events inside their video, for training. References for scoring are never repaired."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from dvc_tf.timeline import Event

E = TypeVar("E", bound=Event)

MIN_SECONDS = 0.1
LATE_SECONDS = 1.0

REPAIRS = {
    "reversed": "reversed (start and end swapped)",
    "empty": f"empty (widened to {MIN_SECONDS} s)",
    "overlong": "overlong (cut at the video's end)",
    "negative": "starting before 0 (cut there)",
    "outside": "wholly outside the video (left out)",
    "wordless": "with no word in the caption (kept)",
    "empty_proposals": "proposals with no length inside the video (left out)",
}


def repair_events(events: Iterable[E], duration: float) -> tuple[list[E], Counter[str]]:
    """Events with 0 <= start < end <= duration, in their order, and the count of each of `REPAIRS`."""
    kept: list[E] = []
    counts: Counter[str] = Counter()
    for event in events:
        start, end = sorted((event.start, event.end))
        if start > duration + LATE_SECONDS or end < -LATE_SECONDS:
            counts["outside"] += 1
            continue
        counts["reversed"] += event.start > event.end
        counts["overlong"] += end > duration
        counts["negative"] += start < 0
        start, end = min(max(start, 0.0), duration), min(max(end, 0.0), duration)
        if end - start <= 1e-6 * max(end, 1.0):  # Also what float32 would make empty.
            counts["empty"] += 1
            width = max(MIN_SECONDS, 1e-6 * duration)
            start = max(min(start - width / 2, duration - width), 0.0)
            end = min(start + width, duration)
        kept.append(
            event if (start, end) == (event.start, event.end) else replace(event, start=start, end=end)
        )
    return kept, +counts
