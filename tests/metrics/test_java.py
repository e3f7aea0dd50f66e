"""The wrapper round the original programs gives the right score or a clear error."""

import contextlib
import sys
import threading

import numpy as np
import pytest

from dvc_tf.errors import DvcError
from dvc_tf.metrics.dense import dense_scores, dense_table
from dvc_tf.metrics.java import JavaScorers
from dvc_tf.metrics.meteor.counts import meteor_counts
from dvc_tf.timeline import Event
from tests.metrics.samples import TURKISH

PAIR = np.array([[0, 1]])
ODD = [
    "A man\nruns.",
    "a dog\r\nbarks\r",
    "left ||| right",
    "a|||b <!x|||y>",
    "",
    "...",
    "中文",
    "I see plan B.",
]


@pytest.mark.parametrize("protocol", ["2018", "2021"])
def test_odd_text_scores_as_it_does_without_java(java, protocol):
    true = [Event(i, i + 2, sentence) for i, sentence in enumerate(ODD)]
    predictions = {"v": [*true, Event(50, 60, "A man runs")], "empty": [], "blank": true[4:5]}
    references = [{"v": true, "empty": true, "blank": true[4:5]}, {"v": true[::-1]}]
    scores = dense_table(predictions, references, protocol, java).scores()
    assert scores == pytest.approx(dense_scores(predictions, references, protocol), abs=1e-12)
    assert scores["METEOR"] > 0


def test_empty_batches(java):
    assert java.tokenize([]) == []
    assert java.meteor_counts([], PAIR[:0]).shape == (0, 23)


def test_a_decimal_comma_locale_changes_nothing(java, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", TURKISH)
    assert java.tokenize(["It Is 2.5"]) == ["it is 2.5"]
    texts = ["it is 2.5", "it was 2.5"]
    assert java.meteor_counts(texts, PAIR).tolist() == meteor_counts(texts, PAIR).tolist()


def test_a_jvm_killed_in_mid_request_is_an_error(java):
    with contextlib.closing(JavaScorers()) as victim:
        victim.meteor_counts([], PAIR[:0])
        threading.Timer(0.2, victim.meteor.process.kill).start()
        with pytest.raises(DvcError, match="METEOR's jar ended early with status -9"):
            victim.meteor_counts(["a man", "a dog"], PAIR.repeat(100_000, axis=0))
        with pytest.raises(DvcError, match="no longer running"):
            victim.meteor_counts(["a man", "a dog"], PAIR)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("import time; time.sleep(600)", "gave no answer for 1 s"),
        ("raise SystemExit('Could not reserve enough space')", "status 1; Java said: Could not reserve"),
        ("import sys\nfor _ in sys.stdin: print('0,5', flush=True)", "answered '0,5' in place of its counts"),
    ],
    ids=["silent", "dying", "babbling"],
)
def test_a_faulty_java_is_an_error(tmp_path, monkeypatch, program, message):
    (tmp_path / "java").write_text(f"#!{sys.executable}\n{program}\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with contextlib.closing(JavaScorers(timeout=1 if "sleep" in program else 60)) as scorers:
        with pytest.raises(DvcError, match=message):
            scorers.meteor_counts(["a man", "a dog"], PAIR.repeat(10_000, axis=0))  # More than a pipe holds.
        assert scorers.meteor.process.poll() is not None
