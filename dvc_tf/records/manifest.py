"""What a folder of records holds."""

from dataclasses import dataclass
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records import folder as folders

KIND = "records"


@dataclass(frozen=True)
class SplitInfo:
    videos: int
    events: int
    proposals: int
    rows: int
    repairs: dict[str, int]  # The number of events with each kind of fault
    skipped: dict[str, str]  # Video id to cause
    labels: str | None  # "model-labelled" if a model wrote all the events
    held_out_from: str | None  # The split that these videos were taken from
    shards: list[str]
    index_file: str
    references_file: str
    # Manifests from before these were counted lack them.
    other_sentences: int = 0  # Those after an event's first
    by_model: int = 0  # Events, where their file says who wrote them
    by_person: int = 0
    checked: int = 0


@dataclass(frozen=True)
class Manifest:
    fingerprint: str  # Of all content; the same wherever and by whatever runner it was written
    feature_width: int
    feature_origin: dict[str, Any] | None
    text_rules: str
    vocabulary_size: int
    vocabulary_fingerprint: str
    vocabulary_file: str
    splits: dict[str, SplitInfo]

    @classmethod
    def load(cls, folder: storage.PathLike) -> "Manifest":
        value = folders.read_manifest(folder, KIND)
        try:
            splits = {
                name: SplitInfo(**{key: info[key] for key in SplitInfo.__annotations__ if key in info})
                for name, info in value["splits"].items()
            }
            return cls(**{**{key: value[key] for key in cls.__annotations__}, "splits": splits})
        except (KeyError, TypeError, AttributeError) as error:
            raise DvcError(f"{storage.join(folder, folders.MANIFEST)}: damaged: {error!r}") from error
