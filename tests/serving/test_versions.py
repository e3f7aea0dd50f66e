import shutil
import weakref

import numpy as np
import pytest

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import protocol
from dvc_tf.serving.local import ExportedModel
from dvc_tf.serving.servable import Servable
from dvc_tf.serving.versions import Versions
from dvc_tf.serving.warmup import read_warmup, write_warmup
from tests.serving import tiny


def served(versions):
    with versions.lease(None) as (version, _):
        return version


def test_only_numbered_folders_count_and_by_value(model_base, tiny_exports):
    for name in ("9", "10", ".tmp-abc-11", "12-old", "٣٣"):
        tiny.publish(tiny_exports["one"], model_base, name)
    (model_base / ".lock").touch()
    (model_base / "99").touch()
    assert Versions(model_base).states() == {10: ("AVAILABLE", "")}
    assert ExportedModel(model_base).folder == str(model_base / "10")
    assert ExportedModel(model_base / "9").folder == str(model_base / "9")


DAMAGE = {
    "no graph": lambda folder: (folder / "saved_model.pb").unlink(),
    "cut graph": lambda folder: (folder / "saved_model.pb").write_bytes(b"\x08\x01\x12\xff"),
    "no weights": lambda folder: shutil.rmtree(folder / "variables"),
    "cut weights": lambda folder: next(folder.glob("variables/*data*")).write_bytes(b"x"),
    "cut warm-up": lambda folder: next(folder.glob("assets.extra/*")).write_bytes(b"x" * 20),
    "failing warm-up": lambda folder: write_warmup(folder, [("none", {})]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_broken_version_is_reported_and_tried_again_once_mended(model_base, tiny_exports, damage):
    versions = Versions(model_base)
    folder = tiny.publish(tiny_exports["two"], model_base, 2)
    DAMAGE[damage](folder)
    versions.poll()
    state, error = versions.states()[2]
    assert (served(versions), state) == (1, "END")
    assert error.startswith(f"{folder}: cannot load") and "\n" not in error
    shutil.copytree(tiny_exports["two"], folder, dirs_exist_ok=True)
    versions.poll()
    assert versions.states() == {2: ("AVAILABLE", ""), 1: ("END", "")}


def test_start_falls_back_past_a_broken_version_and_leaves_it_alone(model_base, monkeypatch):
    (model_base / "2").mkdir()
    versions = Versions(model_base)
    tries = []
    monkeypatch.setattr("dvc_tf.serving.versions.Servable", lambda *args, **_: tries.append(args))
    versions.poll()
    assert served(versions) == 1 and not tries


def test_start_fails_if_no_version_loads(tmp_path):
    (tmp_path / "1").mkdir()
    with pytest.raises(DvcError, match=r"no saved_model\.pb"):
        Versions(tmp_path)


def test_the_loaded_version_outlives_its_folder(model_base):
    versions = Versions(model_base)
    for folder in (model_base / "1", model_base):
        shutil.rmtree(folder)
        versions.poll()
        assert served(versions) == 1


def test_an_old_version_is_freed_after_its_last_request(model_base, tiny_exports):
    versions = Versions(model_base)
    with versions.lease(1) as (_, old):
        graph = weakref.ref(old._session.graph)
        tiny.publish(tiny_exports["two"], model_base, 2)
        versions.poll()
        assert served(versions) == 2 and versions.states()[1][0] == "UNLOADING"
        assert old.run(*protocol.to_request([tiny.clip(3)]))["sentences"][0, 0].startswith(b"one")
    del old
    versions.poll()
    assert versions.states()[1][0] == "END" and graph() is None


def test_warm_up_requests_keep_their_bytes_and_are_replayed(model_base, monkeypatch):
    zeros = protocol.to_request([tiny.Clip(np.zeros((2, 4), np.float32), 1.0)])
    write_warmup(model_base / "1", [zeros, ("describe", {"request": np.zeros(1, np.int32)})])
    assert read_warmup(str(model_base / "1"))[0][1]["features_bytes"].tolist() == [bytes(32)]
    seen = []
    monkeypatch.setattr(Servable, "run", lambda self, signature, inputs: seen.append(signature))
    Versions(model_base)
    assert seen == ["binary", "describe"]


def test_a_model_in_an_object_store_is_read_through_storage(model_base, s3):
    storage.copy_folder(model_base, f"{s3}/model")
    assert ExportedModel(f"{s3}/model").description["feature_width"] == 4
