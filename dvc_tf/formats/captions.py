"""Several videos' events: what `caption` returns, and what every writer is given."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dvc_tf.formats import outputs
from dvc_tf.storage import PathLike
from dvc_tf.timeline import Timeline


@dataclass(frozen=True)
class Captions:
    """Videos by name.

    Attributes:
        notes: More entries under the JSON's `dvc_tf` key.
        header: More top-level keys of the JSON.
        several: Other videos were asked for too, so text names even a single one.
        place: The file that they are written to, from which a page links its video.
        failures: The reason for each input that could not be captioned.
    """

    videos: Mapping[str, Timeline]
    notes: Mapping[str, Any] = field(default_factory=dict)
    header: Mapping[str, Any] = field(default_factory=dict)
    several: bool = False
    place: str | None = None
    failures: Mapping[str, str] = field(default_factory=dict)

    @property
    def trained_on(self) -> tuple[str, ...]:
        """Those of the videos that the model was trained on, which `evaluate` refuses to score."""
        return tuple(self.notes.get("trained_on", ()))

    def render(self, format: str = "text", place: PathLike | None = None) -> str:
        """The captions in one of the formats of `caption`. Some hold only one video."""
        return outputs.render(self if place is None else replace(self, place=os.fspath(place)), format)

    def only(self) -> tuple[str, Timeline]:
        [(name, video)] = self.videos.items()
        return name, video
