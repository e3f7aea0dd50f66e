import itertools
import json
import re
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.pretrained import join
from dvc_tf.captioning.pretrained import scenes
from dvc_tf.captioning.pretrained.describer import Wishes
from dvc_tf.captioning.pretrained.narrator import Models
from dvc_tf.captioning.pretrained.pipeline import Pipeline
from dvc_tf.captioning.pretrained.scan import Frame
from dvc_tf.cli.main import main
from dvc_tf.records.reader import Records
from dvc_tf.timeline import Event
from dvc_tf.workflows.caption import caption
from tests.media import films

ANIMALS = ["cat", "dog", "fox"]


class Colours:
    """Sees a cat in red, a dog in green and a fox in blue."""

    wishes, at_once = Wishes(), 1

    def __init__(self):
        self.requests = []

    def describe(self, request):
        self.requests.append(request)
        return [f"A {ANIMALS[np.mean(request.frames, (0, 1, 2)).argmax()]} is running about."] * 2


def mean_colour(frames):
    return (frame.mean((0, 1), dtype=np.float32) for frame in frames)


def animal(text):
    return np.array([name in text for name in ANIMALS], np.float32)


def events_of(path, seconds, describer, spans=None, speech=(), **options):
    captioner = Pipeline(Models(mean_colour, animal, lambda frame: [], describer), **options)
    found = captioner.find(path, seconds, spans)
    return list(captioner.caption(path, seconds, found, spans is not None, speech))


def slide(colour, seed):
    pattern = np.random.default_rng(seed).choice([0.5, 1], (8, 8, 1)).repeat(8, 0).repeat(8, 1)
    return (pattern * colour).astype(np.uint8)


def colour_film(path, *parts):
    images = (
        slide(np.eye(3)[channel] * 200, channel) for channel, seconds in parts for _ in range(4 * seconds)
    )
    return films.film(path, rate=4, images=images)


def stream(labels):
    rows = np.eye(max(labels) + 1, dtype=np.float32)
    return (Frame(i + 0.5, rows[n].copy(), np.zeros(0), 1.0) for i, n in enumerate(labels))


def test_events_follow_the_video_and_a_still_picture_is_read_once(tmp_path):
    path, model = colour_film(tmp_path / "a.mp4", (0, 5), (1, 4), (2, 7), (1, 4)), Colours()
    events = events_of(path, 20.0, model)
    assert [(e.start, e.end) for e in events] == [(0, 5), (5, 9), (9, 16), (16, 20)]
    assert [ANIMALS[animal(e.sentence).argmax()] for e in events] == ["cat", "dog", "fox", "dog"]
    assert len(model.requests) == 3 and not any("into view" in e.sentence for e in events)
    spans = np.array([[17, 17.1], [0, 2], [2, 4]])
    given = events_of(path, 20.0, Colours(), spans, [Event(2.5, 3, "hello")])
    assert [(e.start, e.sentence[:5]) for e in given] == [(17, "A dog"), (0, "A cat"), (2, "A cat")]


def test_slides_of_one_layout_are_events_of_their_own(tmp_path):
    images = [np.zeros((64, 64, 3), np.uint8) for _ in range(2)]
    for channel, image in enumerate(images):
        image[16:48, 16:48, 2 * channel] = 255
    path = films.film(tmp_path / "a.mp4", rate=4, images=[image for image in images for _ in range(16)])
    events = events_of(path, 8.0, Colours())
    assert [(e.start, e.sentence[:5]) for e in events] == [(0, "A cat"), (4, "A fox")]


