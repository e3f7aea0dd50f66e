"""The three jobs on S3, as moto's server plays it."""

import zipfile

import h5py
import numpy as np
import pytest

from beam_jobs.divide import divide
from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.source import open_features
from dvc_tf.records.division import Division
from dvc_tf.records.reader import Records
from dvc_tf.workflows.extract import extract
from dvc_tf.workflows.preprocess import preprocess
from tests.beam.sample import content, toy_captioner
from tests.media.films import film

RUNNER = ["--runner=FnApiRunner"]


@pytest.fixture
def root(s3):
    return f"{s3}/set [2024] *é?#1"


def objects(folder):
    return {name: storage.read_bytes(f"{folder}/{name}") for name in storage.list_files(folder)}


def test_records_and_division_are_as_on_disk(root, sample, tmp_path):
    storage.copy_folder(tmp_path, root)
    splits = {name: f"{root}/{name}.json" for name in ("train", "val")}
    for rules in ("das", "unicode"):
        preprocess(f"{root}/features/", splits, f"{root}/records", text_rules=rules, beam_args=RUNNER)
    divide(f"{root}/records", "train", f"{root}/division", toy_captioner(), RUNNER)
    preprocess(*sample, tmp_path / "records", beam_args=RUNNER)
    divide(tmp_path / "records", "train", tmp_path / "division", toy_captioner(), RUNNER)
    for name in ("records", "division"):
        assert objects(f"{root}/{name}") == content(tmp_path / name)
    video = Records(f"{root}/records").split("train")[4]
    np.testing.assert_array_equal(Division(f"{root}/division")["train4"], video.features.argsort(axis=1))


def test_a_record_is_fetched_once_and_alone(root, sample, object_store):
    preprocess(*sample, f"{root}/records", beam_args=RUNNER)
    split = Records(f"{root}/records").split("train")
    shard = storage.size(f"{root}/records/{split.info.shards[0]}")
    requests, sent = object_store.traffic()
    for _ in range(3):
        assert [video.video_id for video in split] == split.ids
    assert object_store.traffic() == (requests + len(split), sent + shard - 16 * len(split))


def test_videos_give_the_features_that_they_give_on_disk(root, tmp_path):
    film(tmp_path / "videos" / "a [1].mp4")
    storage.copy_folder(tmp_path, root)
    for place in (root, tmp_path):
        extract(f"{place}/videos", f"{place}/features", encoder="pixels", beam_args=RUNNER)
    assert storage.list_files(f"{root}/features") == ["a [1].meta.json", "a [1].npy", "origin.json"]
    assert storage.read_bytes(f"{root}/features/a [1].npy") == (tmp_path / "features/a [1].npy").read_bytes()
    assert extract(f"{root}/videos/a [1].mp4", f"{root}/features", beam_args=RUNNER).skipped == ("a [1]",)


def test_hdf5_and_missing_objects(root):
    with storage.open_write(f"{root}/c3d.hdf5") as stream, h5py.File(stream.name, "w") as file:
        file["v_a/c3d_features"] = np.eye(2)
    np.testing.assert_array_equal(open_features(f"{root}/c3d.hdf5").read("a"), np.eye(2))
    with pytest.raises(DvcError, match=r"absent\.h5: cannot read it"):
        open_features(f"{root}/absent.h5")


def test_an_object_is_read_as_a_file_is(root):
    with storage.open_write(path := f"{root}/empty.zip") as stream:
        zipfile.ZipFile(stream, "w").close()
    with storage.open_read(path) as stream:
        assert stream.name == path and zipfile.ZipFile(stream).namelist() == []
    with storage.open_read(path) as stream, pytest.raises(OSError, match="no such object"):
        storage.remove(path)
        stream.read()


def test_a_missing_bucket_and_an_unknown_scheme_are_named(s3, sample):
    with pytest.raises(DvcError, match=f"{s3}-gone/records.*no such object or bucket"):
        preprocess(*sample, f"{s3}-gone/records", beam_args=RUNNER)
    with pytest.raises(DvcError, match=r"unheardof://.*starts with s3://"):
        preprocess(*sample, "unheardof://bucket/records", beam_args=RUNNER)
