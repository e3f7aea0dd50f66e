"""`reproduce --rehearse` scales a sample's work to the whole, and leaves nothing."""

import tempfile
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.cli.main import main
from dvc_tf.cli.reproduce import needs_lines
from dvc_tf.timeline import Timing
from dvc_tf.training import stopwatch
from dvc_tf.workflows.tables import rehearsal, sample
from tests.training import published, tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
SMALL = {**tiny.SMALL, "stages.*.epochs": 3}


@pytest.fixture
def a_second_each(monkeypatch):
    """The work is done, but each step or call counts as 1 s. The sample has 8 and 2 typical videos."""
    call, fit = stopwatch.Stopwatch.call, stopwatch.Stopwatch.fit
    monkeypatch.setattr(stopwatch, "MOST_ROUNDS", 2)
    monkeypatch.setattr(stopwatch.Stopwatch, "call", lambda *x, **named: (call(*x, **named), 1.0)[1])
    monkeypatch.setattr(stopwatch.Stopwatch, "fit", lambda *x: (fit(*x), float(x[-1]))[1])
    monkeypatch.setattr(stopwatch.Stopwatch, "untimed", 0.0)
    monkeypatch.setattr(rehearsal, "TRAINING_VIDEOS", {"CPU": 8, "GPU": 8})


def steps_of(row):
    return {work["name"]: work["steps"] for work in row["work"] if work["steps"]}


def test_it_scales_to_the_whole_and_leaves_nothing(tmp_path, a_second_each, monkeypatch, caplog):
    features, captions = published.write(tmp_path, "c3d", train=40, val=10)
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    caplog.set_level("INFO", "dvc_tf")
    overrides = {**SMALL, "decoding.segments": 2}
    records, row = needs = dvc_tf.reproduce(
        ["paper/das/dm-ave"],
        out=tmp_path / "out",
        features=features,
        annotations=captions,
        overrides=overrides,
        seeds=2,
        rehearse=True,
    )
    assert records["disk"] == 4 * 5 * sum(int((10 + i) * 3.75) for i in [*range(40), *range(10)])
    # For each of 2 seeds, 3 epochs of 80 events in batches of 4, with a checkpoint after each.
    assert steps_of(row) == {"summarizer": 2 * 3 * 20}
    seconds = {work["name"]: work["seconds"] for work in row["work"]}
    assert seconds["summarizer"] == [2 * 3 * (20 + 1)] * 2
    # The loss and the scores each take 1 s on 2 of the 10 validation videos.
    assert 2 * 3 * (5 + 5) in seconds["summarizer, validation"]
    assert 2 in seconds["scoring truth events"]
    assert row["disk"] > 0 and row["working_disk"] > 0

    assert not [*(tmp_path / "out").rglob("*"), *scratch.iterdir()]
    printed = "\n".join([*needs_lines(needs), caplog.text])
    assert "| | summarizer | 120 | 2.1 min | |" in printed
    assert not any(word in printed for word in ("METEOR", "CIDEr", "floor", "loss"))


@pytest.mark.slow
def test_a_late_rows_settings_fail_before_the_first_row_runs(records, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rehearsal, "Rehearsal", None)
    (bad := tmp_path / "bad.yaml").write_text("base: paper/das/dm-best\nstages: {summarizer: {job: scst}}")
    words = ["reproduce", "paper/das/dm-best", str(bad), "--set", "units=8", "--rehearse"]
    assert main([*words, "--records", str(records), "--out", str(tmp_path / "out")]) == 1
    assert "bad.yaml: stage summarizer needs a trained captioner" in capsys.readouterr().err


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 9)), min_size=1), st.integers(1, 40))
def test_the_sample_holds_labelled_videos_once_and_the_largest(sizes, count):
    videos = {str(i): Timing(1.0, rows, np.zeros((events, 2))) for i, (rows, events) in enumerate(sizes)}
    labelled = [size for size in sizes if size[1]]
    chosen = sample.typical(videos, count)
    assert len(set(chosen)) == len(chosen) == min(count, len(labelled))
    assert all(sizes[int(video)][1] for video in chosen)
    largest = [sizes[int(video)] for video in sample.largest(videos)]
    for size in (lambda x: x[0], lambda x: x[1], np.prod):
        assert max(map(size, largest), default=0) == max(map(size, labelled), default=0)