def test_neighbours_that_mean_the_same_are_merged_unless_fine_detail_is_asked(tmp_path):
    colours = [(200, 0, 0), (200, 110, 0), (0, 0, 200)]
    images = [slide(colour, seed) for seed, colour in enumerate(colours) for _ in range(20)]
    path, model = films.film(tmp_path / "a.mp4", rate=4, images=images), Colours()
    assert [(e.start, e.end) for e in events_of(path, 15.0, Colours())] == [(0, 10), (10, 15)]
    assert len(events_of(path, 15.0, model, speech=[Event(6, 8, "hello")], detail="fine")) == 3
    assert [(r.earlier[:5], r.speech) for r in model.requests] == [("", ""), ("A cat", "hello"), ("", "")]


def test_a_long_stream_is_cut_at_its_changes_in_bounded_memory():
    edges = [0, 150, 595, 800, 1020, 1170, 1500, 1800, 2100]  # One is just before the first block's end.
    labels = np.repeat(np.arange(8), np.diff(edges)).tolist()
    alive, peaks, starts = [], [], {}

    def watched():
        for frame in stream(labels):
            alive.append(weakref.ref(frame.row))
            yield frame

    for scene in scenes.find_scenes(watched(), len(labels), 0, 2100.0, "normal"):
        assert len(set(labels[round(scene.start) : round(scene.end)])) == 1
        starts.setdefault(int(scene.row.argmax()), scene.start)
        peaks.append(sum(row() is not None for row in alive))
    assert [*starts.values(), scene.end] == edges
    assert max(peaks) <= 750


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60))
def test_events_cover_the_video_and_more_detail_gives_no_fewer(labels):
    counts = []
    for detail in scenes.PRICES:
        found = list(scenes.find_scenes(stream(labels), len(labels), 0, float(len(labels)), detail))
        assert [0, *(scene.end for scene in found)] == [*(scene.start for scene in found), len(labels)]
        assert all(s.start < min(s.times) and max(s.times) < s.end and len(s.times) <= 4 for s in found)
        counts.append(len(found))
    assert counts == sorted(counts)


def test_text_is_printed_as_it_is_found(tiny_folder, tiny_encoder, tmp_path, capsys):
    videos = [str(colour_film(tmp_path / f"{name}.mp4", (0, 4), (1, 4))) for name in "ab"]
    told = []
    result = caption(videos, pretrained=tiny_folder, on_event=lambda *news: told.append(news))
    assert told == [(name, e, 8.0) for name, video in result.videos.items() for e in video.events]
    assert main(["caption", *videos, "--pretrained", str(tiny_folder)]) == 0
    assert capsys.readouterr().out == result.render("text")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--language", "German"], "only English"),
        (["--context", "x" * 2001], "2,000 characters"),
        (["--endpoint-model", "m"], "go together"),
        (["--model", "run", "--skip-idle"], "no trained model"),
    ],
)
def test_what_cannot_be_done_is_said_at_once(tmp_path, capsys, flags, cause):
    assert main(["caption", str(films.film(tmp_path / "a.mp4")), *flags]) == 1
    assert cause in capsys.readouterr().err


def test_the_command_labels_videos_for_preprocess(tiny_folder, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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
    splits = ["--split", "train=labels.json", "--hold-out", "0"]
    assert main(["preprocess", "--features", "features", *splits, "--out", "r", "--runner=FnApiRunner"]) == 0
    assert sorted(Records("r").split("train").ids) == ["long", "one frame"]
    assert "model-labelled" in (tmp_path / "r/manifest.json").read_text()


@pytest.mark.slow
def test_the_real_model_says_what_happens_in_the_sample_clips(real_data):
    videos = caption(real_data / "videos", skip_idle=True).videos
    bottles, cars, people = ([e.sentence for e in videos[name].events] for name in sorted(videos))
    assert len(bottles) == 7 and all(
        re.fullmatch(r".* bottles? \w+ (taken away|put down)\.", s) for s in bottles
    )
    assert len(cars) == 3 and all("car" in s and "driving" in s for s in cars)
    arrivals = [s.split()[1] for s in people if "walks into view" in s]
    assert arrivals == ["woman", "man"] * 3 and sum("out of view" in s or "leaves" in s for s in people) == 6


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
