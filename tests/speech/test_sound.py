import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.media import sound
from dvc_tf.media.container import probe
from tests.media import films
from tests.speech.sounds import beep, film, tracked


def main_track(path):
    blocks = sound.blocks(path, probe(path).duration, sound.tracks(path)[0])
    return np.concatenate([block for _, block in blocks])


def onsets(path):
    samples = main_track(path)
    loud = np.flatnonzero(abs(samples) > 0.2)
    return (loud[np.diff(loud, prepend=-sound.RATE) > sound.RATE / 4] / sound.RATE).tolist()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"layout": "5.1"}),
        ("a.mkv", {"codec": "libopus", "layout": "stereo", "offset": 100}),
        ("a.ts", {"codec": "mp2", "offset": 5000}),
    ],
)
def test_sound_that_starts_late_keeps_its_place(tmp_path, name, options):
    path = film(tmp_path / name, [(2, beep(1, 2))], 5, **options)
    assert onsets(path) == pytest.approx([3], abs=0.06)


def test_a_picture_that_starts_late_does_not_move_the_sound(tmp_path):
    path = film(tmp_path / "a.mkv", [(0, beep(1, 4))], 4, "flac", picture_from=2)
    assert onsets(path) == pytest.approx([1], abs=0.01)


def test_a_gap_in_the_sound_is_a_pause(tmp_path):
    path = film(tmp_path / "a.mkv", [(0, beep(0.2, 1, 8000)), (3, beep(0.2, 1, 8000))], 5, "pcm_s16le", 8000)
    assert onsets(path) == pytest.approx([0.2, 3.2], abs=0.01)


def test_a_broadcast_may_change_its_channels_and_jump(tmp_path):
    film(first := tmp_path / "1.ts", [(0, beep(1, 3))], 3, "mp2", offset=10)
    film(second := tmp_path / "2.ts", [(0, beep(1, 3))], 3, "mp2", layout="stereo", offset=100)
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert onsets(tmp_path / "a.ts") == pytest.approx([1, 4], abs=0.15)


def test_no_sound_is_no_track(tmp_path):
    assert sound.tracks(films.film(tmp_path / "a.mp4")) == []


@pytest.mark.parametrize(
    ("layout", "gains"), [("stereo", [1, -1]), ("stereo", [0, 1]), ("7.1", [0, 0, 0, 1, 0, 0, 0, 0])]
)
def test_a_voice_is_heard_on_any_channel_and_in_any_phase(tmp_path, layout, gains):
    path = tracked(tmp_path / "a.mov", [(np.outer(gains, beep(1, 2)), layout, "eng")])
    assert abs(main_track(path)).max() > 0.15


@given(st.floats(300, 7000), st.sampled_from([1, -1]), st.integers(1, 500))
def test_a_pair_keeps_its_loudness_at_every_pitch_of_a_voice(pitch, sign, size):
    tone = np.sin(2 * np.pi * pitch * np.arange(2000) / sound.RATE)
    pieces = np.split(np.outer(tone, [1, sign]), range(size, len(tone), size))
    mixed = np.concatenate([samples for _, samples in sound._mono((None, piece) for piece in pieces)])
    assert len(mixed) == len(tone) and mixed[200:].std() == pytest.approx(tone.std(), rel=0.03)


def test_a_track_that_cannot_be_decoded_gives_way(tmp_path, caplog):
    def with_spatial(*others):
        path = tmp_path / "a.mov"
        tracked(path, [(np.zeros((4, 96000)), "4.0", "eng"), *others], first_codec="alac")
        path.write_bytes(path.read_bytes().replace(b"alac", b"apac"))
        return path

    assert onsets(with_spatial((beep(1, 2)[None], "mono", "eng"))) == pytest.approx([1], abs=0.06)
    assert "only 1 of its 2 sound tracks" in caplog.text
    with pytest.raises(DvcError, match="codec is unknown"):
        sound.tracks(with_spatial())


@given(st.lists(st.tuples(st.floats(-5, 5), st.integers(1, 8000)), max_size=20))
def test_no_sample_strays_from_its_stamp(pieces):
    stamped = [
        (time, (time + 10 + np.arange(count) / sound.RATE).astype(np.float32)) for time, count in pieces
    ]
    played = np.concatenate([[], *sound._aligned(stamped, 4.0)])
    where = np.flatnonzero(played)
    assert len(played) <= 4 * sound.RATE
    assert (abs(played[where] - 10 - where / sound.RATE) <= sound.DRIFT_SECONDS + 1e-3).all()


def test_an_hour_is_cut_in_its_pauses_and_takes_little_memory(monkeypatch):
    phrase = np.concatenate(
        [np.ones(13 * sound.RATE // 2, np.float32), np.zeros(sound.RATE // 2, np.float32)]
    )
    monkeypatch.setattr(sound, "_mono", lambda _: [(None, phrase)] * 515)
    tracemalloc.start()
    count = total = 0
    for start, block in sound.blocks("a", 515 * 7, None):
        assert round(start * sound.RATE) == count and block[-1] == 0
        count, total = count + len(block), total + np.count_nonzero(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, total) == (515 * len(phrase), 515 * phrase.sum()) and peak < 50e6
