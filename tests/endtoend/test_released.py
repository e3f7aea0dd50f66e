"""Files that a released version wrote still open, and still give its captions."""

import json
import zipfile
from pathlib import Path

import pytest

import dvc_tf
from dvc_tf.inference.backend import RunModel
from dvc_tf.records.reader import Records
from dvc_tf.serving.local import ExportedModel
from dvc_tf.timeline import Clip


@pytest.fixture(
    scope="module", params=sorted(Path(__file__).with_name("released").glob("*.zip")), ids=lambda p: p.stem
)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / "model [v2]"
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("name", ["das", "tsrm-cmg", "bi-afcg", "small-data", "bi-afcg-model"])
def test_runs_and_exports_give_the_captions_that_they_gave(release, name):
    model = ExportedModel(release / name) if name.endswith("-model") else RunModel([release / name])
    clips = [Clip(record.features, record.duration) for record in Records(release / "records").split("val")]
    actual = [[event.start, event.end, event.sentence] for events in model.caption(clips) for event in events]
    expected = json.loads((release / "captions.json").read_text())[name.removesuffix("-model")]
    assert actual == [pytest.approx(event, abs=1e-3) for event in expected]


def test_the_way_that_large_models_run_gives_them_too(release, monkeypatch):
    monkeypatch.setattr("dvc_tf.serving.execution.SMALL_MODEL", 0)
    test_runs_and_exports_give_the_captions_that_they_gave(release, "bi-afcg-model")
    results = dvc_tf.predict(release / "bi-afcg", release / "records", "val")["results"]
    assert list(results) == Records(release / "records").split("val").ids
    actual = [[*event["timestamp"], event["sentence"]] for events in results.values() for event in events]
    expected = json.loads((release / "captions.json").read_text())["bi-afcg"]
    assert actual == [pytest.approx(event, abs=1e-3) for event in expected]
