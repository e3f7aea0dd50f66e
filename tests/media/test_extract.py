import json
import os
import shutil

import numpy as np
import pytest

from dvc_tf.captioning.inputs import read_features
from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.features.source import open_features
from dvc_tf.media import features
from dvc_tf.records.origin import Origin
from dvc_tf.workflows import demo_data
from dvc_tf.workflows.extract import extract
from tests.media import tiny_xclip
from tests.media.films import film, truncate
from tests.media.test_features import tiny_resnet

pytestmark = pytest.mark.usefixtures("messages")


@pytest.fixture
def videos(tmp_path):
    film(tmp_path / "videos" / "v_a-b c.1.mp4")
    film(tmp_path / "videos" / "deeper" / "视频[1].MKV", 1, format="matroska")
    (tmp_path / "videos" / "._v_a-b c.1.mp4").write_bytes(b"macOS")
    (tmp_path / "videos" / "captions.csv").write_text("video,start,end,sentence\n")
    return tmp_path / "videos"


def test_the_command_writes_features_that_can_be_read_and_made_again(videos, tmp_path, capsys):
    assert (
        main(["extract", str(videos), "--out", str(tmp_path / "f"), "--encoder", "pixels", "--fps", "2"]) == 0
    )
    printed = capsys.readouterr()
    assert "2 videos extracted" in printed.out and "captions.csv" in printed.err
    source = open_features(tmp_path / "f")
    assert sorted(source.ids()) == ["v_a-b c.1", "视频[1]"]
    assert source.origin == features.make_origin("pixels", 2).to_json()
    rows, duration = features.extract_features(videos / "v_a-b c.1.mp4", Origin.of(source.origin))
    assert np.array_equal(source.read("v_a-b c.1"), rows) and source.duration("v_a-b c.1") == duration == 3
    assert source.read("视频[1]").shape == (1, 91)
    assert json.loads((tmp_path / "f" / "视频[1].meta.json").read_text())["shots"] == 1


def test_a_rerun_does_only_what_is_new_changed_or_unfinished(videos, tmp_path):
    out = tmp_path / "f"
    for name in ["changed", "unfinished"]:
        film(videos / f"{name}.mp4")
    extract(videos, out, encoder="pixels", fps=2)
    film(videos / "changed.mp4", 50)
    film(videos / "new.mp4")
    (out / "unfinished.meta.json").unlink()
    again = extract(videos, out)
    assert again.extracted == ("changed", "new", "unfinished") and len(again.skipped) == 2
    assert len(np.load(out / "changed.npy")) == 10
    assert extract(videos.rename(tmp_path / "moved"), out).extracted == ()


def test_bad_files_are_named_and_do_not_stop_the_others(videos, tmp_path, capsys):
    truncate(film(videos / "cut.mp4"))
    (videos / "empty.mp4").touch()
    (videos / "dangling.mp4").symlink_to("nowhere")
    assert main(["extract", str(videos), "--out", str(tmp_path / "f"), "--encoder", "pixels"]) == 1
    error = capsys.readouterr().err
    assert all(words in error for words in ["3 of 5", "cut.mp4", "truncated", "empty.mp4", "dangling.mp4"])
    assert sorted(open_features(tmp_path / "f").ids()) == ["v_a-b c.1", "视频[1]"]


def test_a_name_that_is_not_unicode_does_not_stop_the_others(videos, tmp_path):
    try:
        shutil.copy(videos / "v_a-b c.1.mp4", videos / os.fsdecode(b"caf\xe9.mp4"))
    except OSError:
        pytest.skip("this file system allows only Unicode names")
    with pytest.raises(DvcError, match=r"(?s)1 of 3.*caf.*UTF-8"):
        extract(videos, tmp_path / "f", encoder="pixels")
    assert len(open_features(tmp_path / "f").ids()) == 2


def test_features_of_different_kinds_are_never_mixed(videos, tmp_path):
    out = tmp_path / "f"
    extract(videos, out, encoder="pixels")
    before = {path: path.read_bytes() for path in out.glob("[!.]*")}
    for options in [{"fps": 2}, {"encoder": tiny_resnet(tmp_path / "net")}]:
        with pytest.raises(DvcError, match="pixels at 1 fps, and cannot be mixed"):
            extract(videos, out, **options)
    assert {path: path.read_bytes() for path in out.glob("[!.]*")} == before
    (out / "origin.json").unlink()
    with pytest.raises(DvcError, match="did not write"):
        extract(videos, out, encoder="pixels")


