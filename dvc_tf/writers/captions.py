"""What every writer is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dvc_tf.timeline import Event, Statement


@dataclass(frozen=True)
class CaptionedVideo:
    """`video_path` is None for a feature file, and `duration` where a converted file states none.

    `speech` has the spoken words in each event's `sentence`. It is None where nobody listened.
    `summary` is None where none was asked for. `preamble` is the header of the WebVTT file that it came from.
    `corrected` tells that a person has changed it in the editor.
    """

    events: tuple[Event, ...]
    duration: float | None
    video_path: str | None = None
    truth: tuple[Event, ...] = ()
    speech: tuple[Event, ...] | None = None
    summary: tuple[Statement, ...] | None = None
    preamble: str = ""
    corrected: bool = False


@dataclass(frozen=True)
class Captions:
    """Videos by name.

    Attributes:
        notes: More entries under the JSON's `dvc_tf` key.
        header: More top-level keys of the JSON.
        several: Other videos were asked for too, so text names even a single one.
        place: The file that they are written to, from which a page links its video.
    """

    videos: Mapping[str, CaptionedVideo]
    notes: Mapping[str, Any] = field(default_factory=dict)
    header: Mapping[str, Any] = field(default_factory=dict)
    several: bool = False
    place: str | None = None

    def only(self) -> tuple[str, CaptionedVideo]:
        [(name, video)] = self.videos.items()
        return name, video
