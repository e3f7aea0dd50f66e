"""How `extract` made some features. Folders, records, runs and exports store it as a JSON object."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from dvc_tf.errors import DvcError

ORIGIN = "origin.json"
FORMAT_VERSION = 1
MAX_FPS = 120


@dataclass(frozen=True)
class Origin:
    """`fingerprint` and `revision` are those of a pretrained encoder, and `precision` is what it ran in."""

    format_version: int
    encoder: str
    fps: float
    width: int
    fingerprint: str | None = None
    revision: str | None = None
    precision: str | None = None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Origin":
        """Another program's file may lack any part. It can be compared, and `check` refuses it."""
        return cls(*(stored.get(field.name) for field in fields(cls)))  # type: ignore[arg-type]

    def to_json(self) -> dict[str, Any]:
        stored = {name: value for name, value in asdict(self).items() if value is not None}
        return stored if self.fingerprint is None else stored | {"revision": self.revision}

    def check(self) -> None:
        """Refuse one by which no features can be made."""
        if self.format_version != FORMAT_VERSION:
            raise DvcError(
                f"the features' origin has format version {self.format_version}; upgrade dvc-tf to read it"
            )
        if not isinstance(self.encoder, str) or not isinstance(self.width, int):
            raise DvcError(f"the features' origin names no encoder or no width: {self.to_json()}")
        if self.precision not in (None, "int8", "float32"):
            raise DvcError(f"the features' precision must be int8 or float32, not {self.precision}")
        check_fps(self.fps)

    def fits(self, other: "Origin") -> bool:
        """Whether both give the same rows. One that states no precision fits either."""
        precisions = {self.precision, other.precision} - {None}
        return self._essence() == other._essence() and len(precisions) < 2

    def _essence(self) -> tuple[Any, ...]:
        """A model counts by its content, wherever it lies."""
        return self.format_version, self.fps, self.fingerprint or self.encoder

    def __str__(self) -> str:
        """All that `fits` compares, for a message."""
        weights = f" (weights {str(self.fingerprint)[:8]})" if self.fingerprint else ""
        precision = f" in {self.precision}" if self.precision else ""
        return f"{self.encoder}{weights}{precision} at {str(self.fps).removesuffix('.0')} fps"


def check_fps(fps: Any) -> None:
    if not isinstance(fps, int | float) or not 0 < fps <= MAX_FPS:
        raise DvcError(f"the frame rate must be above 0 and at most {MAX_FPS}, not {fps}")
