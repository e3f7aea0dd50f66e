import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.hub import sessions
from dvc_tf.hub.files import Weights
from dvc_tf.hub.graph import FLOAT, Graph
from dvc_tf.media import encoders, features
from tests.media import tiny_xclip
from tests.media.films import film
from tests.storage import killed

# transformers on tiny_xclip: eight copies of frame(1), and "a dog runs".
PICTURE = [-1.38985, 1.27829, -1.33471, -0.11021, -0.44173]
TEXT = [0.05361, -0.5053, 0.11753, 0.04692, -0.16271]
FRAMES = [tiny_xclip.frame(seed) for seed in (0, 1, 2)]


@pytest.fixture
def model(tmp_path):
    return encoders.find(str(tiny_xclip.write(tmp_path / "xclip")))


def use_cache(monkeypatch, folder):
    monkeypatch.setattr(sessions, "CACHED_FROM_BYTES", 0)
    monkeypatch.setattr(sessions, "cache_folder", lambda: folder)
    monkeypatch.setattr("dvc_tf.hub.graph._PAGE", 256)
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    return use_cache(monkeypatch, tmp_path / "cache")


def rows(model, frames=FRAMES):
    return np.array(list(encoders.load(model)(frames)))


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.1)])
def test_both_sides_of_xclip_match_transformers(model, monkeypatch, precision, tolerance):
    monkeypatch.setenv("DVC_TF_PRECISION", precision)
    np.testing.assert_allclose(rows(model)[1, :5], PICTURE, atol=tolerance)
    np.testing.assert_allclose(encoders.load_text(model)("A dog runs")[:5], TEXT, atol=tolerance / 4)


def test_a_row_does_not_depend_on_its_batch(model):
    assert np.array_equal(rows(model)[1], rows(model, FRAMES[1:2])[0])


def test_the_whole_of_a_wide_frame_is_seen(model):
    plain = np.zeros((16, 64, 3), np.uint8)
    marked = plain.copy()
    marked[:, :8] = 255
    assert not np.allclose(*rows(model, [plain, marked]), atol=0.01)


def test_a_text_past_the_limit_is_refused(model):
    with pytest.raises(DvcError, match="102 tokens"):
        encoders.load_text(model)("dog " * 100)


@given(st.integers(0, 999), st.sampled_from([7, 8]), st.sampled_from([64, 192, 320]), st.floats(1, 40))
def test_integer_products_survive_a_large_channel_and_a_large_row(seed, bits, width, outlier):
    random = np.random.default_rng(seed)
    x, kernel = (random.normal(size=(count, width)).astype(np.float32) for count in (5, 48))
    x[:, 3] *= outlier
    x[0] *= 1000
    x[4] = 0
    graph = Graph(Weights([]), min(bits, sessions.exact_bits()))
    product = graph.linear(graph.input("x", FLOAT, x.shape), kernel)
    [got] = sessions._session(graph.finish([product])).run(None, {"x": x})
    expected = x @ kernel.T
    assert (np.linalg.norm(got - expected, axis=1) <= 0.04 * np.linalg.norm(expected, axis=1)).all()


def test_a_conversion_is_made_once_and_again_when_the_weights_change(model, cache):
    first = rows(model)
    [graph] = cache.glob("*/graph.onnx")
    stamp = graph.stat().st_mtime_ns
    assert np.array_equal(rows(model), first) and graph.stat().st_mtime_ns == stamp
    assert graph.with_name("weights.bin").stat().st_size
    tiny_xclip.write(model.folder)
    assert np.array_equal(rows(model), first) and len(list(cache.glob("*/graph.onnx"))) == 2


def test_a_damaged_conversion_is_named(model, cache):
    rows(model)
    next(cache.glob("*/weights.bin")).unlink()
    with pytest.raises(DvcError, match="delete the folder"):
        rows(model)


def convert(folder, cache):
    use_cache(pytest.MonkeyPatch(), cache)
    encoders.load(encoders.find(str(folder)))


def test_a_killed_conversion_starts_again(model, cache):
    sessions._overflow_trial()  # Or the kill would come at its file.
    assert killed.at_step(cache, 0, convert, model.folder, cache)
    [weights] = cache.glob("*/weights.bin")
    assert not list(cache.glob("*/graph.onnx"))
    os.truncate(weights, weights.stat().st_size // 2)
    np.testing.assert_allclose(rows(model)[1, :5], PICTURE, atol=0.1)


def test_a_cache_that_cannot_be_written_is_only_slower(model, cache, caplog):
    cache.write_text("a file in the folder's place")
    np.testing.assert_allclose(rows(model)[1, :5], PICTURE, atol=0.1)
    assert "XDG_CACHE_HOME" in caplog.text


def test_an_encoder_is_added_by_one_file_and_one_line(tmp_path, monkeypatch, capsys):
    (tmp_path / "brightness.py").write_text(
        "WIDTH = 3\n\ndef encode(frames):\n    return (frame.mean((0, 1)) for frame in frames)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(encoders.ENCODERS, "brightness", encoders.Entry("brightness"))
    video = film(tmp_path / "a.mp4", images=[np.full((16, 16, 3), 100, np.uint8)] * 20)
    flags = ["--out", str(tmp_path / "out"), "--encoder", "brightness", "--runner=FnApiRunner"]
    assert main(["extract", str(video), *flags]) == 0
    np.testing.assert_allclose(np.load(tmp_path / "out/a.npy"), np.full((2, 3), 100), atol=3)
    assert json.loads((tmp_path / "out/origin.json").read_text())["encoder"] == "brightness"
    with pytest.raises(SystemExit):
        main(["extract", "--help"])
    assert "brightness" in capsys.readouterr().out
    with pytest.raises(DvcError, match="brightness"):
        features.make_origin("darkness")


@pytest.mark.parametrize("name", encoders.ENCODERS)
def test_every_entry_keeps_the_contract(name):
    entry = encoders.ENCODERS[name]
    module = entry.load()
    if entry.source is None:
        assert np.shape(list(module.encode(FRAMES))) == (3, module.WIDTH)
    else:
        assert module.KINDS and callable(module.describe) and callable(module.pictures)
        assert hasattr(module, "texts") == hasattr(module, "TEXT_TOKENS")


def test_best_records_the_real_name(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_TF_MODELS", str(tiny_xclip.write(tmp_path / "xclip-base-patch32").parent))
    assert features.make_origin("best").encoder == "microsoft/xclip-base-patch32"
