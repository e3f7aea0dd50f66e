"""Events before one running camera: what is one, and what is none."""

import itertools
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.captioning.pretrained import takes, watch
from dvc_tf.captioning.pretrained.partition import partition
from dvc_tf.hub.detr import Detection
from dvc_tf.media import decode
from tests.pretrained import stage
from tests.pretrained.stage import Answers, Teller


def clouds(picture, time):
    return picture * (1 + 0.3 * np.sin(time))


def lamp(picture, time):
    return picture * (0.4 if 3 < time < 7 else 1)


def sway(picture, time):
    move = np.array([[1, 0, 3 * np.sin(4 * time)], [0, 1, 2 * np.cos(3 * time)]])
    return cv2.warpAffine(picture, move, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def clock(picture, time):
    text = f"2024-05-06 12:00:{int(time):02}"
    picture = picture.clip(0, 255).astype(np.uint8)
    return cv2.putText(picture, text, (8, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 2)


def bars(picture, time):
    return np.pad(picture, [(30, 30), (0, 0), (0, 0)])


def blinking(picture, time):
    return stage.draw(picture, "fur", 0.3, (6, 6)) if int(time) % 2 else picture


NUISANCES = [[], [clouds], [lamp], [sway], [clock], [blinking], [sway, clouds, bars, clock]]


@pytest.mark.parametrize("nuisances", NUISANCES)
def test_light_sway_clocks_and_borders_are_no_events(tmp_path, nuisances):
    assert stage.events(stage.film(tmp_path / "a.mp4", 12, *nuisances), 12.0, skip_idle=True) == []


@pytest.mark.parametrize("nuisances", [[], [clouds], [bars, clock]])
def test_something_small_that_crosses_is_one_event(tmp_path, nuisances):
    animal = stage.walking("fur", [4, 12], [-0.02, 1.02], (8, 5))
    path = stage.film(tmp_path / "a.mp4", 16, animal, *nuisances)
    [event] = stage.events(path, 16.0, answers=Answers(), skip_idle=True)
    assert (event.start, event.end) == pytest.approx((4, 12), abs=1)
    assert event.sentence == "Something small crosses the view to the right."


def test_a_turning_camera_is_not_idle(tmp_path):
    wide = stage.room(size=(960, stage.HEIGHT))
    path = stage.film(tmp_path / "a.mp4", 12, lambda _, time: wide[:, round(time * 30) :][:, : stage.WIDTH])
    events = stage.events(path, 12.0, skip_idle=True)
    assert sum(event.end - event.start for event in events) > 8


@pytest.mark.parametrize("scale", [1, 2])
def test_events_begin_where_someone_goes_elsewhere_at_any_pace(tmp_path, scale):
    times = np.array([0, 7, 8, 15, 16]) * scale
    path = stage.film(tmp_path / "a.mp4", 24 * scale, stage.walking("red", times, [0.2, 0.2, 0.5, 0.5, 0.8]))
    starts = [event.start / scale for event in stage.events(path, 24.0 * scale, answers=Answers())]
    assert starts == pytest.approx([0, 7.5, 15.5], abs=1)


@pytest.mark.parametrize("box", [[0.1, 0.0, 0.3, 0.3], [0.3, 0.3, 0.45, 0.85]])
def test_a_poster_is_nobody_even_if_something_passes_it(tmp_path, box):
    poster = Detection("person", 0.99, np.array(box))

    def detect(frame):
        return [poster] if frame.shape[1] == stage.WIDTH else []

    path = stage.film(tmp_path / "a.mp4", 12, stage.walking("fur", [3, 9], [-0.1, 1.1], (50, 30)))
    events = stage.events(path, 12.0, answers=Answers(mover="fox"), detect=detect, skip_idle=True)
    assert [event.sentence for event in events] == [
        "A fox comes into view, running, and leaves to the right."
    ]


def test_detail_gives_more_events_that_cover_the_video(tmp_path):
    places = np.random.default_rng(0).uniform(0.1, 0.9, 20)
    path = stage.film(tmp_path / "a.mp4", 50, stage.walking("red", np.linspace(0, 50, 20), places))
    found = [
        stage.events(path, 50.0, answers=Answers(), detail=detail) for detail in ("coarse", "normal", "fine")
    ]
    assert len(found[0]) < len(found[1]) < len(found[2])
    for events in found:
        assert [0, *(event.end for event in events)] == [*(event.start for event in events), 50]


def test_given_spans_keep_their_order_and_times(tmp_path):
    path = stage.film(tmp_path / "a.mp4", 12, stage.walking("red", [4, 6], [-0.1, 0.5]))
    spans = np.array([[3, 11], [0, 2], [11.9, 12]])
    events = stage.events(path, 12.0, Teller(), Answers(), spans)
    assert [[event.start, event.end] for event in events] == spans.tolist()
    assert "walks into view" in events[0].sentence and events[1].sentence == "Nothing moves."


def test_a_camera_with_a_frame_every_few_seconds_sees_who_passes(tmp_path):
    walk = stage.walking("red", [20, 40], [-0.1, 1.1])
    events = stage.events(
        stage.film(tmp_path / "a.mp4", 60, walk, rate=Fraction(1, 2)), 60.0, answers=Answers()
    )
    assert any("red top" in event.sentence for event in events)


def test_the_dark_sides_of_a_night_picture_are_no_bars(tmp_path):
    def night(picture, time):
        picture[:, :100] = picture[:, -100:] = 12
        return picture

    path = stage.film(
        tmp_path / "a.mp4", 20, night, stage.walking("red", [5, 6, 9, 10], [-0.1, 0.1, 0.1, -0.1])
    )
    assert "person" in stage.events(path, 20.0, answers=Answers(), skip_idle=True)[0].sentence


def test_a_stream_may_change_its_size(tmp_path):
    def double(picture, time):
        return picture.repeat(2, 0).repeat(2, 1)

    parts = [stage.film(tmp_path / f"{i}.h264", 5, *effects) for i, effects in enumerate([[], [double]])]
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert stage.events(tmp_path / "a.h264", 10.0, skip_idle=True) == []


@pytest.mark.parametrize("name", ["a.h264", "a.ts"])
def test_a_recorders_stream_is_not_decoded_again_for_each_event(tmp_path, monkeypatch, name):
    places = np.random.default_rng(0).uniform(0.1, 0.9, 30)
    path = stage.film(tmp_path / name, 90, stage.walking("red", np.linspace(0, 90, 30), places))
    real, decoded = decode._decode, itertools.count()
    monkeypatch.setattr(
        decode, "_decode", lambda *args: (part for part, _ in zip(real(*args), decoded, strict=False))
    )
    assert len(stage.events(path, 90.0, answers=Answers(), detail="fine")) > 10
    assert next(decoded) < 5 * 90 * stage.RATE


def test_someone_who_keeps_still_outlasts_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr(takes, "BLOCK_SECONDS", 20.0)
    path = stage.film(tmp_path / "a.mp4", 70, stage.walking("red", [4, 6, 52, 54], [-0.1, 0.5, 0.5, 1.1]))
    teller = Teller()
    events = stage.events(path, 70.0, teller, Answers())
    assert all("red top" in event.sentence for event in events if 6 < event.end < 54)
    assert events[-1].sentence == "Nothing moves." and not teller.requests
    stage.events(path, 70.0, teller, Answers(), np.array([[0, 70]]))
    assert not teller.requests[0].idle


def shots(*parts, border=0):
    """The stretches of shots, each a room's seed and its seconds. The encoder tells the rooms apart."""
    rooms = {seed: np.pad(stage.room(seed), [(border, border), (0, 0), (0, 0)]) for seed, _ in parts}
    frames = [rooms[seed] for seed, seconds in parts for _ in range(round(2 * seconds))]

    def encode(pictures):
        return (np.array([picture is room for room in rooms.values()], float) for picture in pictures)

    timed = zip(np.arange(len(frames)) / 2 + 0.25, frames, strict=True)
    return [
        (s.start, s.end, len(s.moments)) for s in takes.stretches(timed, len(frames), len(frames) / 2, encode)
    ]


@pytest.mark.parametrize("border", [0, 40])
def test_short_shots_are_edited_video_and_a_long_one_is_a_take(border):
    assert shots((1, 5), (2, 6), (3, 46), (4, 5), border=border) == [(0, 11, 0), (11, 57, 92), (57, 62, 0)]


def test_a_scrap_stays_with_its_take():
    assert shots((1, 0.5), (2, 9), (3, 1)) == [(0, 10.5, 21)]


def test_a_long_take_comes_in_blocks(monkeypatch):
    monkeypatch.setattr(takes, "BLOCK_SECONDS", 20.0)
    found = shots((1, 100))
    assert max(count for _, _, count in found) <= 50 and sum(count for _, _, count in found) == 200
    assert [0, *(end for _, end, _ in found)] == [*(start for start, _, _ in found), 100]


@given(st.lists(st.booleans(), max_size=30), st.integers(1, 4))
def test_runs_hold_every_flag_and_lie_a_gap_apart(flags, gap):
    found = watch.runs(np.array(flags, bool), gap)
    assert sum(sum(flags[low:high]) for low, high in found) == sum(flags)
    assert all(flags[low] and flags[high - 1] for low, high in found)
    assert all(found[i + 1][0] - found[i][1] >= gap for i in range(len(found) - 1))


@given(st.lists(st.integers(3, 12), min_size=1, max_size=6), st.integers(0, 99))
def test_a_partition_finds_planted_changes(lengths, seed):
    rows = np.repeat(np.eye(len(lengths)), lengths, 0)
    rows += np.random.default_rng(seed).normal(0, 0.05, rows.shape)
    assert partition(rows, lambda _: 1.0, 3) == [0, *np.cumsum(lengths)]
