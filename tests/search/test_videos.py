"""Folders of videos, clips and the page."""

import os
import sys

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.errors import DvcError
from dvc_tf.formats.features import folder
from dvc_tf.formats.pages import results
from dvc_tf.media import decode, features
from dvc_tf.media.clips import write_clip
from dvc_tf.moments import pictures
from dvc_tf.moments.handing import clip_name
from dvc_tf.moments.ranking import Moment
from tests.formats.writing.browser import find, wait_for
from tests.media import tiny_xclip
from tests.media.films import film, number_of, numbered
from tests.search.conftest import captions

UNEVEN = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.3], 160)).round(2)
MARKUP = "</title><img src=x onerror=alert(1)> {{ 7*7 }} $(touch x) ../.."


@pytest.fixture
def read(tmp_path_factory, monkeypatch):
    """The names of the videos that were encoded. Every row fits every text."""
    shelf, names, extract = tmp_path_factory.mktemp("models"), [], features.extract_features
    tiny_xclip.write(shelf / "xclip-base-patch32")
    monkeypatch.setenv("DVC_TF_MODELS", str(shelf))

    def noted(path, *rest):
        names.append(os.path.basename(path))
        rows, duration = extract(path, *rest)
        return np.ones_like(rows), duration

    monkeypatch.setattr(features, "extract_features", noted)
    monkeypatch.setattr(pictures, "query_maker", lambda *_: lambda _: np.full((2, 16), 0.25, np.float32))
    return names


def ends(*paths):
    return {moment.video: moment.end for moment in dvc_tf.search("a dog", paths)}


def test_videos_are_read_once_and_nothing_goes_stale(tmp_path, read, kept, caplog):
    film(tmp_path / "a.mp4", 10), film(tmp_path / "day/b.mkv", 20)
    (tmp_path / "broken.mp4").write_text("no video")
    before = sorted(tmp_path.rglob("*"))
    assert ends(tmp_path) == ends(tmp_path) == {"a": 1, "b": 2} and "broken.mp4" in caplog.text
    assert sorted(tmp_path.rglob("*")) == before
    film(tmp_path / "a.mp4", 30), film(tmp_path / "c.mp4", 40)
    (tmp_path / "day/b.mkv").rename(tmp_path / "moved.mkv")
    assert ends(tmp_path) == {"a": 3, "moved": 2, "c": 4} and len(list(kept.glob("*/*.npy"))) == 3
    (tmp_path / "c.mp4").unlink()
    assert ends(tmp_path) == {"a": 3, "moved": 2} and ends(tmp_path / "a.mp4") == {"a": 3}
    assert read == ["a.mp4", "b.mkv", "a.mp4", "c.mp4"]


def test_a_build_that_is_stopped_keeps_the_videos_that_it_finished(tmp_path, read, monkeypatch):
    film(tmp_path / "a.mp4", 10), film(tmp_path / "b.mp4", 20)
    extract = features.extract_features
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(features, "extract_features", lambda *given: sys.exit() if read else extract(*given))
        ends(tmp_path)
    assert ends(tmp_path) == {"a": 1, "b": 2} and read == ["a.mp4", "b.mp4"]


def test_features_serve_their_video_until_it_is_replaced(tmp_path, read, caplog):
    video, rows = film(tmp_path / "videos/a.mp4", 10), str(tmp_path / "rows")
    folder.write_origin(rows, features.make_origin())
    folder.write_video(rows, "a", str(video), np.ones((1, 16), np.float32), 1.0, 1)
    assert ends(rows, video.parent) == {"a": 1} and not read
    assert dvc_tf.search("a dog", rows)[0].path == str(video)
    film(video, 30)
    assert ends(rows) == {} and "extract it again" in caplog.text
    assert ends(rows, video.parent) == {"a": 3}


def frames_of(path):
    with av.open(str(path)) as clip:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in clip.decode(video=0)]


