"""What `dvc-tf adapt` stores: one small file that names its base, and holds no sentence."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace

import numpy as np
import pydantic
import safetensors.numpy

from dvc_tf import storage
from dvc_tf.captioning import stamps
from dvc_tf.captioning.pretrained import pace
from dvc_tf.captioning.pretrained.consensus import Rarities
from dvc_tf.captioning.pretrained.pace import Footage, Pace, Piece
from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.hub.smolvlm import find_checkpoint
from dvc_tf.storage import digests

FORMAT_VERSION = 1
LONGER = {"coarse": 2.0, "normal": 1.0, "fine": 0.5}
"""By `--detail`: events are this many times as long as the user's."""


class Base(pydantic.BaseModel, frozen=True):
    """A SmolVLM's Hugging Face id and commit, or its folder. `digest` tells its weights wherever they lie."""

    name: str
    revision: str | None
    digest: str


class Settings(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """`describes` and `cuts` list the footage for which each part has gained. The rest is as pretrained."""

    format_version: int = FORMAT_VERSION
    base: Base
    describes: list[Footage]
    max_tokens: pydantic.PositiveInt
    cuts: list[Footage]
    pace: Pace | None


@dataclass(frozen=True)
class Adaptation:
    settings: Settings
    adapter: dict[str, np.ndarray] = field(default_factory=dict)
    rarities: Rarities | None = None
    proposer: list[np.ndarray] = field(default_factory=list)

    def recut(self, detail: str, piece: Piece) -> list[int]:
        assert self.settings.pace is not None
        own = replace(self.settings.pace, seconds=self.settings.pace.seconds * LONGER[detail])
        return own.cuts(piece, pace.boundary_odds(self.proposer, piece) if self.proposer else None)

    def save(self, folder: storage.PathLike) -> None:
        tensors = {f"adapter/{name}": value for name, value in self.adapter.items()}
        tensors |= {f"proposer/{place}": value for place, value in enumerate(self.proposer)}
        if self.rarities is not None:
            tensors |= {f"rarities/{name}": value for name, value in self.rarities._asdict().items()}
        content = safetensors.numpy.save(tensors, {"dvc_tf": self.settings.model_dump_json()})
        storage.write_bytes(storage.join(folder, stamps.ADAPTER_FILE), content)

    @classmethod
    def load(cls, folder: storage.PathLike) -> "Adaptation":
        path = storage.join(folder, stamps.ADAPTER_FILE)
        content = storage.read_bytes(path)
        try:
            tensors = safetensors.numpy.load(content)
            # The library reads metadata from local files alone.
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            stored = json.loads(header["__metadata__"]["dvc_tf"])
            if stored["format_version"] > FORMAT_VERSION:
                raise DvcError(f"{path}: a later dvc-tf wrote it; upgrade dvc-tf to read it")
            settings = Settings.model_validate(stored)
            parts: dict[str, dict[str, np.ndarray]] = {"adapter": {}, "rarities": {}, "proposer": {}}
            for name in sorted(tensors):
                part, _, own = name.partition("/")
                parts[part][own] = tensors[name]
            rarities = Rarities(**parts["rarities"]) if settings.describes else None
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
            raise DvcError(f"{path}: damaged, or not from `dvc-tf adapt`: {str(error)[:200]}") from error
        return cls(settings, parts["adapter"], rarities, list(parts["proposer"].values()))


def base_of(name: str, revision: str | None = None) -> Base:
    files = find_checkpoint(name, revision)
    parts = [digests.sampled(str(file)) for file in (*files, files[0].with_name(download.TOKENIZER))]
    digest = hashlib.sha256("".join(parts).encode()).hexdigest()
    if os.path.isdir(name):
        return Base(name=os.path.abspath(name), revision=None, digest=digest)
    return Base(name=name, revision=download.revision_of(files[0].parent), digest=digest)


def check_base(folder: str, base: Base) -> None:
    if base_of(base.name, base.revision).digest != base.digest:
        raise DvcError(
            f"{folder}: it was adapted from other weights than the {base.name} that is here; put those in a "
            f"folder of that name below ${download.MODELS_VARIABLE}, or adapt again"
        )
