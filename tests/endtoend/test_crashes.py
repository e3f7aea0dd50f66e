"""Real processes, killed with SIGKILL: single commands, and a worker of a cluster."""

import json
import random
import socket

import numpy as np
import pytest

from dvc_tf import DvcError
from dvc_tf.records.division import Division
from dvc_tf.records.reader import Records
from dvc_tf.runs.run import Run, RunInfo
from dvc_tf.runs.weights import load_arrays
from dvc_tf.serving.local import ExportedModel
from dvc_tf.timeline import Clip
from tests.storage import killed
from tests.storage.killed import finish, start
from tests.training import tiny

pytestmark = pytest.mark.slow
RECIPE = """
units: 8
checkpoint_seconds: 0
text: {min_count: 1, max_words: 6}
segment_captioner: {name: show_and_tell}
captioner: {name: das, segments: 3}
stages:
  segments: {job: segment_captioner, epochs: 2, batch_size: 64, learning_rate: 0.02, keep: last}
  division: {job: division}
  summarizer: {job: cross_entropy, epochs: 2, batch_size: 16, learning_rate: 0.02,
               weight_averaging: 0.5, clip_norm: 1}
"""


def changed(folder, pattern):
    """Says whether a file that matches has appeared or been replaced since now."""

    def state():
        try:
            return {(path, path.stat().st_mtime_ns) for path in folder.glob(pattern) if path.name != ".lock"}
        except FileNotFoundError:
            return {"vanishing"}

    before = state()
    return lambda: bool(state() - before)


def weights(run):
    return load_arrays(run / RunInfo.load(run).weights_file)


def accepted(reader, folder):
    try:
        return reader(folder)
    except DvcError:
        return None


def test_twenty_kills_lose_nothing(tmp_path):
    """Each kill comes at a seeded random delay after the command has begun to write."""
    tiny.files(tmp_path, train=600, val=4)
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    splits = [word for name in ("train", "val") for word in ("--split", f"{name}={tmp_path / name}.json")]

    def commands(home):
        return (
            ["preprocess", "--features", tmp_path / "features", *splits, "--out", home / "records"],
            ["train", tmp_path / "recipe.yaml", "--records", home / "records", "--out", home / "run"],
            ["export", home / "run", "--out", home / "model"],
        )

    whole, broken, moments = tmp_path / "whole", tmp_path / "broken", random.Random(0)
    for command in commands(whole):
        finish(start(*command))
    clips = [Clip(r.features, r.duration, r.segments) for r in Records(whole / "records").split("val")]
    expected = ExportedModel(whole / "model").caption(clips)

    def check():
        if records := accepted(Records, broken / "records"):
            assert (
                records.manifest == Records(whole / "records").manifest
                and len(list(records.split("train"))) == 600
            )
        if division := accepted(Division, broken / "run/division/division/train"):
            assert len([division[video] for video in division.ids]) == 600
        if accepted(RunInfo.load, broken / "run"):
            Run(broken / "run", unfinished=True)
        if accepted(Run, broken / "run"):
            np.testing.assert_equal(weights(broken / "run"), weights(whole / "run"))
        for version in broken.glob("model/[0-9]*"):
            assert ExportedModel(version).caption(clips) == expected

    preprocess, train, export = commands(broken)
    plan = [
        (preprocess, [("records/*", 0.2)] * 5),
        (train, [("run/*", 0.01), *[("run/*checkpoint-segments*", 0.1)] * 2]),
        (train, [("run/*weights-1*", 0.01), *[("run/division/*/*/*", 0.02)] * 3]),
        (train, [*[("run/*checkpoint-summarizer*", 0.3)] * 3, ("run/*weights-3*", 0.003)]),
        (export, [("model/.tmp*/**/*", 0.01)] * 4),  # Its files take about 30 ms.
    ]
    kills = 0
    for number, (command, triggers) in enumerate(plan):
        for pattern, longest in triggers:
            ready = changed(broken, pattern)
            kills += killed.when(start(*command), ready, moments.uniform(0, longest))
            check()
        if number not in (1, 2):
            finish(start(*command))
    assert kills == 20
    assert accepted(Run, broken / "run") and list(broken.glob("model/[0-9]*"))
    check()
    assert not list(broken.rglob(".tmp-*"))


def test_two_workers_equal_one_process_and_go_on_after_a_kill(tmp_path):
    records = tiny.records(tmp_path / "records", train=41, val=2)
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    settings = ["captioner.dropout=0", "stages.*.batch_size=11", "stages.summarizer.learning_rate=1e-3"]

    def train(out, *more):
        changes = [word for setting in settings for word in ("--set", setting)]
        return [
            "train",
            tmp_path / "recipe.yaml",
            "--records",
            records,
            "--out",
            tmp_path / out,
            *changes,
            *more,
        ]

    def workers(command):
        with (
            socket.create_server(("127.0.0.1", 0)) as first,
            socket.create_server(("127.0.0.1", 0)) as second,
        ):
            cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
        configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in (0, 1)]
        return [start(*command, TF_CONFIG=config) for config in configs]

    # The segment captioner draws its rows at random on each replica, so both sides take theirs from one run.
    finish(start(*train("start", "--set", "stages.summarizer.epochs=1", "--max-steps", "1")))
    same = [
        "--init",
        tmp_path / "start",
        "--set",
        "stages.segments=null",
        "--set",
        "stages.summarizer.keep=last",
    ]
    finish(start(*train("one", *same)))

    chief, other = workers(train("two", *same))
    try:
        assert killed.when(other, (tmp_path / "two" / "checkpoint-summarizer.npz").exists)
    finally:
        chief.kill()
        chief.communicate()
    assert RunInfo.load(tmp_path / "two").unfinished_stages == ["summarizer"]
    restarted = workers(train("two", *same))
    try:
        assert all("going on from step" in finish(worker) for worker in restarted)
    finally:
        restarted[1].kill()

    start_weights, one, two = (weights(tmp_path / name) for name in ("start", "one", "two"))
    assert max(np.abs(one[path] - start_weights[path]).max() for path in one) > 1e-3
    for path in one:
        np.testing.assert_allclose(two[path], one[path], atol=1e-5, err_msg=path)
