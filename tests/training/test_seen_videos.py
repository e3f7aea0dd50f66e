"""A video that was trained on is never scored, whatever its split is called."""

import dataclasses

import pytest

import dvc_tf
from dvc_tf import DvcError
from dvc_tf.records.reader import Records
from tests.records.in_memory import write_records

CHANGES = {
    "units": 8,
    "proposer": None,
    "selector": {"name": "top_k"},
    "captioner": {"name": "show_and_tell"},
    "decoding.search": "greedy",
    "stages.proposer": None,
}


def test_records_whose_splits_overlap_give_no_scores_for_those_videos(records, tmp_path):
    old = Records(records)
    train, val = list(old.split("train")), list(old.split("val"))
    namesake = dataclasses.replace(val[1], video_id="other/train2")
    splits = {
        "train": train,
        "val": [val[0], dataclasses.replace(train[0], video_id="v_train0")],
        "test": [namesake, train[1]],
    }
    write_records(tmp_path / "records", splits, old.vocabulary)
    dvc_tf.train("small-data", tmp_path / "records", tmp_path / "run", overrides=CHANGES, max_steps=2)
    report = (tmp_path / "run" / "report.html").read_text()
    assert "val0" in report and "v_train0" not in report
    found = dvc_tf.predict(
        tmp_path / "run", tmp_path / "records", "test", tmp_path / "a.json", events="truth"
    )
    assert found["dvc_tf"]["trained_on"] == ["train1"]
    with pytest.raises(DvcError, match="trained on 1 of the 2"):
        dvc_tf.evaluate(tmp_path / "a.json", f"{tmp_path}/records#test")


def test_the_training_split_cannot_be_the_validation_split(records, tmp_path):
    with pytest.raises(DvcError, match="both name split train"):
        dvc_tf.train("small-data", records, tmp_path, overrides={**CHANGES, "data.validation": "train"})
