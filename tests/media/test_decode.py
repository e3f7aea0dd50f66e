import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.media import container, decode
from tests.media.films import film, number_of, numbered, truncate


def numbers(frames):
    return [number_of(frame) for _, frame in frames]


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 32, 48, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("silent.mp4", {}),
        ("aac.mov", {"sound": ("aac", 3)}),
        ("opus.webm", {"codec": "libvpx-vp9", "sound": ("libopus", 3)}),
        ("no duration.mkv", {"options": {"live": "1"}}),
        ("fragments.mp4", {"options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("old.avi", {"codec": "mpeg4"}),
        ("broadcast.ts", {}),
        ("flash.flv", {}),
        ("bare.h264", {}),
        ("ten bits.mkv", {"setup": lambda stream: setattr(stream, "pix_fmt", "yuv420p10le")}),
        ("动画.gif", {"codec": "gif", "setup": lambda stream: setattr(stream, "pix_fmt", "rgb8")}),
    ],
)
def test_rows_are_the_middles_of_equal_parts(tmp_path, name, options):
    path = film(tmp_path / name, **options)
    assert decode.probe(path).duration == pytest.approx(3, abs=0.03)
    frames = list(decode.frames(path, 2))
    assert [time for time, _ in frames] == pytest.approx(np.arange(0.25, 3, 0.5), abs=0.03)
    assert numbers(frames) == [2, 7, 12, 17, 22, 27]


def test_h264_in_avi_which_stores_no_presentation_times_is_right_to_two_frames(tmp_path):
    assert numbers(decode.frames(film(tmp_path / "a.avi"), 1)) == pytest.approx([5, 15, 25], abs=2)


def test_one_frame_gives_one_row(tmp_path):
    assert numbers(decode.frames(film(tmp_path / "a.mp4", images=[numbered(5)], rate=30), 1)) == [5]


def test_the_last_frame_stays_while_the_sound_goes_on(tmp_path):
    assert numbers(decode.frames(film(tmp_path / "a.mp4", 3, sound=("aac", 4)), 1)) == [2] * 4


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_rate_goes_by_presentation_time(tmp_path, name):
    times = [*np.arange(20) / 20, 1, 4, 4.2, 4.4, 4.6, 4.7, 4.8, 4.9]
    assert numbers(decode.frames_at(film(tmp_path / name, times=times), [0.52, 1.5, 3.9, 4.5])) == [
        10,
        20,
        20,
        23,
    ]


@pytest.fixture(scope="module")
def minutes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minutes")
    films = [film(folder / f"a.{kind}", 240, 4) for kind in ["mp4", "mkv", "ts", "h264", "flv"]]
    return [*films, film(folder / "a.avi", 240, 4, codec="mpeg4")]


@given(st.integers(0, 5), st.lists(st.integers(-4, 250), max_size=5))
def test_any_times_in_any_order_give_the_frames_shown_then(minutes, kind, wanted):
    found = numbers(decode.frames_at(minutes[kind], [(index + 0.5) / 4 for index in wanted]))
    assert found == np.clip(wanted, 0, 239).tolist()


def test_a_watcher_sees_every_frame_once(minutes):
    seen = []
    list(decode.frames_at(minutes[0], [20, 50], lambda frame: seen.append(frame.pts)))
    assert len(seen) == len(set(seen)) == 240


def marked(path, degrees, mirror):
    image = np.zeros((32, 64, 3), np.uint8)
    image[:16, :16] = 255
    return image, film(path, images=[image], setup=lambda s: s.set_display_rotation(degrees, hflip=mirror))


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotated_videos_come_out_upright(tmp_path, degrees, mirror):
    image, path = marked(tmp_path / "phone.mp4", degrees, mirror)
    [(_, frame)] = decode.frames(path, 1)
    assert np.array_equal(frame > 127, np.rot90(image, degrees // 90)[:, :: -1 if mirror else 1] > 127)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_rotation_agrees_with_ffmpeg(tmp_path):
    _, path = marked(tmp_path / "phone.mp4", 90, False)
    command = ["ffmpeg", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    shown = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.uint8)
    assert np.array_equal(next(decode.frames(path, 1))[1].ravel() > 127, shown > 127)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize(
    ("name", "start", "codec"), [("cut.mp4", 1.2, "copy"), ("still.ogv", 0, "libtheora")]
)
def test_edit_lists_and_empty_packets_are_no_damage(tmp_path, messages, name, start, codec):
    source, path = film(tmp_path / "a.mp4", images=[numbered(i // 4) for i in range(40)]), tmp_path / name
    subprocess.run(["ffmpeg", "-v", "error", "-ss", str(start), "-i", source, "-c", codec, path], check=True)
    assert numbers(decode.frames_at(path, [1.65 - start, 9])) == [4, 9]
    with av.open(str(path)) as file:
        assert decode.probe(path).duration == pytest.approx(file.duration / 1e6) and not messages


def test_wide_pixels_become_square(tmp_path):
    path = film(
        tmp_path / "a.mp4", setup=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(3, 2))
    )
    assert next(decode.frames(path, 1))[1].shape == (32, 144, 3)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.95])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {}), ("a.flv", {})],
)
def test_a_truncated_file_is_named(tmp_path, name, options, share):
    path = truncate(film(tmp_path / name, images=noise(40), rate=1, options=options), share)
    with pytest.raises(DvcError, match=rf"{name}: .*truncated"):
        decode.probe(path)


def damage(path, first, count):
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as file:
        for packet in list(file.demux())[first : first + count]:
            data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("first", [0, 25, 75])
