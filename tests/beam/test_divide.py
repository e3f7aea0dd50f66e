import numpy as np
import pytest

from beam_jobs.divide import divide
from dvc_tf.errors import DvcError
from dvc_tf.records.division import Division
from dvc_tf.records.reader import Records
from dvc_tf.workflows.preprocess import preprocess
from tests.beam.sample import content, toy_captioner, write_sample

RUNNER = ["--runner=FnApiRunner"]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    preprocess(*write_sample(folder, videos=130), folder / "records", beam_args=RUNNER)
    return folder / "records"


def test_every_row_gets_its_own_tokens(records, tmp_path, monkeypatch):
    monkeypatch.setattr("beam_jobs.divide.ROWS_PER_CALL", 30)
    assert not Division.is_complete(tmp_path)
    divide(records, "train", tmp_path, toy_captioner(), RUNNER)
    division, split = Division(tmp_path), Records(records).split("train")
    assert Division.is_complete(tmp_path) and division.ids == split.ids
    for video in split:
        np.testing.assert_array_equal(division[video.video_id], video.features.argsort(axis=1))
    with pytest.raises(DvcError, match="video val0 was not divided"):
        division["val0"]
    next(tmp_path.glob("*.tfrecord")).unlink()
    assert not Division.is_complete(tmp_path)


def test_a_captioner_that_loses_rows_fails_the_job(records, tmp_path):
    with pytest.raises(ValueError, match="tokens of shape"):
        divide(records, "val", tmp_path, lambda: lambda batch: [rows[1:] for rows in batch], RUNNER)
    assert not content(tmp_path)


def test_a_division_never_overwrites_records(records):
    with pytest.raises(DvcError, match="write to another folder"):
        divide(records, "val", records, toy_captioner(), RUNNER)
    assert len(Records(records).split("val")[0].features) == 2
