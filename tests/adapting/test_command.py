"""`dvc-tf adapt`, with models of a few thousand weights."""

import dataclasses
import json
import os
import shutil
from pathlib import Path

import pytest

import dvc_tf
from dvc_tf.adapting import cache, tuning, verdict
from dvc_tf.adapting.student import Student
from dvc_tf.captioning.pretrained.adaptation import Adaptation
from dvc_tf.cli.main import main
from dvc_tf.hub.smolvlm import SmolVlm
from dvc_tf.media import encoders
from tests.adapting import rooms
from tests.serving.calls import call
from tests.serving.test_videos import serving

pytestmark = pytest.mark.usefixtures("quick_graphs")
SCHEDULE = tuning.Schedule(rank=8, learning_rate=0.02, passes=40, rounds=2)


@pytest.fixture
def adapt(tiny_folder, tiny_encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tuning, "Schedule", lambda: SCHEDULE)

    def run(labels, *more):
        options = [
            "--videos",
            "videos",
            "--pretrained",
            str(tiny_folder),
            "--cache",
            "cache",
            "--out",
            "model",
        ]
        status = main(["adapt", rooms.save(labels), *options, "--runner=FnApiRunner", *more])
        return status, *capsys.readouterr()

    return run


def told(events):
    return [(event.start, event.end, event.sentence) for event in events]


def test_it_learns_the_words_and_the_events_and_reuses_its_work(adapt, tiny_folder, monkeypatch):
    labels = rooms.labelled(6)
    labels["v0"]["sentences"][0] = "A red cat <script>"
    status, out, _ = adapt(labels)
    assert status == 0 and "keeps what it learnt" in out and "events are nearer to yours, of about 4 s" in out
    sentences = rooms.film("new.mp4", 99)
    expected = [(4 * n, 4 * n + 4, f"{sentence}.") for n, sentence in enumerate(sentences)]
    assert told(dvc_tf.load("model").events("new.mp4")) == expected
    assert told(dvc_tf.load(pretrained=tiny_folder).events("new.mp4")) != expected
    with serving("model") as url:
        served = call(url, Path("new.mp4").read_bytes())[1]["results"]["video"]
    assert [event["sentence"] for event in served] == [
        e.sentence for e in dvc_tf.load("model").events("new.mp4")
    ]

    [stored] = Path("model").glob("[!.]*")
    assert not any(word in stored.read_bytes() for word in (b"wall", b"door", b"script"))
    page = Path("model-report.html").read_text()
    assert all(word in page for word in ("Before", "After", "Your label", "data:image/jpeg"))
    assert "<script>" not in page

    watched, seen, watch, see = [], [], Student._watch, SmolVlm.see
    monkeypatch.setattr(
        Student, "_watch", lambda self, video: watched.append(video.name) or watch(self, video)
    )
    monkeypatch.setattr(SmolVlm, "see", lambda self, frame: seen.append(watched[-1]) or see(self, frame))
    monkeypatch.setattr("dvc_tf.adapting.teaching.teach", lambda *_: None)
    labels["v1"]["sentences"][0] = "A wall on a door"
    learnt = stored.read_bytes()
    assert adapt(labels)[0] == 0 and not watched
    assert Path("model/adapter.safetensors.bak").read_bytes() == learnt
    assert any(
        "A wall on a door" in cache.read_said(str(f.parent), f.name[:32]) for f in Path().rglob("*.said.*")
    )
    assert adapt(labels | rooms.labelled(1, first=6))[0] == 0
    assert "v6" in watched and len(watched) <= 2  # One more may be held out now.
    lost = next(Path("cache").rglob("*.seen.tfrecord"))
    lost.unlink()
    assert adapt(json.loads(Path("labels.json").read_text()))[0] == 0 and lost.exists()


