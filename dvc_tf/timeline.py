"""Plain values that cross package boundaries. Times are in seconds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np


class Evidence(NamedTuple):
    """A sentence from DaS's division step, and the share of the summarizer's attention that it got."""

    sentence: str
    weight: float


class Cue(NamedTuple):
    """How an event stood in subtitles of a `format`, srt or vtt.

    `text` has its styling, `settings` followed its times, and `above` are WebVTT's notes and cue name.
    """

    format: str
    text: str
    settings: str = ""
    above: str = ""


@dataclass(frozen=True)
class Event:
    """A span of a video: a true event, a proposal (no sentence) or a prediction.

    `labelled_by` is who wrote it, where a file says so. `checked` tells that a person has approved it.
    `unsure` tells that the model which wrote the sentence doubts it.
    """

    start: float
    end: float
    sentence: str = ""
    score: float = 1.0
    evidence: tuple[Evidence, ...] = ()
    labelled_by: Literal["model", "person"] | None = None
    checked: bool = False
    unsure: bool = False
    cue: Cue | None = field(default=None, compare=False)

    @property
    def in_doubt(self) -> bool:
        """Unsure, and no person has checked or rewritten it since."""
        return self.unsure and not self.checked and self.labelled_by != "person"


class Statement(NamedTuple):
    """A sentence of a video's summary, and the spans of the events or the speech that it rests on.

    It is `outdated` once a person has changed those events.
    """

    text: str
    spans: tuple[tuple[float, float], ...]
    outdated: bool = False


@dataclass(frozen=True)
class Timeline:
    """One video's events, whether a person labelled them or a model found them. They keep their order.

    Attributes:
        duration: None where a file states none.
        video_path: The video that a page shows; None for a feature file.
        truth: Labels that a page shows beside the events.
        speech: The spoken words, in each event's `sentence`; None where nobody listened.
        summary: None where none was asked for.
        preamble: The header of the WebVTT file that it came from, with its styles and regions.
        corrected: A person has changed it in the editor.
    """

    events: tuple[Event, ...] = ()
    duration: float | None = None
    video_path: str | None = None
    truth: tuple[Event, ...] = ()
    speech: tuple[Event, ...] | None = None
    summary: tuple[Statement, ...] | None = None
    preamble: str = field(default="", compare=False)
    corrected: bool = False


@dataclass(frozen=True)
class Clip:
    """What a model captions: feature rows [T, D] spread evenly over `duration`.

    With `segments` [E, 2] the model captions those spans; without, it finds its own.
    """

    features: np.ndarray
    duration: float
    segments: np.ndarray | None = None


class Timing(NamedTuple):
    """A training video without its features. `num_rows` counts the rows that the model sees."""

    duration: float
    num_rows: int
    segments: np.ndarray
