"""Each paper's whole recipe, and their ensemble: trained, stored, exported and served."""

import functools
import json
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import dvc_tf
from dvc_tf.cli.main import main
from dvc_tf.models.padding import pad_stack
from dvc_tf.records.reader import Records
from dvc_tf.runs.backend import RunModel
from dvc_tf.runs.run import RunInfo
from dvc_tf.serving import protocol
from dvc_tf.serving.client import connect
from dvc_tf.serving.embedded import running_server
from dvc_tf.timeline import Clip
from tests.training import tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
CHANGES = {
    "das": {
        "proposer.anchors": 4,
        "captioner.segments": 3,
        "features.stride": 2,
        "stages.segment_captioner.folds": 1,
    },
    "tsrm-cmg": {"proposer.bins": 10, "decoding.search": "beam"},
    "bi-afcg": {"proposer.anchors": 4, "features.stride": 2, "features.pca": 3},
    "closed-set": {
        "proposer.bins": 12,
        "proposer.units": 8,
        "decoding": {"search": "consensus", "samples": 4},
    },
}
ENSEMBLE = "das+tsrm-cmg+bi-afcg"
SYSTEMS = [*CHANGES, ENSEMBLE]
CLIPS = [Clip(features, duration) for _, duration, features, _, _ in tiny.videos("new", 3)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systems")
    tiny.files(folder, val=5)
    tiny.records(folder / "records")
    return folder


@functools.cache
def trained(home, recipe):
    changes = {**tiny.SMALL, **CHANGES[recipe], "stages.*.learning_rate": 0.02, "stages.*.validate_every": 99}
    stages = dvc_tf.train(recipe, home / "records", home / "training", overrides=changes, max_steps=6)
    assert stages[list(stages)[-1]]["steps"] == 6
    return shutil.move(home / "training", home / recipe)


@functools.cache
def exported(home, name):
    runs = [trained(home, recipe) for recipe in name.split("+")]
    return RunModel(runs), Path(dvc_tf.export(runs, home / f"{name}-model"))


@pytest.fixture
def system(home, name):
    """The live model and its export."""
    return exported(home, name)


def assert_same(actual, expected):
    assert [[event.sentence for event in own] for own in actual] == [
        [e.sentence for e in own] for own in expected
    ]
    numbers = [[(e.start, e.end, e.score) for own in events for e in own] for events in (actual, expected)]
    np.testing.assert_allclose(*numbers, atol=1e-4)


@pytest.mark.parametrize("name", SYSTEMS)
def test_events_lie_inside_the_video_in_time_order(system):
    clips = [*CLIPS, Clip(CLIPS[0].features[:1], 0.04)]
    for clip, events in zip(clips, system[0].caption(clips), strict=True):
        assert events and all(0 <= e.start < e.end <= clip.duration and e.sentence for e in events)
        assert [e.start for e in events] == sorted(e.start for e in events)


@pytest.mark.skipif(sys.platform != "linux", reason="loads the Linux wheel's shared libraries")
@pytest.mark.parametrize("name", tiny.sweep(SYSTEMS, *CHANGES))
def test_the_cpp_loader_gives_the_live_captions_however_the_server_pads(system):
    live, version = system
    graph = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]
    signature = graph.signature_def["serving_default"]

    def feeds(features, rows, durations):
        values = {
            "features": (features.tolist(), "float32"),
            "num_rows": (rows, "int32"),
            "duration": (durations, "float32"),
        }
        return {signature.inputs[name].name: value for name, value in values.items()}

    rows, durations = [len(clip.features) for clip in CLIPS], [clip.duration for clip in CLIPS]
    padded = np.stack(
        [
            np.pad(c.features, [(0, 20 - len(c.features)), (0, 0)], constant_values=c.features[0, 0])
            for c in CLIPS
        ]
    )
    crowd = np.concatenate([padded, padded, padded])
    crowd[3, 1, 1], crowd[8, 0, 0] = np.nan, 1e38
    requests = [
        feeds(pad_stack([clip.features for clip in CLIPS]), rows, durations),
        feeds(padded, rows, durations),
        feeds(crowd, [*rows, 5, 0, 21, 5, 5, 5], [*durations, 9, 9, 9, 0, float("nan"), 9]),
    ]
    job = {"feeds": requests, "fetches": {name: info.name for name, info in signature.outputs.items()}}
    command = [sys.executable, "-I", str(Path(__file__).with_name("cc_loader.py")), str(version)]
    result = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    answers = json.loads(result.stdout)
    for answer in answers:
        assert_same([protocol.to_events(answer, row) for row in range(3)], live.caption(CLIPS))
    assert answers[2]["status"] == [0, 0, 0, 1, 2, 2, 3, 3, 1] and not any(answers[2]["num_events"][3:])
    assert np.isfinite(answers[2]["segments"]).all() and np.isfinite(answers[2]["scores"]).all()


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_graph_is_safe_under_batching(system):
    graph = SavedModel.FromString((system[1] / "saved_model.pb").read_bytes()).meta_graphs[0]
    functions = graph.graph_def.library.function
    ops = {node.op for function in functions for node in function.node_def}
    assert "MatMul" in ops and not [
        op for op in ops if op.startswith(("Cudnn", "Xla", "Py", "EagerPy", "Assert", "Random"))
    ]
    assert not [function for function in functions if function.attr["_XlaMustCompile"].b]
    for name, signature in graph.signature_def.items():
        if not name.startswith("__"):
            assert all(info.tensor_shape.dim[0].size == -1 for info in signature.inputs.values())
            for info in signature.outputs.values():
                batch, *rest = (dim.size for dim in info.tensor_shape.dim)
                assert batch == -1 and min(rest, default=1) > 0
    assert (system[1] / "assets.extra" / "tf_serving_warmup_requests").exists()