def test_what_does_not_gain_stays_as_without_training(adapt, tiny_folder, monkeypatch):
    """The labels' events are those that it finds anyway, and the adapter is made to lose."""
    labels = rooms.labelled(7)
    for video in labels.values():
        video |= {"timestamps": [[0, 8], [8, 16], [16, 24]], "sentences": video["sentences"][::2]}
    monkeypatch.setattr(tuning, "Schedule", lambda: dataclasses.replace(SCHEDULE, passes=1, rounds=1))
    vaguer = verdict.Verdict(50, "CIDEr", verdict.Scores(0.4, 0.9), verdict.Scores(0.5, 0.6))
    monkeypatch.setattr(verdict, "judge", lambda *_: vaguer)
    status, out, _ = adapt(labels)
    assert status == 0 and "grew vaguer" in out and "The events did not gain" in out
    assert not Adaptation.load("model").adapter
    untrained = dvc_tf.load(pretrained=tiny_folder).events("videos/v0.mp4")
    assert list(dvc_tf.load("model").events("videos/v0.mp4")) == list(untrained)

    stored = Path("model/adapter.safetensors").read_bytes()
    assert main(["caption", "videos/v0.mp4", "--model", "model", "--prompt", "x"]) == 1
    for content, cause in [
        (stored[:40], "damaged"),
        (stored.replace(rb"version\":1", rb"version\":7"), "upgrade dvc-tf"),
        (stored.replace(Adaptation.load("model").settings.base.digest.encode(), 64 * b"0"), "other weights"),
    ]:
        Path("model/adapter.safetensors").write_bytes(content)
        with pytest.raises(dvc_tf.DvcError, match=cause):
            dvc_tf.load("model")


def test_a_stored_model_of_format_1_gives_its_events(tiny_folder, tiny_encoder, tmp_path):
    shutil.copytree(tiny_folder, Path(os.environ["DVC_TF_MODELS"]) / "tiny-smolvlm")
    sentences = rooms.film(tmp_path / "new.mp4", 99)
    events = dvc_tf.load(Path(__file__).with_name("format-1")).events(tmp_path / "new.mp4")
    assert told(events) == [(4 * n, 4 * n + 4, f"{sentence}.") for n, sentence in enumerate(sentences)]


def as_drafts(labels, checked):
    def events(video):
        pairs = zip(video["timestamps"], video["sentences"], strict=True)
        return [{"timestamp": span, "sentence": text, "checked": checked(span)} for span, text in pairs]

    results = {name: events(video) for name, video in labels.items()}
    return {"results": results, "dvc_tf": {"labels": "model-labelled"}}


def with_sentence(labels, text):
    return {name: video | {"sentences": [text] * 6} for name, video in labels.items()}


def test_refusals_come_before_any_long_work(adapt, monkeypatch):
    labels = rooms.labelled(4)
    monkeypatch.setattr(encoders, "find", None)
    copies = dict.fromkeys(("c1", "c2", "c3"), labels["v0"])
    for name in copies:
        shutil.copy("videos/v0.mp4", f"videos/{name}.mp4")
    for given, cause in [
        (labels | {"absent": labels["v0"]}, "no file for 1 of the 5 labelled videos: absent"),
        (dict(list(labels.items())[:3]), "too few labels: 18 events in 3 videos"),
        (copies | {"v0": labels["v0"]}, "24 events in 1 videos"),
        (as_drafts(labels, lambda span: span[0] == 0), "Check more drafts"),
        (with_sentence(labels, "ein Mann öffnet die Tür"), "not English"),
        (with_sentence(labels, "wall " * 200), "the limit is 600"),
    ]:
        status, _, err = adapt(given)
        assert status == 1 and cause in err
    Path("model").mkdir(exist_ok=True), Path("model/run.json").touch()
    assert "it holds a run" in adapt(labels)[2] and not Path("cache").exists()


def test_a_video_that_fails_is_named_and_the_others_are_kept(adapt, monkeypatch):
    watch = Student._watch
    monkeypatch.setattr(Student, "_watch", lambda self, v: watch(self, v) if v.name != "v1" else 1 / 0)
    status, _, err = adapt(rooms.labelled(4))
    assert status == 1 and "v1.mp4: ZeroDivisionError" in err
    assert "3 videos are in the cache" in adapt(json.loads(Path("labels.json").read_text()))[2]
    assert not Path("model/adapter.safetensors").exists()