def test_long_damage_is_refused_wherever_it_lies(tmp_path, first):
    with pytest.raises(DvcError, match=r"a\.mp4: .*damaged"):
        list(decode.frames(damage(film(tmp_path / "a.mp4", 100), first, 25), 1))


@pytest.mark.parametrize("frame", [24, 99])
def test_a_damaged_frame_is_skipped_with_a_warning(tmp_path, messages, frame):
    found = numbers(decode.frames_at(damage(film(tmp_path / "a.mp4", 100), frame, 1), [3.55, 7.55, 10]))
    assert found[:2] == [35, 75]
    assert "damaged" in "".join(messages)


def test_recordings_joined_end_to_end_are_not_misread(tmp_path):
    path = film(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(DvcError, match="jump backwards"):
        decode.probe(path)


def broadcast(path, second_start, first_sound=None, second_sound=None, **options):
    """Frames 0 to 159 at 10 a second, as two recordings joined. The first is too long to be probed whole."""
    first = film(path.with_name("1.ts"), 80, sound=first_sound, options={"muxrate": "6000000"})
    options = {"output_ts_offset": str(second_start), "tables_version": "1", **options}
    second = film(
        path.with_name("2.ts"), images=map(numbered, range(80, 160)), sound=second_sound, options=options
    )
    path.write_bytes(first.read_bytes() + second.read_bytes())
    return path


@pytest.mark.parametrize(
    ("start", "options"),
    [
        (8.2, {"second_sound": ("aac", 8)}),
        (8.2, {"first_sound": ("aac", 8)}),
        (8.2, {"mpegts_start_pid": "512"}),
        (3600, {}),
        (25, {"first_sound": ("aac", 8), "second_sound": ("aac", 8)}),
    ],
)
def test_a_broadcast_goes_on_through_new_streams_and_jumps(tmp_path, start, options):
    path = broadcast(tmp_path / "a.ts", start, **options)
    assert decode.probe(path).duration == pytest.approx(16, abs=0.25)
    for times in ([2.55, 10.55, 20], [14.55, 3.55]):
        wanted = [min(int(10 * time), 159) for time in times]
        assert numbers(decode.frames_at(path, times)) == pytest.approx(wanted, abs=2)


def test_a_gap_that_the_sound_fills_is_no_jump(tmp_path):
    path = film(tmp_path / "a.ts", times=[0, 0.1, 0.2, 14, 14.1], sound=("aac", 15))
    assert decode.probe(path).duration > 14.9


def test_a_picture_that_cannot_be_followed_never_freezes(tmp_path):
    other = {"mpegts_start_pid": "512", "mpegts_service_id": "7", "mpegts_pmt_start_pid": "4352"}
    with pytest.raises(DvcError, match="moves to another programme"):
        decode.probe(broadcast(tmp_path / "a.ts", 8, **other))


def test_a_cover_track_is_not_the_film(tmp_path):
    cover = film(tmp_path / "c.mkv", 1, codec="mjpeg", setup=lambda s: setattr(s, "pix_fmt", "yuvj420p"))
    with av.open(cover) as a, av.open(film(tmp_path / "f.mkv")) as b, av.open(tmp_path / "a.mkv", "w") as out:
        tracks = [out.add_stream_from_template(source.streams[0]) for source in (a, b)]
        for source, track in zip((a, b), tracks, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = track
                out.mux(packet)
    assert numbers(decode.frames(tmp_path / "a.mkv", 1)) == [5, 15, 25]


@pytest.mark.parametrize("matrix", range(15))
def test_every_colour_matrix_is_read(tmp_path, matrix):
    path = film(tmp_path / "a.mp4", 3, setup=lambda s: setattr(s.codec_context, "colorspace", matrix))
    assert len(list(decode.frames_at(path, [0.15], lambda frame: frame.reformat(format="rgb24")))) == 1


def test_an_avi_written_to_a_pipe_is_whole(tmp_path):
    path = film(tmp_path / "a.avi", codec="mpeg4")
    data = bytearray(path.read_bytes())
    length = data.index(b"strh") + 40
    data[length : length + 4] = (1 << 30).to_bytes(4, "little")
    path.write_bytes(data)
    assert decode.probe(path).duration == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"<html>Not found</html>", "not a video"),
        ("a.txt", b"Some notes.\n" * 500, "no video"),
        ("a.mp4", b"ffconcat version 1.0\nfile b.mp4\n", "not a video|no video"),
    ],
)
def test_other_files_are_refused(tmp_path, name, content, cause):
    film(tmp_path / "b.mp4")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DvcError, match=f"{name}: .*({cause})"):
        decode.probe(tmp_path / name)


def test_limits_are_checked_before_decoding(tmp_path):
    with pytest.raises(DvcError, match="limit is 100 hours"):
        decode.probe(film(tmp_path / "long.mkv", times=[0, 101 * 3600]))
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
    with pytest.raises(DvcError, match="9000 x 9000 exceed"):
        decode.probe(tmp_path / "huge.y4m")
    assert container.MAX_PIXELS > 7680 * 4320


@given(st.floats(0.001, 5000), st.floats(0.01, 30))
def test_row_times_lie_evenly_inside_the_video(duration, fps):
    times = decode.row_times(duration, fps)
    assert len(times) >= 1 and abs(len(times) - duration * fps) <= 1
    assert times[0] == pytest.approx(duration - times[-1]) and np.allclose(np.diff(times), 2 * times[0])