@pytest.mark.parametrize(
    ("name", "times", "start"),
    [
        ("steady.mp4", np.arange(60) / 25, 1.24),
        ("uneven.mp4", UNEVEN - UNEVEN[0], 14.51),
        ("uneven.mkv", UNEVEN - UNEVEN[0], 3.33),
        ("late.ts", 77 + np.arange(160) / 10, 13.35),
        ("slow.webm", np.arange(6), 2.5),
    ],
)
def test_a_clip_shows_what_a_player_shows(tmp_path, name, times, start):
    video = film(tmp_path / name, times=times, codec="libvpx-vp9" if name.endswith("webm") else "libx264")
    write_clip(str(video), start, start + 1, str(tmp_path / "clip.mp4"))
    frames = frames_of(tmp_path / "clip.mp4")
    for time, pixels in frames:
        assert number_of(pixels) == np.searchsorted(times - times[0], start + time + 0.001001) - 1
    assert frames[0][0] == 0 and decode.probe(tmp_path / "clip.mp4").duration == pytest.approx(1, abs=0.03)


def turned(stream):
    stream.set_display_rotation(90)


def in_hdr(stream):
    stream.pix_fmt = "yuv420p10le"
    stream.codec_context.color_trc, stream.codec_context.color_primaries = 16, 9


def in_444(stream):
    stream.pix_fmt = "yuv444p"


@pytest.mark.parametrize(
    ("setup", "size", "shown"),
    [(turned, (32, 96), (96, 32)), (in_hdr, (32, 96), (32, 96)), (in_444, (33, 97), (32, 96))],
)
def test_a_clip_is_plain_h264_that_looks_as_its_video_does(tmp_path, setup, size, shown):
    picture = np.full((*size, 3), (150, 60, 90), np.uint8)
    picture[:, :48] = 40, 140, 80
    video, clip = film(tmp_path / "a.mp4", images=[picture] * 9, setup=setup), tmp_path / "clip.mp4"
    write_clip(str(video), 0.2, 0.5, str(clip))
    with av.open(str(clip)) as opened:
        [codec] = [stream.codec_context for stream in opened.streams]
        assert (codec.name, codec.pix_fmt, codec.color_trc, codec.height, codec.width) == (
            "h264",
            "yuv420p",
            1,
            *shown,
        )
    (_, wanted), (_, got) = (next(decode.frames_at(path, [0])) for path in (video, clip))
    assert np.abs(got.astype(int) - wanted[: shown[0], : shown[1]]).mean() < 4
    assert clip.read_bytes().index(b"moov") < clip.read_bytes().index(b"mdat")


