"""What training tells its user, and which weights it keeps."""

import json
import logging
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import dvc_tf
from dvc_tf import DvcError
from dvc_tf.formats.pages.report import Report, Sample, report_page
from dvc_tf.runs import catalog
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.run import Run
from dvc_tf.timeline import Event
from dvc_tf.training import verdict
from dvc_tf.training.cluster import Cluster
from dvc_tf.training.floors import Floors
from dvc_tf.training.history import history_path, read_history
from dvc_tf.training.known_events import KnownEvent
from dvc_tf.training.progress import Progress
from tests.training import tiny
from tests.training.test_session import weights

pytestmark = pytest.mark.usefixtures("quick_graphs")
CHANGES = {
    "units": 8,
    "proposer": {"name": "change_points"},
    "selector": {"name": "top_k"},
    "captioner": {"name": "show_and_tell"},
    "stages.proposer": None,
    "stages.captioner": {
        "epochs": 30,
        "min_steps": 0,
        "learning_rate": 0.5,
        "patience": 2,
        "validate_every": 99,
    },
}


@pytest.fixture(autouse=True)
def listen(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("dvc_tf"), "propagate", True)
    caplog.set_level(logging.INFO, "dvc_tf")


@pytest.fixture(scope="module")
def trained(records, tmp_path_factory):
    run = tmp_path_factory.mktemp("verdict") / "run"
    return run, dvc_tf.train("closed-set", records, run, overrides=CHANGES)["captioner"]


def test_the_epoch_of_least_loss_is_kept_and_patience_ends_the_stage(trained):
    run, kept = trained
    history = read_history(history_path(run, "captioner"))
    losses = [figures["val_loss"] for figures in history]
    assert (kept["epoch"], kept["loss"]) == (np.argmin(losses) + 1, min(losses))
    assert len(history) == kept["epoch"] + 2 < 30 and kept["steps"] == history[-1]["step"] and "CIDEr" in kept
    page = (run / "report.html").read_text()
    for text in (f"kept epoch {kept['epoch']} of {len(history)}", "<polyline", *verdict.REMEDIES):
        assert text in page


def test_a_run_stopped_at_its_last_checkpoint_ends_the_same(trained, records, tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Progress, "keep_best", lambda _: 1 / 0)
        dvc_tf.train("closed-set", records, tmp_path / "run", overrides=CHANGES)
    assert dvc_tf.train("closed-set", records, tmp_path / "run", overrides=CHANGES)["captioner"] == trained[1]
    np.testing.assert_equal(weights(tmp_path / "run"), weights(trained[0]))
    assert (tmp_path / "run" / "report.html").read_text() == (trained[0] / "report.html").read_text()
    for text in (
        "training on CPU:0: 1 replica",
        "; validation: loss",
        "kept epoch",
        "against a fixed sentence",
    ):
        assert text in caplog.text
    assert "Bleu_1" not in caplog.text


def test_the_memory_mends_a_poor_decoder_and_scores_follow_the_sentences(trained, records):
    truth = [sentence for video in tiny.videos("val", 5) for sentence in video[4]]

    def said(**options):
        results = dvc_tf.predict(trained[0], records, "val", **options)["results"]
        return [event for events in results.values() for event in events]

    assert [event["sentence"] for event in said(events="truth")] == truth
    plain = said(overrides={"ranking.sentence_score": False})
    assert all(0 <= a["score"] < b["score"] for a, b in zip(said(), plain, strict=True) if b["score"])


def test_a_stored_run_over_a_limit_opens_but_no_change_may_pass_one(trained, tmp_path):
    run = shutil.copytree(trained[0], tmp_path / "run")
    stored = json.loads((run / "run.json").read_text())
    stored["recipe"]["decoding"]["beams"] = 1000
    (run / "run.json").write_text(json.dumps(stored))
    assert Run(run, ["ranking.keep=2"]).system.recipe.decoding.beams == 1000
    with pytest.raises(DvcError, match=r"decoding\.beams: 10000 is over the limit of 64"):
        Run(run, ["decoding.beams=10000"])


