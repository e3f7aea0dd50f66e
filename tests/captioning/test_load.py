"""`dvc_tf.load`: one object before every kind of model."""

import io
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import dvc_tf
from dvc_tf.hub import sessions
from dvc_tf.serving.embedded import running_server
from dvc_tf.timeline import Event
from tests.captioning.stand_in import ORIGIN, rows
from tests.media import films
from tests.pretrained.conftest import tiny_encoder, tiny_folder  # noqa: F401
from tests.pretrained.test_captioner import colour_film
from tests.serving import tiny

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return tiny.export(tmp_path_factory.mktemp("model") / "1", width=ORIGIN["width"], origin=ORIGIN).parent


@pytest.fixture
def videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [colour_film(Path(f"{name}.mp4"), (n, 4), (2 - n, 3 + n)) for n, name in enumerate("abc")]


@pytest.fixture(params=["pretrained", "export", "server"])
def settings(request):
    if request.param == "pretrained":
        request.getfixturevalue("tiny_encoder")
        yield {"pretrained": request.getfixturevalue("tiny_folder")}
    elif request.param == "export":
        yield {"model": request.getfixturevalue("export")}
    else:
        with running_server(request.getfixturevalue("export")) as url:
            yield {"server": url}


def test_every_kind_is_loaded_once_and_threads_get_the_commands_events(settings, videos, monkeypatch):
    expected = [list(video.events) for video in dvc_tf.caption(videos, **settings).videos.values()]
    captioner = dvc_tf.load(**settings)
    monkeypatch.setattr(sessions, "load", None)
    monkeypatch.setattr("tensorflow.saved_model.load", None)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda video: list(captioner.events(video)), videos * 2)) == expected * 2
    with videos[1].open("rb") as file:
        assert list(captioner.events(file)) == expected[1]
    assert list(dvc_tf.caption(videos[0], model=captioner).videos["a"].events) == expected[0]
    assert {event.labelled_by for events in expected for event in events} == {"model"}
    given = captioner.events(videos[0], spans=[(3, 4), (0.5, 2)])
    assert [(event.start, event.end) for event in given] == [(3, 4), (0.5, 2)]


def test_events_come_as_they_are_found(tiny_encoder, videos):  # noqa: F811
    Path("counting.py").write_text(
        "import dvc_tf\n"
        "class Counting(dvc_tf.Describer):\n"
        "    asked = 0\n"
        "    def describe(self, request):\n"
        "        Counting.asked += 1\n"
        "        return [f'Picture number {Counting.asked} is shown.']\n"
    )
    events = dvc_tf.load(describer="counting:Counting", detail="fine").events(videos[0])
    assert next(events).sentence == "Picture number 1 is shown."
    assert sys.modules["counting"].Counting.asked == 1
    assert [event.sentence for event in events] == ["Picture number 2 is shown."]


def test_the_docs_describer_runs(tiny_encoder, videos, run):  # noqa: F811
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    Path("brightness.py").write_text(next(block for block in code if "dvc_tf.Describer" in block))
    status, out, _ = run(videos[0], "--describer", "brightness:Brightness", "--format", "srt")
    assert status == 0 and "The picture is dark." in out


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent:X", "cannot import"), ("os:getcwd", "not a class"), ("dvc_tf:Describer", "a describe method")],
)
def test_what_is_no_describer_is_named(name, cause):
    with pytest.raises(dvc_tf.DvcError, match=cause):
        dvc_tf.load(describer=name)


@pytest.mark.parametrize(
    ("said", "outcome"),
    [
        ("A wall is red.", "A wall is red."),
        ([" "], "Not described."),
        (None, "must return"),
        (1.0, "not 1.0"),
    ],
)
def test_a_describer_is_held_to_the_interface(tiny_encoder, videos, said, outcome):  # noqa: F811
    class Own(dvc_tf.Describer):
        def describe(self, request):
            return said

    try:
        assert next(dvc_tf.load(describer=Own).events(videos[0])).sentence == outcome
    except dvc_tf.DvcError as error:
        assert outcome in str(error) and "Own" in str(error) and not outcome.endswith(".")


@pytest.mark.parametrize(
    "spans",
    [(0, 2), [(0, 2, 3)], [(0, None)], [(2, 1)], [(0, float("nan"))], [(0, 1)] * 2, [(0, 1), (9, 10)], []],
)
def test_no_span_goes_unanswered(run, model, spans):
    with pytest.raises(dvc_tf.DvcError, match="span"):
        list(dvc_tf.load("stand-in").events(rows("a.npy"), duration=np.float32(4), spans=spans))


def test_a_loaded_model_is_known_by_the_files_that_it_was_loaded_from(run, model):
    weights = Path(rows("stand-in/x.npy")).with_name("weights-1.npz")
    weights.write_text("first")
    first = dvc_tf.load("stand-in")
    weights.write_text("other")
    assert first.identity(None) != dvc_tf.load("stand-in").identity(None)


def test_open_files_of_other_kinds(run, model):
    captioner = dvc_tf.load("stand-in")
    with open(rows("a.npy"), "rb") as file:
        assert list(captioner.events(file, duration=2)) == [Event(0, 2, "4 rows é", labelled_by="model")]
    assert len(list(captioner.events(io.BytesIO(films.film(Path("a.mkv")).read_bytes())))) == 1
    with pytest.raises(dvc_tf.DvcError, match=r"^the open file: not a video"):
        list(captioner.events(io.BytesIO(b"some text")))
    Path("origin.json").write_text('{"encoder": "other"}')
    with open("a.npy", "rb") as file, pytest.raises(dvc_tf.DvcError, match="come from other"):
        list(captioner.events(file, duration=2))
    with pytest.raises(dvc_tf.DvcError, match='"rb"'):
        list(captioner.events(file))
    with open("a.mkv") as text, pytest.raises(dvc_tf.DvcError, match='"rb"'):
        list(captioner.events(text))
    with pytest.raises(dvc_tf.DvcError, match="has its settings already"):
        dvc_tf.caption("a.mkv", model=captioner, detail="fine")


def test_it_prints_nothing_even_on_a_terminal(export, tiny_folder, tiny_encoder, videos):  # noqa: F811
    script = (
        "import sys, dvc_tf\n"
        "for captioner in dvc_tf.load(sys.argv[1]), dvc_tf.load(pretrained=sys.argv[2]):\n"
        "    assert all(list(captioner.events(name + '.mp4')) for name in 'abc')\n"
        "    assert list(captioner.events('a.mp4', spans=[(1, 99)]))\n"  # This warns.
        "print('done')\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", script, export, tiny_folder]
    subprocess.run(command, stdout=terminal, stderr=terminal, env=environment, timeout=300)
    assert os.read(screen, 10_000) == b"done\r\n"
    os.close(screen), os.close(terminal)
