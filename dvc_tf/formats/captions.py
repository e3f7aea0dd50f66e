"""What every writer is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dvc_tf.timeline import Timeline


@dataclass(frozen=True)
class Captions:
    """Videos by name.

    Attributes:
        notes: More entries under the JSON's `dvc_tf` key.
        header: More top-level keys of the JSON.
        several: Other videos were asked for too, so text names even a single one.
        place: The file that they are written to, from which a page links its video.
    """

    videos: Mapping[str, Timeline]
    notes: Mapping[str, Any] = field(default_factory=dict)
    header: Mapping[str, Any] = field(default_factory=dict)
    several: bool = False
    place: str | None = None

    def only(self) -> tuple[str, Timeline]:
        [(name, video)] = self.videos.items()
        return name, video
