import shutil
import subprocess

import numpy as np
import pytest

from dvc_tf.media import decode
from tests.media.films import film

COLOURS = np.uint8([[0, 0, 0], [60, 60, 60], [128, 128, 128], [170, 40, 40], [50, 160, 60], [50, 70, 170]])


def stripes(path, colours, transfer=1, primaries=1):
    def tag(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, primaries

    return film(path, images=[np.repeat(colours, 16, 0)[None].repeat(16, 0)] * 2, setup=tag)


def read(path):
    return next(decode.frames(path, 1))[1][8, 8::16].astype(int)


@pytest.mark.parametrize(("transfer", "grey", "white"), [(16, 0.38, 0.58), (18, 0.38, 0.75)])
def test_reference_levels_look_as_they_should_and_highlights_keep_their_order(
    tmp_path, transfer, grey, white
):
    """The signals of an 18% grey card and of white paper are those of ITU-R BT.2408."""
    levels = np.uint8(255 * np.array([0, grey, white, white + 0.08, white + 0.2]))
    shown = read(stripes(tmp_path / "a.mp4", levels[:, None].repeat(3, 1), transfer, 9))[:, 1]
    assert shown[:3] == pytest.approx([0, 108, 224], abs=6) and shown[2] < shown[3] < shown[4]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize(
    ("transfer", "primaries"),
    [("smpte2084", "bt2020"), ("smpte2084", "smpte432"), ("arib-std-b67", "bt2020")],
)
def test_colours_that_ffmpeg_turned_into_hdr_come_back(tmp_path, transfer, primaries):
    plain, hdr = stripes(tmp_path / "sdr.mp4", COLOURS), tmp_path / "hdr.mkv"
    turn = f"zscale=min=170m:t={transfer}:p={primaries}:m=bt2020nc:npl=203,format=yuv420p10le"
    tags = ["-color_trc", transfer, "-color_primaries", primaries, "-colorspace", "bt2020nc"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", plain, "-vf", turn, *tags, "-c:v", "ffv1", hdr], check=True
    )
    assert np.abs(read(plain) - COLOURS).max() <= 3
    # zscale applies HLG's gamma to each channel, and BT.2100 to the luminance, so strong colours differ.
    assert np.abs(read(hdr) - COLOURS).max() <= (16 if transfer == "smpte2084" else 26)
