import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dvc_tf import storage
from dvc_tf.captioning import stamps
from dvc_tf.captioning.pretrained import local
from dvc_tf.captioning.pretrained.captioner import PretrainedCaptioner
from dvc_tf.captioning.resume import Output
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.formats.outputs import FORMATS
from dvc_tf.hub import download
from dvc_tf.media import encoders
from dvc_tf.storage import digests
from dvc_tf.timeline import Event, Statement, Timeline
from dvc_tf.workflows.caption import caption
from tests.captioning.stand_in import MODEL, rows
from tests.media import films

OPTIONS = (*MODEL, "--duration", 2)
SHARED = [format for format, entry in FORMATS.items() if not entry.one_video]


@pytest.fixture
def seen(model, run):
    """The row counts of the inputs that were captioned. SIGTERM comes with one of 9 rows, once."""
    counts, signals = [], [signal.SIGTERM]

    def find(clip):
        if len(clip.features) == 9 and signals:
            signal.raise_signal(signals.pop())
        counts.append(len(clip.features))
        return [Event(0.0, 1.0, f"{counts[-1]} rows")]

    model.find = find
    return counts


def correct(path, old="4 rows", new="4 mended"):
    content = Path(path).read_bytes()
    assert old.encode() in content
    Path(path).write_bytes(content.replace(old.encode(), new.encode()))


@pytest.mark.parametrize("format", FORMATS)
def test_a_folder_goes_on_and_keeps_corrections(run, seen, format):
    rows("in/a.npy"), rows("in/b.npy", 5), rows("in/c.npy", 9)
    command = ("in", *OPTIONS, "--format", format, "--out", "out")
    with pytest.raises(SystemExit, match="143"):
        run(*command)
    a, b, c = (Path("out", name + FORMATS[format].extension) for name in "abc")
    correct(a)
    mended = a.read_bytes()
    b.unlink()
    assert run(*command, "--resume")[0] == 0
    assert seen == [4, 5, 5, 9] and a.read_bytes() == mended and b.exists() and c.exists()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("format", SHARED)
@pytest.mark.parametrize("first", ["a", " e\u0301  1.mp4"])
def test_one_file_goes_on_and_keeps_corrections(run, seen, format, first):
    out = "all.srt"  # --format overrules the ending.
    inputs = (rows(f"{first}.npy"), rows("b.npy", 9), *OPTIONS, "--format", format)
    with pytest.raises(SystemExit):
        run(*inputs, "--out", out)
    correct(out)
    assert run(*inputs, "--out", out, "--resume")[0] == 0
    assert seen == [4, 9]
    assert Path(out).read_bytes().decode() == run(*inputs)[1].replace("4 rows", "4 mended")


