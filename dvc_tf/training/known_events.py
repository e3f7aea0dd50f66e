"""Labelled events as mean rows with their sentences, for the memory and the floors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dvc_tf.progress import bar
from dvc_tf.training.batches import Source

MAX_EVENTS, MAX_SENTENCES, MAX_REFERENCES = 20_000, 100_000, 20


class KnownEvent(NamedTuple):
    video: str
    seconds: float
    mean: np.ndarray
    sentences: tuple[str, ...]
    tokens: tuple[np.ndarray, ...]


def mean_row(rows: np.ndarray, duration: float, start: float, end: float) -> np.ndarray:
    """As `temporal.mean_rows`."""
    first, last = (min(int(len(rows) * time / duration), len(rows) - 1) for time in (start, end))
    return rows[first : last + 1].mean(0)


def known_events(
    sources: Sequence[Source],
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ids: np.ndarray | None = None,
    most: int = MAX_EVENTS,
) -> list[KnownEvent]:
    """The videos' events or, past the limits, those of a fixed random choice of videos.

    Args:
        sources: The videos.
        prepare: What to do to a video's rows first.
        ids: The model's id for each of the records' words, if they differ.
        most: The most events.
    """
    events: list[KnownEvent] = []
    sentences = 0
    videos = [(source.split, position) for source in sources for position in source.positions]
    for number in bar("reading the events", iterable=np.random.default_rng(0).permutation(len(videos))):
        split, position = videos[number]
        record = split[position]
        rows = prepare(record.features)
        for event, (start, end) in enumerate(record.segments.tolist()):
            texts = record.references(event)[:MAX_REFERENCES]
            tokens = tuple(x if ids is None else ids[x] for x in record.reference_tokens(event)[: len(texts)])
            mean = mean_row(rows, record.duration, start, end)
            events.append(KnownEvent(record.video_id, end - start, mean, texts, tokens))
            sentences += len(texts)
            if len(events) >= most or sentences >= MAX_SENTENCES:
                return events
    return events
