import itertools
import json
import weakref

import numpy as np
import pytest

from benchmarks.pretrained import join
from dvc_tf.cli.main import main
from dvc_tf.pretrained import captioner, checkpoint, scenes
from dvc_tf.pretrained.scenes import Frame
from dvc_tf.records.reader import Records
from dvc_tf.workflows.caption import caption
from tests.pretrained.test_consensus import Scripted, sure
from tests.video import films

ANIMALS = ["cat", "dog", "fox"]


class Colours(Scripted):
    """Sees a cat in red, a dog in green and a fox in blue."""

    seen = 0

    def see(self, frame):
        self.seen += 1
        return sure(f"a {ANIMALS[frame.mean((0, 1)).argmax()]} .")


def mean_colour(frames):
    return (frame.mean((0, 1), dtype=np.float32) for frame in frames)


def colour_film(path, *parts):
    colours = (
        np.eye(3, dtype=np.uint8)[channel] * 200 for channel, seconds in parts for _ in range(4 * seconds)
    )
    return films.film(path, rate=4, images=(np.tile(colour, (16, 16, 1)) for colour in colours))


def stream(labels):
    return (Frame((i + 0.5) / 2, np.eye(max(labels) + 1, dtype=np.float32)[n]) for i, n in enumerate(labels))


def test_events_follow_the_video_and_a_repeated_picture_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr(captioner, "FRAMES_PER_BATCH", 3)
    path, model = colour_film(tmp_path / "a.mp4", (0, 5), (1, 4), (0, 7), (2, 4)), Colours()
    events = captioner.VideoCaptioner(mean_colour, model).caption(path, 20.0)
    expected = [(0, 5, "A cat."), (5, 9, "A dog."), (9, 16, "A cat."), (16, 20, "A fox.")]
    assert [(e.start, e.end, e.sentence) for e in events] == expected
    assert model.seen == 3
    given = captioner.VideoCaptioner(mean_colour, model).caption(
        path, 20.0, np.array([[17, 17.1], [0, 2], [2, 4]])
    )
    assert [(e.start, e.sentence) for e in given] == [(17, "A fox."), (0, "A cat."), (2, "A cat.")]


def test_the_work_is_bounded_when_every_frame_differs(tmp_path):
    random, model = np.random.default_rng(0), Colours()

    def drifting(frames):
        return (
            np.eye(256, dtype=np.float32)[i // 6] + random.normal(0, 0.02, 256).astype(np.float32)
            for i, _ in enumerate(frames)
        )

    events = captioner.VideoCaptioner(drifting, model).caption(colour_film(tmp_path / "a.mp4", (0, 60)), 60.0)
    assert model.seen == 20
    assert [(e.start, e.end) for e in events] == [(0, 60)]


def test_a_long_stream_is_cut_at_its_changes_in_bounded_memory():
    edges = [0, 50, 238, 300, 420, 470, 1100, 1130]  # One change is just before the end of the first block.
    labels = np.repeat(np.arange(7), np.diff(edges)).tolist()
    alive, peaks = [], []

    def watched():
        for frame in stream(labels):
            alive.append(weakref.ref(frame.row))
            yield frame

    starts = {}
    for scene in scenes.find_scenes(watched(), len(labels), 565.0):
        assert len(set(labels[round(2 * scene.start) : round(2 * scene.end)])) == 1
        starts.setdefault(int(scene.frames[0].row.argmax()), scene.start)
        peaks.append(sum(row() is not None for row in alive))
    assert [*starts.values(), scene.end] == [edge / 2 for edge in edges]
    assert max(peaks) < 320


def test_the_chosen_frame_shows_what_sets_an_event_apart():
    road, *event = stream([0, 0, 0, 0, 1, 1, 0])
    assert [frame.row.argmax() for frame in scenes.choose_frames(event, [road])] == [1]
    assert [frame.row.argmax() for frame in scenes.choose_frames(event)] == [0]


def test_the_command_labels_videos_for_preprocess(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint, "ENCODER", "pixels")
    colour_film(tmp_path / "in/long.mp4", (0, 4), (1, 4))
    films.film(tmp_path / "in/one frame.mp4", count=1)
    assert main(["caption", "in", "--pretrained", str(tiny_folder), "--out", "labels.json"]) == 0
    written = json.loads((tmp_path / "labels.json").read_text())
    for name, duration in {"long": 8.0, "one frame": 0.1}.items():
        events = written["results"][name]
        assert (events[0]["timestamp"][0], events[-1]["timestamp"][1]) == (0, duration)
        assert all(event["sentence"] and 0 < event["score"] <= 1 for event in events)
    (tmp_path / "features").mkdir()
    for name in written["results"]:
        np.save(tmp_path / "features" / name, np.ones((4, 3), np.float32))
    splits = ["--split", "train=labels.json", "--split", "val=labels.json"]
    assert main(["preprocess", "--features", "features", *splits, "--out", "r", "--runner=FnApiRunner"]) == 0
    assert sorted(Records("r").split("train").ids) == ["long", "one frame"]
    assert "model-labelled" in (tmp_path / "r/manifest.json").read_text()


@pytest.mark.slow
def test_the_real_model_finds_the_joins_and_names_each_subject(real_data, tmp_path):
    subjects = {"bottle": {"bottle", "bottles"}, "car": {"car", "cars"}, "one": {"man", "woman", "person"}}
    clips = [next((real_data / "videos").glob(f"{name}*.mp4")) for name in subjects]
    edges = join(clips, tmp_path / "joined.mp4")
    events = caption(tmp_path / "joined.mp4").videos["joined"].events
    assert all(min(abs(event.start - edge) for event in events) <= 1 for edge in edges[:-1])
    for name, (start, end) in zip(subjects, itertools.pairwise(edges), strict=True):
        own = " ".join(e.sentence for e in events if start < (e.start + e.end) / 2 < end)
        words = set(own.lower().replace(".", " ").replace(",", " ").split())
        assert words & subjects[name]
        assert not any(words & subjects[other] for other in ("bottle", "car") if other != name)
