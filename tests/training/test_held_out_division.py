"""The summarizer must train on sentences from a segment captioner that has not seen the video."""

import numpy as np
import pytest

import dvc_tf
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoRecord
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.training import session
from tests.records.in_memory import write_records

pytestmark = pytest.mark.usefixtures("quick_graphs")
RECIPE = """
units: 8
text: {min_count: 1, max_words: 2}
segment_captioner: {name: show_and_tell, dropout: 0}
captioner: {name: das, segments: 1}
stages:
  rows: {job: segment_captioner, folds: 2, epochs: 1, min_steps: 60, learning_rate: 0.05}
  division: {job: division}
  summarizer: {job: cross_entropy}
"""
WORDS = ["ant", "bee", "cat", "dog"]


def test_each_video_is_divided_by_the_other_folds_and_folds_are_trained_once(tmp_path, monkeypatch):
    vocabulary = Vocabulary.build(WORDS)
    span, nothing = np.float32([[0, 1]]), (np.zeros((0, 2), np.float32), np.zeros(0, np.float32))
    videos = [
        VideoRecord(
            word,
            1.0,
            np.eye(1, 4, i, np.float32),
            span,
            (word,),
            (np.int32(vocabulary.encode(word)),),
            *nothing,
        )
        for i, word in enumerate(WORDS)
    ]
    write_records(tmp_path / "records", {"train": videos}, vocabulary)
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    real, seen, divided = session.train_stage, [], []

    def train_stage(name, *arguments):
        [source], _ = arguments[-2:]
        if name == "summarizer":
            divided.extend(vocabulary.decode(source.division[word][0]) for word in source.split.ids)
            raise KeyboardInterrupt
        seen.append(list(source.positions))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return real(name, *arguments)

    monkeypatch.setattr(session, "train_stage", train_stage)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            dvc_tf.train(
                tmp_path / "recipe.yaml",
                tmp_path / "records",
                tmp_path / "run",
                beam_args=["--runner=FnApiRunner"],
            )
    assert seen == [[1, 3], [0, 2], [0, 2], [0, 1, 2, 3]]
    ids = Records(tmp_path / "records").split("train").ids
    assert set(divided[::2]) <= set(ids[1::2]) and set(divided[1::2]) <= set(ids[::2]) and len(divided) == 4
