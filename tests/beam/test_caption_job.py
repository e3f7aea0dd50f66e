import json
from pathlib import Path

import pytest

from dvc_tf.cli.main import main
from dvc_tf.errors import Unavailable
from dvc_tf.media.features import make_origin
from dvc_tf.timeline import Event, Evidence
from tests.media import films

RUNNER = "--runner=FnApiRunner"


class StandIn:
    """Says how many rows it was given, and is `Unavailable` for a video of `fatal` rows."""

    def __init__(self):
        origin = make_origin("pixels").to_json()
        self.description = {"feature_width": origin["width"], "feature_origin": origin, "max_events": 2}
        self.seen, self.fatal = [], None

    def caption(self, clips):
        [rows] = [len(clip.features) for clip in clips]
        if rows == self.fatal:
            raise Unavailable("the model has gone")
        self.seen.append(rows)
        return [[Event(0.1, 0.7, f"{rows} rows é", 0.3, (Evidence("a", 0.25),))]]


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for seconds in (1, 2, 3):
        films.film(Path(f"videos/{seconds}.mp4"), 10 * seconds)
    backend = StandIn()
    monkeypatch.setattr("dvc_tf.captioning.trained.open_backend", lambda *_: backend)
    return backend


def run(*arguments):
    return main(["caption", "videos", "--model", "stand-in", *arguments])


@pytest.mark.parametrize("out", [["--out", "{}/all.json", "--summary"], ["--out", "{}", "--format", "vtt"]])
def test_a_runner_gives_the_same_files_and_messages(model, capsys, out):
    Path("videos/0.mp4").write_text("some text")
    seen = []
    for folder, flags in (("plain", []), ("spread", [RUNNER])):
        assert run(*(word.format(folder) for word in out), *flags) == 1
        files = {str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}
        seen.append((files, capsys.readouterr()))
    assert seen[0] == seen[1] and "videos/0.mp4: not a video" in seen[0][1].err
    assert (b"summaries" in files.get("all.json", b"")) == ("--summary" in out)


def test_what_was_finished_before_a_failure_is_kept(model, capsys):
    model.fatal = 3
    assert run("--out", "all.json", RUNNER) == 1
    assert capsys.readouterr().err.endswith("dvc-tf: error: the model has gone\n")
    model.fatal = None
    assert run("--out", "all.json", "--resume", RUNNER) == 0
    assert sorted(model.seen) == [1, 2, 3] and Path("all.json").read_text().count("rows é") == 3


@pytest.mark.parametrize(
    ("flags", "words"), [([RUNNER], "give --out"), (["--formt=srt"], "arguments: --formt")]
)
def test_mistakes_are_named(model, capsys, flags, words):
    assert run(*flags) == 1 and words in capsys.readouterr().err


def test_a_summary_is_added_to_finished_videos_without_the_model(model):
    for flags in ([], ["--summary"], []):
        assert run("--out", "all.json", "--resume", *flags) == 0
    assert sorted(model.seen) == [1, 2, 3]
    summaries = json.loads(Path("all.json").read_text())["dvc_tf"]["summaries"]
    assert sorted(summaries) == ["1", "2", "3"] and "rows é" in summaries["1"][0]["text"]