@pytest.mark.parametrize("name", tiny.sweep(SYSTEMS, "das", ENSEMBLE))
def test_the_endpoint_gives_the_live_captions(system):
    live, version = system
    spans = np.float32([[9, 15], [0, 4], [9, 15], [3, 3]])
    clips = [*CLIPS, Clip(CLIPS[0].features, CLIPS[0].duration, spans)]
    row = {
        "features": CLIPS[0].features.tolist(),
        "num_rows": len(CLIPS[0].features),
        "duration": CLIPS[0].duration,
    }
    with running_server(version.parent) as url:
        client = connect(url)
        served = client.caption(clips)
        assert client.description == live.description
        with pytest.raises(dvc_tf.DvcError, match="segments"):
            client.caption([Clip(CLIPS[0].features, 9.0, np.float32([[5, 2]]))])
        with urllib.request.urlopen(
            f"{url}/v1/models/dvc:predict", json.dumps({"instances": [row]}).encode()
        ) as reply:
            [plain] = json.load(reply)["predictions"]
    assert_same(served, live.caption(clips))
    assert plain["sentences"][: plain["num_events"]] == [event.sentence for event in served[0]]
    assert [[event.start, event.end] for event in served[-1]] == spans.tolist()
    assert len(served[0][0].evidence) == 3 * live.pipeline.first.captioner.needs_division


def test_given_events_keep_their_sentences_in_any_order(home):
    live, spans = exported(home, "tsrm-cmg")[0], np.float32([[0, 3], [4, 9], [10, 15]])
    ordered, shuffled = live.caption(
        [Clip(CLIPS[1].features, CLIPS[1].duration, spans[i]) for i in ([0, 1, 2], [1, 2, 0])]
    )
    assert len({event.score for event in ordered}) == 3
    assert_same([shuffled], [[*ordered[1:], ordered[0]]])


def test_predictions_score_as_validation_did(home):
    run, out = trained(home, "bi-afcg"), home / "predictions.json"
    command = ["predict", str(run), "--records", str(home / "records"), "--split", "val", "--out", str(out)]
    assert main([*command, "--events", "truth"]) == 0
    scores = dvc_tf.evaluate(out, home / "val.json")["scores"]
    assert scores["METEOR"] == pytest.approx(RunInfo.load(run).finished_stages["joint"]["METEOR"]) != 0

    assert main([*command, "--events", "stored", "--set", "selector.count=1"]) == 0
    results = json.loads(out.read_text())["results"]
    for record in Records(home / "records").split("val"):
        assert [event["timestamp"] for event in results[record.video_id]] == record.proposals[:1].tolist()


def test_exports_count_up_and_a_failed_one_leaves_nothing(home, tmp_path, monkeypatch):
    def write(model, folder):
        Path(folder).mkdir()
        (Path(folder) / "saved_model.pb").write_text("graph")
        if (tmp_path / "8").exists():
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("dvc_tf.runs.saved_model.write_saved_model", write)
    (tmp_path / "7").mkdir()
    assert dvc_tf.export(trained(home, "bi-afcg"), tmp_path) == str(tmp_path / "8")
    with pytest.raises(dvc_tf.DvcError, match="the disk is full"):
        dvc_tf.export(trained(home, "bi-afcg"), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} - {".lock"} == {"7", "8"}
