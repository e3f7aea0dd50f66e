"""Models from outside the package, and adding one to it."""

import shutil
import sys
from pathlib import Path

import pytest

import dvc_tf
from dvc_tf import DvcError
from dvc_tf.cli.main import main
from dvc_tf.records.reader import Records
from dvc_tf.runs import catalog
from dvc_tf.runs.backend import RunModel
from dvc_tf.runs.rows import load_row_captioner
from dvc_tf.serving.client import connect
from dvc_tf.serving.embedded import running_server
from dvc_tf.timeline import Clip
from tests.training import tiny

pytestmark = pytest.mark.usefixtures("quick_graphs")
RECIPE = """
text: {min_count: 1, max_words: 6}
proposer: {name: "my_module:Halves"}
selector: {name: "my_module:First"}
captioner: {name: "my_module:MyCaptioner", units: 16}
stages: {only: {job: cross_entropy, epochs: 1, min_steps: 120, learning_rate: 0.03}}
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    shutil.copy(Path(__file__).with_name("own_parts.py"), folder / "my_module.py")
    (folder / "mine.yaml").write_text(RECIPE)
    tiny.records(folder / "records")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", sys.path[:])
        assert main(["train", "mine.yaml", "--records", "records", "--out", "run"]) == 0
    return folder


@pytest.fixture(autouse=True)
def _at_home(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setattr(sys, "path", sys.path[:])
    sys.modules.pop("my_module", None)


def test_outside_parts_train_predict_export_and_are_served():
    videos = list(Records("records").split("train"))
    results = dvc_tf.predict("run", "records", "train", events="truth", allow_code=True)["results"]
    assert [tuple(e["sentence"] for e in own) for own in results.values()] == [v.sentences for v in videos]

    clips = [Clip(video.features, video.duration) for video in videos]
    live = RunModel(["run"], allow_code=True).caption(clips)
    assert main(["export", "run", "--out", "model", "--allow-code"]) == 0
    del sys.modules["my_module"]
    with running_server("model") as url:
        served = connect(url).caption(clips)
    assert [(e.start, e.end, e.sentence) for [e] in served] == [
        (0, clip.duration / 2, e.sentence) for clip, [e] in zip(clips, live, strict=True)
    ]
    assert "my_module" not in sys.modules


@pytest.mark.parametrize(
    "opening",
    [
        lambda: dvc_tf.predict("run", "records", "val"),
        lambda: dvc_tf.export("run", "refused"),
        lambda: RunModel(["run"]),
        lambda: dvc_tf.train("mine.yaml", "records", "run"),
        lambda: dvc_tf.train("mine.yaml", "records", "refused", init="run"),
        lambda: dvc_tf.train("run/recipe.yaml", "records", "refused"),
        lambda: dvc_tf.reproduce(["run/recipe.yaml"], "records", "refused"),
        lambda: load_row_captioner("run", False, None),
    ],
    ids=["predict", "export", "model", "resume", "init", "recipe", "reproduce", "division"],
)
def test_a_stored_run_imports_nothing_unless_allowed(opening):
    with pytest.raises(DvcError, match=r"my_module:Halves.*--allow-code"):
        opening()
    assert "my_module" not in sys.modules and not Path("refused").exists()


def test_an_allowed_run_goes_on_and_is_fine_tuned():
    assert main(["train", "mine.yaml", "--records", "records", "--out", "run", "--allow-code"]) == 0
    dvc_tf.train(
        "run/recipe.yaml", "records", "tuned", init="run", overrides=["stages.only=null"], allow_code=True
    )
    old, new = (dvc_tf.predict(run, "records", "val", allow_code=True) for run in ("run", "tuned"))
    assert old == new


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("captioner.name=no_module:X", "cannot import no_module:X"),
        ("captioner.name=my_module:X", "has no attribute 'X'"),
        ("captioner.name=my_module:Halves", "subclass of dvc_tf.training.Captioner"),
        ("selector.name=json:JSONDecoder", "subclass of dvc_tf.training.Selector"),
        ("captioner.size=3", "takes units, rows"),
    ],
)
def test_a_wrong_name_or_option_is_named(change, message):
    with pytest.raises(DvcError, match=message):
        dvc_tf.train("mine.yaml", "records", "refused", overrides=[change])


def test_a_captioner_joins_the_package_by_one_file_and_one_line(monkeypatch, capsys):
    monkeypatch.setitem(catalog.CAPTIONERS, "mine", "tests.endtoend.own_parts:MyCaptioner")
    changes = ["proposer=null", "selector.name=top_k"]
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    assert "bi_afcg, mine" in capsys.readouterr().out
    with pytest.raises(DvcError, match="bi_afcg, mine"):
        dvc_tf.train("mine.yaml", "records", "added", overrides=[*changes, "captioner.name=mien"])
    dvc_tf.train("mine.yaml", "records", "added", overrides=[*changes, "captioner.name=mine"], max_steps=1)
    assert len(dvc_tf.predict("added", "records", "val", events="truth")["results"]) == 5