@pytest.mark.parametrize(
    "change",
    [
        "units=99999",
        "captioner.segments=1e9",
        "proposer.anchors='9999'",
        "decoding={search: beam, beams: 64, segments: 9}",
    ],
)
def test_settings_over_their_limits_are_refused(change):
    with pytest.raises(DvcError, match=r"over the limit|valid integer"):
        catalog.with_defaults(load_recipe("das", [change]))


def test_each_floor_that_is_not_beaten_gets_its_remedy():
    report, scores = Report("run"), {verdict.MODEL: 0.3, verdict.FIXED: 0.1, verdict.SHUFFLED: 0.29}
    verdict.add_scores(report, "Sentences", "CIDEr", {name: {"CIDEr": x} for name, x in scores.items()})
    assert report.verdict == ["Sentences: CIDEr 30.0, against a fixed sentence 10.0, shuffled features 29.0."]
    assert report.advice == [
        f"The model is no better than shuffled features. {verdict.REMEDIES[verdict.SHUFFLED]}"
    ]


@pytest.mark.parametrize(
    ("encoder", "unbeaten", "events", "expected"),
    [
        ("timm/resnet18.a1_in1k", [verdict.SHUFFLED], 5000, [verdict.BETTER_FEATURES, verdict.ADAPT]),
        ("pixels", [verdict.FIXED], 5000, [verdict.BETTER_FEATURES, verdict.ADAPT]),
        ("timm/resnet18.a1_in1k", [verdict.EQUAL_PARTS], 5000, [verdict.ADAPT]),
        ("microsoft/xclip-base-patch32", [verdict.FIXED], 5000, [verdict.ADAPT]),
        ("google/siglip-base-patch16-224", [verdict.FIXED], 5000, [verdict.ADAPT]),
        ("microsoft/xclip-base-patch32", [], 600, [verdict.ADAPT]),
        ("microsoft/xclip-base-patch32", [], 5000, []),
        ("pixels", [], 600, []),
        (None, [verdict.FIXED], 600, []),
    ],
)
def test_another_encoder_and_adapting_are_advised_only_where_they_could_help(
    encoder, unbeaten, events, expected
):
    origin = {"encoder": encoder} if encoder else None
    assert verdict.other_ways(origin, unbeaten, events) == expected


def test_the_floors():
    texts = [
        ("a cat naps", "a dog runs", "a dog runs far"),
        ("one dog runs",),
        ("birds sing",),
        ("rain falls",),
    ]
    means = np.float32([[1, 0], [0.9, 0.1], [0, 1], [0, 2]])
    floors = Floors([KnownEvent("v", 5, mean, own, ()) for mean, own in zip(means, texts, strict=True)])
    video = SimpleNamespace(features=np.float32([[1, 0], [0, 2]]), duration=10)
    assert [e.sentence for e in floors.nearest(video, [Event(0, 4), Event(6, 9)], 2)] == [
        "a dog runs",
        "rain falls",
    ]
    assert floors.fixed_sentence() == "a dog runs"
    assert floors.equal_parts(9) == [Event(0, 4.5), Event(4.5, 9)]


def test_text_stays_text_in_the_report():
    text = "<script>alert(1)</script>"
    page = report_page(Report(text, [text], [text], samples=[Sample(text, 0, 1, text, text, [text])]))
    assert "<script" not in page and page.count("&lt;script&gt;") == 8


def test_devices_are_named_and_checked_before_training(monkeypatch, caplog):
    def announce(device, *changes):
        strategy = SimpleNamespace(extended=SimpleNamespace(worker_devices=[device]), num_replicas_in_sync=1)
        Cluster(strategy).announce(
            catalog.with_defaults(load_recipe("das", ["deterministic=true", *changes]))
        )

    monkeypatch.setattr("shutil.which", lambda name: f"/usr/bin/{name}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(DvcError, match="no deterministic GPU kernels"):
        announce("/device:GPU:0")
    announce("/device:GPU:0", "captioner.discriminative_weight=0")
    assert "training on GPU:0" in caplog.text and "sees no GPU" not in caplog.text
    announce("/device:CPU:0")
    assert "sees no GPU" in caplog.text
