import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import huggingface_hub as hf
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.media import features
from dvc_tf.media.shots import ShotCounter
from dvc_tf.records.origin import Origin
from tests.media import reference
from tests.media.films import film, numbered

PIXELS = features.make_origin("pixels")


def tiny_resnet(folder, seed=0):
    """A folder in timm's layout, with one narrow block in each stage."""
    rng, weights = np.random.default_rng(seed), {}

    def add(convolution, norm, inputs, outputs, size):
        weights[f"{convolution}.weight"] = rng.normal(0, 0.1, (outputs, inputs, size, size)).astype(
            np.float32
        )
        for part in ["weight", "bias", "running_mean", "running_var"]:
            weights[f"{norm}.{part}"] = rng.uniform(0.5, 1, outputs).astype(np.float32)

    add("conv1", "bn1", 3, 4, 7)
    for stage, width in enumerate([4, 4, 4, 512], 1):
        add(f"layer{stage}.0.conv1", f"layer{stage}.0.bn1", 4, 4, 3)
        add(f"layer{stage}.0.conv2", f"layer{stage}.0.bn2", 4, width, 3)
        add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", 4, width, 1)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    view = {
        "input_size": [3, 32, 32],
        "crop_pct": 0.9,
        "interpolation": "bicubic",
        "mean": [0.5] * 3,
        "std": [1] * 3,
    }
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": view}))
    return folder


@pytest.mark.parametrize(
    "name",
    ["resnet18", "dinov2", *(pytest.param(name, marks=pytest.mark.slow) for name in ["resnet50", "siglip"])],
)
def test_encoders_give_the_publishers_outputs(name):
    try:
        origin = features.make_origin(name)
    except DvcError as error:
        if "download failed" not in str(error):
            raise
        pytest.skip(f"cannot download {name}")
    rows = np.array(list(features.load_encoder(origin)(reference.frames())))
    expected = json.loads(Path(reference.__file__).with_suffix(".json").read_text())[name]
    assert rows.shape == (2, origin.width) and len(origin.revision) == 40 and np.any(expected)
    np.testing.assert_allclose(rows[:, : reference.CHANNELS], expected, atol=2e-4)


def test_a_model_is_pinned_by_its_content_and_may_move(tmp_path, monkeypatch):
    video = film(tmp_path / "a.mp4")
    origin = Origin.of(
        json.loads(json.dumps(features.make_origin(tiny_resnet(tmp_path / "old" / "net"), 4).to_json()))
    )
    rows, duration = features.extract_features(video, origin)
    assert (rows.shape, rows.dtype, duration) == ((12, 512), np.float32, 3) and rows.std(0).any()

    (tmp_path / "old").rename(tmp_path / "new")
    features._pinned.cache_clear()
    with pytest.raises(DvcError, match="DVC_TF_MODELS"):
        features.extract_features(video, origin)
    monkeypatch.setenv("DVC_TF_MODELS", str(tmp_path / "new"))
    assert np.array_equal(features.extract_features(video, origin)[0], rows)
    assert origin.fits(features.make_origin(tmp_path / "new" / "net", 4))

    assert not origin.fits(features.make_origin(tiny_resnet(tmp_path / "new" / "net", 1), 4))
    features._pinned.cache_clear()
    with pytest.raises(DvcError, match="weights or settings differ"):
        features.extract_features(video, origin)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "only safetensors"),
        (lambda f: (f / "model.safetensors").write_bytes(b"version https://git-lfs"), "not readable"),
        (lambda f: save_file({"x": np.zeros(1)}, f / "model.safetensors"), "do not fit"),
        (lambda f: (f / "config.json").write_text('{"model_type": "bert"}'), "kind bert"),
        (lambda f: (f / "config.json").write_text('{"architecture": "resnet18"}'), "settings"),
    ],
)
def test_unusable_models_are_explained(tmp_path, spoil, cause):
    spoil(tiny_resnet(tmp_path))
    with pytest.raises(DvcError, match=cause):
        features.load_encoder(features.make_origin(tmp_path))


