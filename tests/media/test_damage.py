"""Files with parts lost, and files that would take too much memory."""

import io
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from dvc_tf.errors import DvcError
from dvc_tf.media import container, decode
from tests.media.films import film

KINDS = [
    ("a.mkv", {}),
    ("sound.mkv", {"sound": ("aac", 20)}),
    ("a.webm", {"codec": "libvpx-vp9"}),
    ("live.mkv", {"options": {"live": "1"}}),
    ("a.flv", {}),
    ("a.ts", {"sound": ("aac", 20)}),
    ("a.wmv", {"codec": "wmv2"}),
]


def noisy(path, count=200, **options):
    return film(
        path, images=np.random.default_rng(0).integers(0, 256, (count, 64, 96, 3), np.uint8), **options
    )


def overwrite(path, first, fill):
    data = bytearray(path.read_bytes())
    size = len(data) // 4
    data[first : first + size] = np.random.default_rng(0).bytes(size) if fill == "noise" else bytes(size)
    path.write_bytes(data)


@pytest.mark.parametrize(("name", "options"), [*KINDS, ("a.mpg", {"codec": "mpeg2video", "rate": 25})])
def test_seconds_that_a_demuxer_passes_over_are_refused(tmp_path, messages, name, options):
    path = noisy(tmp_path / name, **options)
    assert list(decode.frames(path, 1)) and not messages
    whole = path.read_bytes()
    for fill in ("zeros", "noise"):
        path.write_bytes(whole)
        overwrite(path, len(whole) // 3, fill)
        with pytest.raises(DvcError, match=rf"{name}: .*(damaged|truncated)"):
            list(decode.frames(path, 1))


def test_a_lost_beginning_does_not_shift_the_rest(tmp_path):
    path = noisy(tmp_path / "a.mkv")
    overwrite(path, path.read_bytes().index(b"\x1f\x43\xb6\x75"), "zeros")  # From the first cluster on
    with pytest.raises(DvcError, match=r"damaged from 0\.0 s"):
        decode.probe(path)


@pytest.mark.parametrize(("name", "options"), [*KINDS, ("padded.ts", {"options": {"muxrate": "500000"}})])
def test_a_pause_in_a_recording_is_no_damage(tmp_path, messages, name, options):
    path = noisy(tmp_path / name, 8, times=[0, 0.1, 0.2, 6, 6.1, 6.2, 12, 12.1], **options)
    assert len(list(decode.frames(path, 1))) >= 12 and not messages


def picture(side, kind):
    Image.new("RGB", (side, side), "red").save(data := io.BytesIO(), kind)
    return data.getvalue()


@pytest.mark.parametrize("small", [0, 200])
@pytest.mark.parametrize("kind", ["jpeg", "png", "h264"])
def test_the_pixel_limit_holds_for_every_frame(tmp_path, monkeypatch, kind, small):
    def frames(side, count):
        if kind != "h264" or not count:
            return b"".join(picture(side, kind) for _ in range(count))
        return film(tmp_path / "part.h264", images=np.zeros((count, side, side, 3), np.uint8)).read_bytes()

    path = tmp_path / "grows"
    path.write_bytes(frames(32, small) + frames(512, 2) + frames(32, small))
    monkeypatch.setattr(container, "MAX_PIXELS", 256 * 256)
    with pytest.raises(DvcError, match="exceed 65,536 pixels"):
        list(decode.frames(path, 1))


def test_the_pixel_limit_holds_for_stretched_frames(tmp_path, monkeypatch):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4)

    path = film(tmp_path / "a.mp4", setup=stretch)
    monkeypatch.setattr(container, "MAX_PIXELS", 2 * 96 * 32)
    with pytest.raises(DvcError, match="384 x 32 exceed"):
        list(decode.frames(path, 1))
