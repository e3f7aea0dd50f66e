import json
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.hub import xclip
from dvc_tf.media import encoders
from dvc_tf.moments.pictures import parts, text_encoder
from dvc_tf.records.origin import Origin
from tests.search.conftest import AXES, archive


def found(folder, top):
    return [moment[:3] for moment in dvc_tf.search("a dog", folder, top=top)]


def test_a_moment_spans_its_scene_and_the_next_is_another(tmp_path, text_side):
    archive(tmp_path, a="." * 10 + "d" * 20 + "p" * 12 + "." * 9, b="." * 30)
    assert found(tmp_path, 2) == [("a", 10, 30), ("a", 30, 42)]


def test_a_short_cutaway_does_not_split_a_moment(tmp_path, text_side):
    assert found(archive(tmp_path, a="...." + "d" * 12 + "." + "d" * 12 + "...."), 1) == [("a", 4, 29)]


def test_a_fixed_camera_gives_only_the_seconds_that_fit(tmp_path, text_side):
    assert found(archive(tmp_path, fps=2.0, a="e" * 600 + "d" * 16 + "e" * 600), 1) == [("a", 300, 308)]


def test_what_barely_stands_out_before_a_fixed_camera_is_not_the_whole_video(tmp_path, text_side):
    [(_, start, end)] = found(archive(tmp_path, a="e" * 100 + "f" * 8 + "e" * 100), 1)
    assert 98 <= start <= 100 and 108 <= end <= 110


@pytest.mark.parametrize("seconds", [1, 2, 5, 90])
def test_a_moment_is_as_long_as_what_was_asked_for(tmp_path, text_side, seconds):
    assert found(archive(tmp_path, a="." * 20 + "d" * seconds + "." * 20), 5) == [("a", 20, 20 + seconds)]


def test_one_row_counts_less_than_a_scene_that_fits_as_well(tmp_path, text_side):
    assert found(archive(tmp_path, a=".....d.....", b="..." + "p" * 9), 2) == [("b", 3, 12), ("a", 5, 6)]


def test_a_picture_that_is_near_every_text_does_not_win(tmp_path, text_side):
    assert found(archive(tmp_path, a="h" * 9, b="d" * 9), 1) == [("b", 0, 9)]


def test_nothing_fits(tmp_path, text_side, capsys):
    command = ["search", "a giraffe", str(archive(tmp_path, a="dddd....hhhh"))]
    assert main(command) == 0 and capsys.readouterr() == ("", "Nothing fits.\n")
    assert main([*command, "--json"]) == 0 and capsys.readouterr().out == "[]\n"


def test_a_weak_fit_counts_in_a_small_archive_and_is_luck_in_a_large_one(tmp_path, text_side):
    others = np.random.default_rng(0).standard_normal((3000, 8), np.float32) * (1 - AXES[0])
    assert found(archive(tmp_path, a="e" * 9), 1) == [("a", 0, 9)]
    archive(tmp_path, a=np.array([0.12 * AXES[0] + AXES[1]] * 9), b=others)
    assert found(tmp_path, 1) == []


@given(st.lists(st.text("ab", min_size=1, max_size=3), min_size=1, max_size=250))
def test_the_parts_of_a_text_leave_no_word_out(words):
    words = [f"{word}{index}" for index, word in enumerate(words)]
    own = parts(" ".join(words))
    assert len(own) <= 8 and set(" ".join(own).split()) == set(words)


def test_pictures_are_not_searched_in_another_script(tmp_path, text_side):
    with pytest.raises(DvcError, match="in English"):
        dvc_tf.search("собака", features=archive(tmp_path, a="d"))


def test_namesakes_in_two_folders_of_features_are_two_videos(tmp_path, text_side):
    folders = [archive(tmp_path / day, a="ddd") for day in ("monday", "tuesday")]
    for paths in (folders, tmp_path):
        assert sorted(found(paths, 5)) == [("monday/a", 0, 3), ("tuesday/a", 0, 3)]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=3), st.integers(1, 40), st.integers(0, 99))
def test_moments_are_ordered_apart_and_inside_their_videos(tmp_path_factory, text_side, counts, top, seed):
    random = np.random.default_rng(seed)
    videos = {str(i): random.standard_normal((n, 8), np.float32).cumsum(0) for i, n in enumerate(counts)}
    videos["0"][0] = AXES[0]
    moments = dvc_tf.search("dog", archive(tmp_path_factory.mktemp("f"), **videos), top=top)
    assert 1 <= len(moments) <= top
    assert all(0 <= m.start < m.end <= counts[int(m.video)] and 0 < m.score < 1 for m in moments)
    for a, b in combinations(moments, 2):
        assert a.score >= b.score and (a.video != b.video or a.end <= b.start or b.end <= a.start)


def test_the_command_prints_lines_or_json(tmp_path, text_side, capsys):
    command = ["search", "a dog", str(archive(tmp_path, **{"my clip": "." * 60 + "d" * 9})), "--top", "1"]
    assert main([*command, "--json"]) == 0
    [result] = json.loads(capsys.readouterr().out)
    assert 0.5 < (score := result.pop("score")) < 1 and result == {"video": "my clip", "timestamp": [60, 69]}
    assert main(command) == 0 and capsys.readouterr().out == f"{score:.3f}  1:00.0 - 1:09.0  my clip\n"


def test_videos_that_cannot_be_read_are_named(tmp_path, text_side, caplog):
    bad = {"narrow": AXES[:, :3], "nan": AXES * np.nan, "blank": 0 * AXES, "cut": "dd", "unfinished": "dd"}
    archive(tmp_path, good="ppp", **bad)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-4])
    (tmp_path / "unfinished.meta.json").unlink()
    assert found(tmp_path, 9) == [("good", 0, 3)]
    assert all(f"{name}.npy: " in caplog.text for name in bad)


@pytest.mark.parametrize("encoder", ["pixels", "timm/resnet18.a1_in1k", "facebook/dinov2-small"])
def test_an_encoder_without_a_text_side_is_refused_with_no_download(tmp_path, encoder, monkeypatch):
    monkeypatch.setattr("dvc_tf.moments.pictures._model", None)
    with pytest.raises(DvcError, match=f"{encoder}, which reads no text.*--encoder best"):
        dvc_tf.search("a dog", archive(tmp_path, encoder, a="d"))


@pytest.mark.parametrize(
    ("text", "top", "cause"),
    [
        (" ", 1, "1 to 1,000 characters"),
        ("a" * 1001, 1, "1 to 1,000 characters"),
        ("caf\udce9", 1, "UTF-8"),
        ("a", 0, "--top"),
        ("a", 1001, "--top"),
        ("a", 1, "not a folder of extracted features"),
    ],
)
def test_refusals(tmp_path, text, top, cause):
    with pytest.raises(DvcError, match=cause):
        dvc_tf.search(text, tmp_path, top=top)


def test_a_model_of_another_commit_is_checked_by_its_weights(tmp_path, monkeypatch):
    model = SimpleNamespace(folder=tmp_path / "snapshots" / "abc", fingerprint="other", family=xclip)
    monkeypatch.setattr(encoders, "find", lambda *_: model)
    monkeypatch.setattr(encoders, "load_text", lambda model: model)
    origin = {"encoder": "owner/model", "fingerprint": "original"}
    assert text_encoder(Origin.of(origin | {"revision": "abc"}), "f") is model
    with pytest.raises(DvcError, match="weights or settings differ"):
        text_encoder(Origin.of(origin | {"revision": "def"}), "f")
