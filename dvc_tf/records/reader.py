"""Reads a folder that `dvc-tf preprocess` wrote.

If the folder is replaced meanwhile by the same content, nothing happens. With other content, reading fails.
"""

import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records import schema
from dvc_tf.records.folder import get_json
from dvc_tf.records.manifest import Manifest, SplitInfo
from dvc_tf.records.schema import VideoLabels, VideoRecord
from dvc_tf.records.shards import Shards
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.timeline import Event


class Split:
    """The videos of one split, by position. Reads are checksummed, and safe from several threads."""

    def __init__(self, folder: str, name: str, info: SplitInfo, width: int) -> None:
        self.folder, self.name, self.info, self.width = folder, name, info, width
        self._shards = Shards(folder, get_json(folder, info.index_file))
        self.ids: list[str] = self._shards.ids

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: int) -> VideoRecord:
        """The record, whose `features` are read-only."""
        return schema.decode(self._shards.read(position))

    def __iter__(self) -> Iterator[VideoRecord]:
        return (self[position] for position in range(len(self)))

    def labels(self, position: int) -> VideoLabels:
        """All but the features, which are not read."""
        return schema.decode_labels(self._shards.read(position, head_only=True))

    def rows(self, position: int, num_rows: int, wanted: range) -> np.ndarray:
        """Adjacent feature rows of a video that has `num_rows`. The features end its record."""
        size = 4 * self.width
        data = self._shards.read_near_end(position, (num_rows - wanted.start) * size, len(wanted) * size)
        return np.frombuffer(data, "<f4").reshape(-1, self.width)

    def references(self) -> list[dict[str, list[Event]]]:
        """The events of each annotation file as written, skipped videos included: what `evaluate` reads.

        The list is empty for an unlabelled split.
        """
        return [
            {video: [Event(*event) for event in events] for video, events in reference.items()}
            for reference in get_json(self.folder, self.info.references_file)
        ]


class Records:
    """A finished folder of records. One without a manifest is refused."""

    def __init__(self, folder: storage.PathLike) -> None:
        self.folder = os.fspath(folder)
        self.manifest = Manifest.load(folder)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        name = self.manifest.vocabulary_file
        return Vocabulary.from_json(get_json(self.folder, name), storage.join(self.folder, name))

    def split(self, name: str) -> Split:
        if name not in self.manifest.splits:
            raise DvcError(
                f"{self.folder}: no split is named {name!r}; it has {', '.join(self.manifest.splits)}"
            )
        return Split(self.folder, name, self.manifest.splits[name], self.manifest.feature_width)