def test_without_network_or_cache_the_error_says_what_to_download(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(DvcError, match=r"hf download timm/resnet18\.a1_in1k .*json.*model\.safetensors"):
        features.make_origin("resnet18")


def test_the_same_files_under_a_later_commit_will_do(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    tiny_resnet(tmp_path / "models--someone--net" / "snapshots" / ("b" * 40))
    (tmp_path / "models--someone--net" / "refs").mkdir()
    (tmp_path / "models--someone--net" / "refs" / "main").write_text("b" * 40)
    origin = features.make_origin("someone/net")
    assert origin.revision == "b" * 40
    rows, _ = features.extract_features(film(tmp_path / "a.mp4"), replace(origin, revision="a" * 40))
    assert rows.shape == (3, 512)


def test_a_download_is_announced_first_with_its_size(tmp_path, monkeypatch, messages):
    def fetch(name, file, revision):
        assert "someone/net (47 MB)" in messages[0]
        return str(tmp_path / file)

    monkeypatch.setattr(hf, "get_hf_file_metadata", lambda url: type("Metadata", (), {"size": 47_000_000}))
    monkeypatch.setattr(hf, "hf_hub_download", fetch)
    assert download.find_model("someone/net", ["model.safetensors"]) == tmp_path


@pytest.mark.parametrize(
    ("origin", "cause"),
    [
        (None, "not made by `dvc-tf extract`"),
        (replace(PIXELS, format_version=2), "upgrade"),
        (replace(PIXELS, fps=float("nan")), "frame rate"),
        (replace(PIXELS, width=7), "channels"),
        (replace(PIXELS, width=10**9), "2 GiB"),
        (replace(PIXELS, encoder=None), "no encoder"),
    ],
)
def test_unusable_origins_are_explained(tmp_path, origin, cause):
    with pytest.raises(DvcError, match=cause):
        features.extract_features(film(tmp_path / "a.mp4"), origin)


def test_pixel_rows_keep_their_values():
    """Stored models depend on these."""
    rows = np.array(list(features.load_encoder(PIXELS)(reference.frames())))
    assert rows.shape == (2, 91)
    assert rows @ np.cos(np.arange(91)) == pytest.approx([0.0222, 0.6936], abs=1e-3)


def test_cuts_count_between_sampled_frames_but_fades_do_not(tmp_path):
    levels = [20] * 4 + [200] * 3 + [90] * 10 + list(range(90, 250, 10)) + [10] * 2
    video = film(tmp_path / "a.mp4", images=[np.full((32, 32, 3), level, np.uint8) for level in levels])
    rows, _ = features.extract_features(video, PIXELS, counter := ShotCounter())
    assert counter.shots == 4
    assert np.array_equal(rows, features.extract_features(video, PIXELS)[0])


MEASURE = """
import re, sys
from dvc_tf.media import features
for path in sys.argv[1:]:
    rows, duration = features.extract_features(path, features.make_origin("pixels", 0.5))
    peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    print(len(rows), duration, rows[-1, 0], peak)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_hour_is_read_to_its_end_in_bounded_memory(tmp_path):
    black, white = numbered(0, 192, 144), numbered(4095, 192, 144)
    videos = [film(tmp_path / f"{n}.mp4", rate=1, images=[black] * (n - 2) + [white] * 2) for n in (20, 3600)]
    printed = subprocess.run([sys.executable, "-c", MEASURE, *videos], capture_output=True, check=True).stdout
    short, hour = np.array(printed.split(), float).reshape(2, 4)
    assert hour[:3].tolist() == [1800, 3600, 0]  # No black is left in the last row.
    assert hour[3] - short[3] < 20_000  # Kilobytes. The sampled frames alone would take 150,000.