def test_the_first_few_of_the_sample_are_typical_too():
    videos = {str(rows): Timing(1.0, rows, np.zeros((1, 2))) for rows in range(1000)}
    rows = [int(video) for video in sample.typical(videos, 32)]
    assert [np.mean(rows[:count]) for count in (1, 4, 8, 32)] == pytest.approx([500] * 4, abs=90)


@pytest.mark.slow
def test_das_counts_its_folds_and_its_division(tmp_path, a_second_each):
    records = tiny.records(tmp_path / "records", train=36, val=6)  # 60 training events
    overrides = {**SMALL, "selector.count": 3, "captioner.segments": 3, "proposer.anchors": 4}
    [row] = dvc_tf.reproduce(["paper/das/das"], records, tmp_path / "out", overrides=overrides, rehearse=True)
    folds = 3 * 10
    assert steps_of(row) == {
        "proposer": 3 * 9,
        "segment_captioner": 3 * (15 + folds),
        "summarizer": 45,
        "scst": 45,
    }
    assert {"division", "scoring learnt events"} < {work["name"] for work in row["work"]}


@pytest.mark.slow
def test_an_ensemble_counts_the_enlarged_split_and_each_run_once(tmp_path, a_second_each):
    features, captions = published.write(tmp_path, "tsn", train=12, val=10)
    first, second = "paper/tsrm/enlarged", "paper/tsrm/enlarged-seed-1"
    options = {"features": features, "annotations": captions, "overrides": {**SMALL, "proposer.bins": 8}}
    _, both, alone = dvc_tf.reproduce(
        [f"{first}+{second}", first], out=tmp_path / "out", rehearse=True, **options
    )
    scst = [work["steps"] for work in both["work"] if work["name"] == "scst"]
    assert (scst, steps_of(both)["captioner"], steps_of(alone)) == ([3 * (12 + 8) // 4] * 2, 3 * 12 // 4, {})


@pytest.mark.slow
def test_prepared_features_and_a_joint_stage_are_rehearsed(records, tmp_path, a_second_each):
    overrides = {**SMALL, "selector.count": 4, "proposer.anchors": 4}
    [row] = dvc_tf.reproduce(["paper/das/bi-afcg"], records, tmp_path, overrides=overrides, rehearse=True)
    assert steps_of(row) == {"proposer": 3 * 3, "joint": 3 * 3}


@pytest.mark.parametrize(("gpus", "seconds"), [(["GPU:0"], 0.5), ([], 30)])
def test_a_gpu_is_not_timed_on_shapes_that_are_new_to_it(gpus, seconds, monkeypatch):
    clock, durations = [0.0], iter([30, 0.5, 0.5])
    monkeypatch.setattr(stopwatch, "time", types.SimpleNamespace(perf_counter=lambda: sum(clock)))
    monkeypatch.setattr(stopwatch.tf.config, "get_visible_devices", lambda _: gpus)
    watch = stopwatch.Stopwatch()
    assert watch.call(lambda: clock.append(next(durations)), first=lambda: clock.append(2)) == seconds
    assert watch.untimed == (32 if gpus else 2)


@pytest.mark.slow
def test_compiling_counts_for_each_shape_and_not_for_each_step(records, tmp_path, monkeypatch):
    monkeypatch.setattr(stopwatch, "MOST_ROUNDS", 4)
    overrides = {**SMALL, "jit_compile": True}
    [row] = dvc_tf.reproduce(["paper/das/dm-best"], records, tmp_path, overrides=overrides, rehearse=True)
    seconds = {work["name"]: work["seconds"][1] for work in row["work"]}
    assert seconds["summarizer"] / steps_of(row)["summarizer"] < seconds["summarizer, compiling"] / 100