@pytest.mark.parametrize("format", FORMATS)
def test_a_finished_file_is_not_touched(run, seen, format):
    out = "o" + FORMATS[format].extension
    run(rows("a.npy"), *OPTIONS, "--out", out)
    correct(out)
    before = os.stat(out)
    result = caption("a.npy", model="stand-in", duration=2.0, out=out, resume=True)
    assert seen == [4] and result.videos["a"].events[0].sentence == "4 rows"
    assert (os.stat(out).st_ino, os.stat(out).st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("format", SHARED)
def test_videos_of_earlier_runs_stay(run, seen, format):
    out = "o" + FORMATS[format].extension
    run(rows("a.npy"), *OPTIONS, "--out", out)
    run(rows("b.npy", 5), *OPTIONS, "--out", out, "--resume")
    assert Path(out).read_bytes().decode() == run("a.npy", "b.npy", *OPTIONS, "--format", format)[1]


def test_what_a_person_adds_to_json_stays(run, seen):
    run(rows("a.npy"), *OPTIONS, "--out", "o.json")
    document = json.loads(Path("o.json").read_text())
    document["results"]["a"][0] |= {"sentence": "mine", "labelled_by": "person", "checked": True}
    document["external_data"]["details"] = "my own"
    Path("o.json").write_text(json.dumps(document))
    run("a.npy", rows("b.npy", 5), *OPTIONS, "--out", "o.json", "--resume")
    merged = json.loads(Path("o.json").read_text())
    assert merged["results"]["a"] == document["results"]["a"]
    assert merged["external_data"] == document["external_data"] and "labels" not in merged["dvc_tf"]
    assert merged["results"]["b"][0]["labelled_by"] == "model"


def test_an_unreadable_file_is_refused_before_the_work(run, seen):
    run(rows("a.npy"), *OPTIONS, "--out", "o.json")
    correct("o.json", '"4 rows"', '"4 rows')
    status, _, err = run("a.npy", rows("b.npy", 5), *OPTIONS, "--out", "o.json", "--resume")
    assert status == 1 and "error: o.json: " in err and "mend it" in err and seen == [4]


def test_a_part_replaces_no_older_file_and_is_not_lost(run, seen):
    run(rows("old.npy", 3), *OPTIONS, "--out", "o.json")
    old = Path("o.json").read_bytes()
    command = (rows("a.npy"), rows("b.npy", 9), *OPTIONS, "--out", "o.json")
    with pytest.raises(SystemExit):
        run(*command)
    assert Path("o.json").read_bytes() == old
    run(*command, "--resume")
    assert seen == [3, 4, 9] and list(json.loads(Path("o.json").read_text())["results"]) == ["old", "a", "b"]


@pytest.mark.parametrize("change", ["rows", "weights", "option", "spans", "replaced", "journal", "no resume"])
def test_what_has_changed_is_captioned_again(run, model, seen, change):
    weights = Path(rows("stand-in/x.npy")).with_name("weights-1.npz")
    weights.write_text("first")
    command = [rows("a.npy"), *OPTIONS, "--out", "o.srt"]
    run(*command)
    if change == "rows":
        np.save("a.npy", 2 * np.load("a.npy"))
    elif change == "weights":
        weights.write_text("other")
    elif change == "option":
        command += ["--duration", 3]
    elif change == "spans":
        Path("e.csv").write_text("video,start,end,sentence\na,0,1,x\n")
        command += ["--events", "e.csv"]
    elif change == "replaced":
        run(rows("b.npy", 5), *command[1:])
    elif change == "journal":
        next(Path(".captioned").iterdir()).write_text("[")
    assert run(*command, *([] if change == "no resume" else ["--resume"]))[0] == 0
    assert "Given" in Path("o.srt").read_text() if change == "spans" else seen.count(4) == 2


def test_a_moved_folder_of_videos_still_resumes(run, seen):
    films.film(Path("here/in/a.mp4"))
    run("here/in", *MODEL, "--out", "here/out")
    os.rename("here", "there")
    os.utime("there/in/a.mp4", (0, 0))
    assert (
        "1 of 1 inputs are already finished" in run("there/in", *MODEL, "--out", "there/out", "--resume")[2]
    )
    films.film(Path("there/in/a.mp4"), 20)
    run("there/in", *MODEL, "--out", "there/out", "--resume")
    assert seen == [6, 4]


def test_an_endpoint_resumes_by_its_options_and_its_key_is_in_no_file(run, monkeypatch):
    asked = []
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-1")
    monkeypatch.setattr(PretrainedCaptioner, "announce", lambda *_: None)
    monkeypatch.setattr(PretrainedCaptioner, "read", lambda *_: (3.0, asked.append(1) or [Event(0, 1, "x")]))
    command = [films.film(Path("a.mp4")), "--endpoint", "http://127.0.0.1:1/v1", "--endpoint-model", "m"]
    changes = [[], ["--context", "a"], ["--prompt", "a"], ["--language", "a"], ["--detail", "fine"]]
    for count, change in enumerate([*changes, ["--skip-idle"], ["--endpoint-model", "n"]], 1):
        command += change
        for _ in range(2):
            assert run(*command, "--out", "o.json", "--resume")[0] == 0 and len(asked) == count
    assert not any(b"sk-secret" in file.read_bytes() for file in Path().rglob("*") if file.is_file())


def test_every_byte_of_a_small_file_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_SAMPLE_BYTES", 4)
    for size in (1, 4, 5, 30, 255, 256):
        seen = set()
        for index in range(size + 1):
            (tmp_path / "f").write_bytes(bytes(i == index for i in range(size)))
            seen.add(digests.sampled(str(tmp_path / "f")))
        assert len(seen) == size + 1


@pytest.mark.parametrize("out", ["o.json", "o.csv", "o.txt", "{s3}/o.json"])
def test_commands_that_add_to_one_file_at_once_lose_nothing(run, model, request, out):
    out = out.format(s3=request.getfixturevalue("s3")) if "{" in out else out
    names, together = ["abc", "def", "agh"], threading.Barrier(3, timeout=60)
    for name in "abcdefgh":
        rows(f"{name}.npy", 5 if name in "cfh" else 4)

    def find(clip):
        if len(clip.features) == 5:
            together.wait()
        return [Event(0.0, 1.0, "rows")]

    def add(own):
        return caption([f"{name}.npy" for name in own], model="stand-in", duration=2.0, out=out, resume=True)

    model.find = find
    with ThreadPoolExecutor(3) as pool:
        assert not any(result.failures for result in pool.map(add, names))
    assert sorted(read_captions(out).videos) == list("abcdefgh")
    model.find = None
    assert list(add("abcdefgh").videos) == list("abcdefgh")
    assert not [name for name in storage.list_files(os.path.dirname(out) or ".") if ".bak" in name]


def test_corrections_that_were_merged_stay_a_persons(run, seen):
    run(rows("a.npy"), *OPTIONS, "--out", "o.json")
    correct("o.json")
    run(rows("b.npy", 5), *OPTIONS, "--out", "o.json", "--resume")
    os.remove("o.json.bak")
    run(rows("c.npy", 6), *OPTIONS, "--out", "o.json", "--resume")
    assert "4 mended" in Path("o.json").read_text() and not Path("o.json.bak").exists()
    shutil.copy("o.json", merged := Path("merged"))
    run(rows("a.npy", 7), *OPTIONS, "--out", "o.json", "--resume")
    assert Path("o.json.bak").read_bytes() == merged.read_bytes()
    shutil.copy("o.json", merged)
    run("b.npy", *OPTIONS, "--out", "o.json")
    assert Path("o.json.bak2").read_bytes() == merged.read_bytes()


def test_an_unwritten_result_of_other_options_replaces_no_correction(run, seen):
    run(rows("a.npy"), *OPTIONS, "--out", "o.json")
    correct("o.json")
    Output("o.json", "json", False, shared=True).add("a", "another stamp", Timeline((), 2.0))
    run("a.npy", rows("b.npy", 5), *OPTIONS, "--out", "o.json", "--resume")
    assert "4 mended" in Path("o.json").read_text()


def test_all_of_a_video_survives_the_journal_and_a_workers_result(run):
    from dvc_tf.captioning.spread import _OUTCOME

    event = Event(0.0, 1.0, "x", unsure=True)
    summary = (Statement("y", ((0.0, 1.0), (1.5, 2.0))),)
    video = Timeline((event,), 2.0, speech=(replace(event, unsure=False),), summary=summary)
    Output("o.json", "json", False).add("a", "stamp", video)
    assert Output("o.json", "json", True).finished("a", "stamp") == video
    sent = json.dumps(_OUTCOME.dump_python(("stamp", video), mode="json"))
    assert _OUTCOME.validate_python(json.loads(sent)) == ("stamp", video)


def test_other_weights_under_one_name_get_another_stamp(tmp_path, monkeypatch):
    name = "openai/whisper-base"
    monkeypatch.setenv(download.MODELS_VARIABLE, str(tmp_path))
    monkeypatch.setattr(digests, "_SAMPLE_BYTES", 1)
    seen = [stamps.of_pretrained(name)]
    (tmp_path / "whisper-base").mkdir()
    for weights in (bytes(1000), b"\0\1" + bytes(998)):
        (tmp_path / "whisper-base" / download.WEIGHTS).write_bytes(weights)
        seen.append(stamps.of_pretrained(name))
    (tmp_path / "whisper-base" / "README.md").touch()
    assert len(set(seen)) == 3 and stamps.of_pretrained(name) == seen[-1]


@pytest.mark.parametrize("change", ["precision", "encoder", "describer"])
def test_other_pretrained_networks_caption_again(run, monkeypatch, change):
    asked, command = [], [films.film(Path("a.mp4")), "--out", "o.json", "--resume"]
    monkeypatch.setattr(PretrainedCaptioner, "announce", lambda *_: None)
    monkeypatch.setattr(PretrainedCaptioner, "read", lambda *_: (3.0, asked.append(1) or [Event(0, 1, "x")]))
    monkeypatch.setenv(download.MODELS_VARIABLE, "shelf")
    monkeypatch.setenv("DVC_TF_PRECISION", "int8")
    assert run(*command)[0] == run(*command)[0] == 0 and len(asked) == 1
    if change == "precision":
        monkeypatch.setenv("DVC_TF_PRECISION", "float32")
    else:
        name = encoders.ENCODERS[encoders.BEST].source if change == "encoder" else local.DEFAULT_MODEL
        storage.write_bytes(Path("shelf", Path(name).name, download.WEIGHTS), b"others")
    assert run(*command)[0] == 0 and len(asked) == 2


def test_resuming_needs_an_output(run, model):
    assert "give --out" in run(rows("a.npy"), *OPTIONS, "--resume")[2]
