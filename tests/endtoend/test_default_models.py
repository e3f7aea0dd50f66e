"""The first thing that a user does: `caption`, with the real default models."""

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import dvc_tf
from dvc_tf.cli.main import main
from tests.media import films

pytestmark = pytest.mark.models


def drawing(shape, colour, ground):
    image = Image.new("RGB", (320, 240), ground)
    getattr(ImageDraw.Draw(image), shape)((90, 50, 230, 190), colour)
    return np.asarray(image)


def test_the_command_names_what_each_shot_shows(tmp_path, capsys):
    shots = drawing("ellipse", "red", "white"), drawing("rectangle", "blue", "yellow")
    video = films.film(tmp_path / "shapes.mp4", rate=2, images=[shot for shot in shots for _ in range(8)])
    assert main(["caption", str(video)]) == 0
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith("0:00.0 - 0:04.0") and "red" in first
    assert second.startswith("0:04.0 - 0:08.0") and "blue" in second


def test_a_running_camera_sees_someone_come_in(real_data, tmp_path):
    with av.open(real_data / "videos/one-by-one-person-detection.mp4") as clip:
        rate = round(clip.streams.video[0].average_rate)
        frames = (frame for _, frame in zip(range(10 * rate), clip.decode(video=0), strict=False))
        images = [frame.to_ndarray(format="rgb24") for frame in frames]
    events = dvc_tf.load().events(films.film(tmp_path / "room.mp4", rate=rate, images=images))
    assert any("woman" in event.sentence and "into view" in event.sentence for event in events)
