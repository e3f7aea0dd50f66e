"""The output of DaS's division stage: the token ids of one sentence for every feature row."""

from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records import example
from dvc_tf.records import folder as folders
from dvc_tf.records.shards import Shards

KIND = "divided captions"
FIELDS = {
    "video_id": "bytes",  # [1], UTF-8
    "shape": "int64",  # [2]: T, L
    "tokens": "bytes",  # [1], T x L little-endian int32
}


def encode(video_id: str, tokens: np.ndarray) -> bytes:
    values: dict[str, list[Any]] = {
        "video_id": [video_id.encode()],
        "shape": list(tokens.shape),
        "tokens": [tokens.astype("<i4").tobytes()],
    }
    return example.serialize(FIELDS, values)


def finish(folder: str, shards: list[dict[str, Any]], records_fingerprint: str, split: str) -> None:
    """Write the index, then the manifest. Call it inside `folder.writing`."""
    index_file = folders.put_json(folder, "index", shards)
    fields = {"records_fingerprint": records_fingerprint, "split": split, "index_file": index_file}
    folders.commit(folder, KIND, [index_file, *(shard["file"] for shard in shards)], fields)


class Division:
    """A finished division: `division[video_id]` is int32 [T, L]."""

    def __init__(self, folder: storage.PathLike) -> None:
        manifest = folders.read_manifest(folder, KIND)
        self.folder = folder
        self.records_fingerprint: str = manifest["records_fingerprint"]
        self._shards = Shards(folder, folders.get_json(folder, manifest["index_file"]))
        self.ids: list[str] = self._shards.ids
        self._positions = {video_id: position for position, video_id in enumerate(self.ids)}

    @staticmethod
    def is_complete(folder: storage.PathLike) -> bool:
        """Whether a job finished here and all its files are still there."""
        try:
            files = folders.read_manifest(folder, KIND)["files"]
        except DvcError:
            return False
        return set(files) <= set(storage.list_files(folder))

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._positions

    def __getitem__(self, video_id: str) -> np.ndarray:
        if video_id not in self:
            raise DvcError(f"{self.folder}: video {video_id} was not divided; it is from other records")
        try:
            values = example.parse(FIELDS, self._shards.read(self._positions[video_id]))
        except DvcError as error:
            raise DvcError(f"{error} (first delete {self.folder})") from error
        return np.frombuffer(values["tokens"][0], "<i4").reshape(values["shape"])