def test_a_new_folder_gets_the_best_encoder_and_an_old_one_keeps_its_own(videos, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_TF_MODELS", str(tiny_xclip.write(tmp_path / "xclip-base-patch32").parent))
    assert extract(videos, tmp_path / "new").origin["encoder"] == "microsoft/xclip-base-patch32"
    extract(videos / "deeper", tmp_path / "old", encoder="pixels")
    assert extract(videos, tmp_path / "old").origin["encoder"] == "pixels"


def test_other_weights_under_the_same_name_are_refused(tmp_path):
    extract(film(tmp_path / "a.mp4"), tmp_path / "f", encoder=tiny_resnet(tmp_path / "net"))
    tiny_resnet(tmp_path / "net", seed=1)
    features._pinned.cache_clear()
    for options in ({}, {"encoder": tmp_path / "net"}):
        with pytest.raises(DvcError, match="weights"):
            extract(film(tmp_path / "b.mp4"), tmp_path / "f", **options)
    assert open_features(tmp_path / "f").ids() == ["a"]


def test_a_folder_keeps_its_precision_and_refuses_another(tmp_path, monkeypatch):
    encoder, out = tiny_xclip.write(tmp_path / "net"), tmp_path / "f"
    monkeypatch.setenv("DVC_TF_PRECISION", "float32")
    origin = extract(film(tmp_path / "a.mp4"), out, encoder=encoder).origin
    monkeypatch.setenv("DVC_TF_PRECISION", "int8")
    with pytest.raises(DvcError, match=r"in float32 .* cannot be mixed with .* in int8"):
        extract(film(tmp_path / "b.mp4"), out)
    extract(tmp_path / "b.mp4", tmp_path / "int8", encoder=encoder)
    assert not np.array_equal(np.load(tmp_path / "int8/b.npy"), np.load(out / "a.npy"))
    with pytest.raises(DvcError, match="not all extracted the same way"):
        open_features([out, tmp_path / "int8"])
    assert np.array_equal(
        features.extract_features(tmp_path / "a.mp4", Origin.of(origin))[0], np.load(out / "a.npy")
    )
    monkeypatch.delenv("DVC_TF_PRECISION")
    extract(tmp_path / "b.mp4", out, encoder=encoder)
    assert np.array_equal(np.load(out / "b.npy"), np.load(out / "a.npy"))


def test_a_folder_that_states_no_precision_is_added_to_and_joins_newer_ones(tmp_path):
    encoder, out = tiny_xclip.write(tmp_path / "net"), tmp_path / "f"
    origin = extract(film(tmp_path / "a.mp4"), out, encoder=encoder).origin
    del origin["precision"]
    (out / "origin.json").write_text(json.dumps(origin))
    assert extract(film(tmp_path / "b.mp4"), out, encoder=encoder).origin == origin
    extract(film(tmp_path / "c.mp4"), tmp_path / "newer", encoder=encoder)
    assert open_features([out, tmp_path / "newer"]).ids() == ["a", "b", "c"]


def test_subfolders_of_different_rates_are_not_read_as_one(tmp_path):
    for fps in (1, 2):
        extract(film(tmp_path / f"{fps}.mp4"), tmp_path / "f" / str(fps), encoder="pixels", fps=fps)
    with pytest.raises(DvcError, match="not all extracted the same way"):
        open_features(tmp_path / "f")


def test_features_at_another_rate_than_the_models_are_refused(tmp_path):
    extract(film(tmp_path / "a.mp4"), tmp_path / "f", encoder="pixels", fps=2)
    with pytest.raises(DvcError, match="pixels at 2 fps, but the model was trained on pixels at 1 fps"):
        read_features(str(tmp_path / "f/a.npy"), features.make_origin("pixels"), None, None)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["missing.mp4"], "missing.mp4: no such file"),
        (["empty"], "holds no videos"),
        (["videos", "--encoder", "resnet19"], "no such encoder"),
        (["videos", "--fps", "0"], "frame rate"),
        (["videos", "--encodr", "pixels"], "--encodr"),
    ],
)
def test_slips_are_explained_and_write_nothing(videos, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(videos.parent)
    os.mkdir("empty")
    assert main(["extract", *flags, "--out", "f"]) == 1
    assert cause in capsys.readouterr().err and not os.path.exists("f")


def test_the_demos_captions_can_be_read_off_its_features(tmp_path):
    demo_data.render(tmp_path, train=30, val=2)
    extract(tmp_path / "videos", tmp_path / "f", encoder="pixels")
    source = open_features(tmp_path / "f")
    words = [*demo_data.COLOURS, *demo_data.SHAPES, *demo_data.ACTIONS]

    def table(split):
        events = [(v, e) for v, a in read_annotations(tmp_path / f"{split}.csv").items() for e in a.events]
        assert all(0 <= e.start < e.end <= source.duration(v) <= 30 for v, e in events)
        means = [source.read(v)[int(e.start) : int(e.end)].mean(0) for v, e in events]
        return np.array(means), np.array([[word in e.sentence for word in words] for _, e in events])

    (x, y), (held_x, held_y) = table("train"), table("val")
    probe = np.linalg.solve(x.T @ x + 1e-3 * np.eye(x.shape[1]), x.T @ y)
    assert np.array_equal(held_x @ probe > 0.5, held_y)
