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
from dvc_tf.records.origin import Origin
from dvc_tf.workflows.search import text_encoder

AXES = np.eye(8, dtype=np.float32)
ROWS = {
    "d": 0.3 * AXES[0] + AXES[1],  # A dog
    "p": 0.28 * AXES[0] + AXES[2],  # Another dog, in another place
    "e": 0.1 * AXES[0] + AXES[1],  # The first place, with no dog
    ".": AXES[3],
}


def archive(folder, encoder="microsoft/xclip-base-patch32", fps=1.0, **videos):
    origin = {"format_version": 1, "encoder": encoder, "fps": fps, "width": 8}
    (folder / "origin.json").write_text(json.dumps(origin))
    for name, rows in videos.items():
        np.save(folder / f"{name}.npy", [7 * ROWS[row] for row in rows] if isinstance(rows, str) else rows)
        (folder / f"{name}.meta.json").write_text(json.dumps({"duration": len(rows) / fps}))
    return folder


@pytest.fixture
def text_side(monkeypatch):
    monkeypatch.setattr("dvc_tf.workflows.search.text_encoder", lambda *_: lambda text: AXES[0])


def found(folder, top):
    return [moment[:3] for moment in dvc_tf.search("a dog", folder, top=top)]


def test_a_moment_spans_its_scene_and_the_next_is_another(tmp_path, text_side):
    archive(tmp_path, a="." * 10 + "d" * 20 + "p" * 12 + "." * 9, b="." * 30)
    assert found(tmp_path, 2) == [("a", 10, 30), ("a", 30, 42)]


def test_a_short_cutaway_does_not_split_a_moment(tmp_path, text_side):
    assert found(archive(tmp_path, a="...." + "d" * 12 + "." + "d" * 12 + "...."), 1) == [("a", 4, 29)]


def test_a_fixed_camera_gives_only_the_seconds_that_fit(tmp_path, text_side):
    assert found(archive(tmp_path, fps=2.0, a="e" * 600 + "d" * 16 + "e" * 600), 1) == [("a", 300, 308)]


def test_one_lucky_row_counts_less_than_a_scene(tmp_path, text_side):
    archive(tmp_path, a=np.array([AXES[3]] * 5 + [AXES[0]] + [AXES[3]] * 5), b="d" * 9)
    assert found(tmp_path, 1) == [("b", 0, 9)]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=3), st.integers(1, 40), st.integers(0, 99))
def test_moments_are_ordered_apart_and_inside_their_videos(tmp_path_factory, text_side, counts, top, seed):
    random = np.random.default_rng(seed)
    videos = {str(i): random.standard_normal((n, 8), np.float32).cumsum(0) for i, n in enumerate(counts)}
    moments = dvc_tf.search("x", archive(tmp_path_factory.mktemp("f"), **videos), top=top)
    assert min(top, len(counts)) <= len(moments) <= top
    assert all(0 <= m.start < m.end <= counts[int(m.video)] and abs(m.score) <= 1 for m in moments)
    for a, b in combinations(moments, 2):
        assert a.score >= b.score and (a.video != b.video or a.end <= b.start or b.end <= a.start)


def test_the_command_prints_lines_or_json(tmp_path, text_side, capsys):
    command = ["search", "a dog", str(archive(tmp_path, **{"my clip": "." * 60 + "d" * 9})), "--top", "1"]
    assert main(command) == 0 and capsys.readouterr().out == "0.287  1:00.0 - 1:09.0  my clip\n"
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [
        {"video": "my clip", "timestamp": [60, 69], "score": 0.2873}
    ]


def test_videos_that_cannot_be_read_are_named(tmp_path, text_side, caplog):
    bad = {"narrow": AXES[:, :3], "nan": AXES * np.nan, "blank": 0 * AXES, "cut": "dd", "unfinished": "dd"}
    archive(tmp_path, good="ppp", **bad)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-4])
    (tmp_path / "unfinished.meta.json").unlink()
    assert found(tmp_path, 9) == [("good", 0, 3)]
    assert all(f"{name}.npy: " in caplog.text for name in bad)


@pytest.mark.parametrize("encoder", ["pixels", "timm/resnet18.a1_in1k", "facebook/dinov2-small"])
def test_an_encoder_without_a_text_side_is_refused_with_no_download(tmp_path, encoder, monkeypatch):
    monkeypatch.setattr("dvc_tf.workflows.search._model", None)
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
        dvc_tf.search(text, tmp_path / "absent", top=top)


def test_a_model_of_another_commit_is_checked_by_its_weights(tmp_path, monkeypatch):
    model = SimpleNamespace(folder=tmp_path / "snapshots" / "abc", fingerprint="other", family=xclip)
    monkeypatch.setattr(encoders, "find", lambda *_: model)
    monkeypatch.setattr(encoders, "load_text", lambda model: model)
    origin = {"encoder": "owner/model", "fingerprint": "original"}
    assert text_encoder(Origin.of(origin | {"revision": "abc"}), "f") is model
    with pytest.raises(DvcError, match="weights or settings differ"):
        text_encoder(Origin.of(origin | {"revision": "def"}), "f")
