"""Both jobs on a Beam file system that, like an object store, has keys and no folders."""

import io
from typing import ClassVar

import h5py
import numpy as np
import pytest
from apache_beam.io.filesystem import BeamIOError, FileMetadata, FileSystem

from beam_jobs.divide import divide
from dvc_tf.errors import DvcError
from dvc_tf.readers.features import open_features
from dvc_tf.records.division import Division
from dvc_tf.records.reader import Records
from dvc_tf.workflows.preprocess import preprocess
from tests.beam.sample import content, toy_captioner

RUNNER = ["--runner=FnApiRunner"]
ROOT = "madeup://bucket"


class Upload(io.BytesIO):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def close(self):
        if not self.closed:
            MadeUpStore.objects[self.path] = self.getvalue()
        super().close()


class MadeUpStore(FileSystem):
    objects: ClassVar[dict[str, bytes]] = {}
    join = split = mkdirs = copy = size = last_updated = checksum = metadata = None

    @classmethod
    def scheme(cls):
        return "madeup"

    def has_dirs(self):
        return False

    def _list(self, prefix):
        return [
            FileMetadata(path, len(data)) for path, data in self.objects.items() if path.startswith(prefix)
        ]

    def create(self, path, *_, **__):
        return Upload(path)

    def open(self, path, *_, **__):
        if path not in self.objects:
            raise BeamIOError("no such object")
        return io.BytesIO(self.objects[path])

    def exists(self, path):
        return path in self.objects

    def rename(self, sources, targets):
        for source, target in zip(sources, targets, strict=True):
            self.objects[target] = self.objects.pop(source)

    def delete(self, paths):
        for path in paths:
            del self.objects[path]


@pytest.fixture
def objects(sample, tmp_path, monkeypatch):
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    objects = {f"{ROOT}/{path.relative_to(tmp_path)}": path.read_bytes() for path in files}
    monkeypatch.setattr(MadeUpStore, "objects", objects)
    return objects


def test_both_jobs_write_what_they_write_on_disk(objects, sample, tmp_path):
    splits = {name: f"{ROOT}/{name}.json" for name in ("train", "val")}
    for rules in ("das", "unicode"):
        preprocess(f"{ROOT}/features/", splits, f"{ROOT}/records", text_rules=rules, beam_args=RUNNER)
    divide(f"{ROOT}/records", "train", f"{ROOT}/division", toy_captioner(), RUNNER)
    preprocess(*sample, tmp_path / "records", beam_args=RUNNER)
    divide(tmp_path / "records", "train", tmp_path / "division", toy_captioner(), RUNNER)
    for name in ("records", "division"):
        prefix = f"{ROOT}/{name}/"
        stored = {
            path.removeprefix(prefix): data for path, data in objects.items() if path.startswith(prefix)
        }
        assert stored == content(tmp_path / name)
    video = Records(f"{ROOT}/records").split("train")[4]
    np.testing.assert_array_equal(Division(f"{ROOT}/division")["train4"], video.features.argsort(axis=1))


def test_hdf5_and_missing_objects(objects):
    with Upload(f"{ROOT}/c3d.hdf5") as stream, h5py.File(stream, "w") as file:
        file["v_a/c3d_features"] = np.eye(2)
    np.testing.assert_array_equal(open_features(f"{ROOT}/c3d.hdf5").read("a"), np.eye(2))
    with pytest.raises(DvcError, match=r"absent\.h5: cannot read it"):
        open_features(f"{ROOT}/absent.h5")


def test_a_scheme_that_beam_does_not_know(sample):
    with pytest.raises(DvcError, match="unheardof://"):
        preprocess(*sample, "unheardof://bucket/records", beam_args=RUNNER)