@pytest.mark.parametrize(
    ("name", "codec", "delay"), [("a.mp4", "aac", 0), ("a.mkv", "flac", 4), ("a.ts", "mp2", 0)]
)
def test_a_clips_sound_keeps_its_time(tmp_path, name, codec, delay):
    """The sound starts after `delay`, has a beep at 4.5 s, and ends before the picture does."""
    with av.open(str(tmp_path / name), "w") as target:
        picture, sound = (
            target.add_stream("libx264", 5, {"g": "5"}),
            target.add_stream(codec, 32000, layout="mono"),
        )
        picture.width, picture.height = 96, 32
        times = np.arange(delay * 32000, 5 * 32000) / 32000
        beep = 20000 * np.sin(5000 * times) * ((times >= 4.5) & (times < 4.6))
        samples = av.AudioFrame.from_ndarray(beep.astype(np.int16)[None], "s16", "mono")
        samples.sample_rate, samples.pts = 32000, delay * 32000
        frames = [av.VideoFrame.from_ndarray(numbered(index), "rgb24") for index in range(30)]
        packets = [packet for frame in [*frames, None] for packet in picture.encode(frame)]
        packets += [*sound.encode(samples), *sound.encode()]
        target.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    write_clip(str(tmp_path / name), 3.7, 5.7, str(tmp_path / "clip.mp4"))
    with av.open(str(tmp_path / "clip.mp4")) as clip:
        assert clip.streams.audio[0].codec_context.name == "aac"
        heard = np.concatenate([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    assert (np.abs(heard) > 0.2).argmax() / 48000 == pytest.approx(0.8, abs=0.03)
    assert len(heard) / 48000 == pytest.approx(2, abs=0.03)


@given(st.text(max_size=300), st.text(max_size=300))
def test_a_clips_name_is_safe(text, video):
    name = clip_name(text, 7, 100, Moment(video, 64, 3676, 1))
    assert len(name.encode()) < 200 and name[0] not in "-." and name.endswith("_1.04-1.01.16.mp4")
    assert all(c.isalnum() or c in "-_." or not c.isascii() for c in name) and ".." not in name


def test_clips_are_named_and_spare_a_persons_files(tmp_path, encoded, caplog):
    videos, out = film(tmp_path / "videos/Zoë & co.mp4").parent, tmp_path / "clips"
    file = captions(tmp_path / "c.json", **{"Zoë & co": [(1, 9, "A dog.")], "lost": [(0, 1, "A puppy.")]})
    with pytest.raises(DvcError, match=r"no clip could be written\n.*--videos"):
        dvc_tf.search("a dog?", file, clips=out)
    clip = out / "a-dog_01_Zoë-co_0.01-0.09.mp4"
    clip.write_text("mine")
    for _ in range(2):
        assert [m.clip for m in dvc_tf.search("a dog?", file, clips=out, videos=videos)] == [str(clip), None]
    assert [path.read_text() for path in out.glob("*.bak*")] == ["mine"] and "video lost" in caplog.text
    assert [number_of(pixels) for _, pixels in frames_of(clip)[::3]] == list(range(10, 30))


@pytest.mark.parametrize(
    ("option", "name", "cause"),
    [
        ("clips", "videos/clips", "next search"),
        ("clips", "videos/a.mp4", "a folder"),
        ("out", "a.pdf", "html"),
    ],
)
def test_outputs_are_refused_before_any_work(tmp_path, read, option, name, cause):
    with pytest.raises(DvcError, match=cause):
        dvc_tf.search("a dog", film(tmp_path / "videos/a.mp4").parent, **{option: tmp_path / name})
    assert not read


@pytest.fixture
def page(tmp_path, encoded, monkeypatch):
    """The first result is embedded, the second linked, and the third has no video."""
    monkeypatch.setattr(results, "LONGEST_EMBEDDED_SECONDS", 1.5)
    film(tmp_path / "videos/<b>a.avi", codec="mpeg4"), film(tmp_path / "videos/b #1.mp4")
    said = {"<b>a": [(1, 2, f"dog {MARKUP}")], "b #1": [(1, 3, "dog")], "x" * 200: [(0, 1, "puppy")]}
    out = tmp_path / "results.html"
    dvc_tf.search(f"dog {MARKUP}", captions(tmp_path / "c.json", **said), videos=tmp_path / "videos", out=out)
    return out


def test_texts_and_names_stay_text_in_the_page(page):
    text = page.read_text("utf-8")
    assert "<img" not in text and "<b>" not in text and "<script" not in text and str(page.parent) not in text
    assert text.count("&lt;img src=x onerror=alert(1)&gt; {{ 7*7 }}") == 3
    assert text.count('poster="data:image/jpeg') == 2 and 'src="./videos/b%20%231.mp4#t=1.0,3.0"' in text


@pytest.mark.slow
def test_the_page_fits_a_small_phone_and_plays_at_a_click(page, browser):
    metrics = {"width": 320, "height": 600, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(page.as_uri())
    assert browser.title == f"dog {MARKUP}"
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 320
    for index, start in enumerate((0, 1)):
        wait_for(browser, f"document.querySelectorAll('video')[{index}].readyState")
        find(browser, "video")[index].click()
        wait_for(browser, f"document.querySelectorAll('video')[{index}].played.length")
        played = f"return document.querySelectorAll('video')[{index}].played.start(0)"
        assert browser.execute_script(played) == pytest.approx(start, abs=0.1)
