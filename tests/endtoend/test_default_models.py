"""The first thing that a user does: `caption`, with the real default models."""

import contextlib

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import dvc_tf
from dvc_tf.adapting.labels import Label, Video, check_language
from dvc_tf.captioning.pretrained import local
from dvc_tf.cli.main import main
from dvc_tf.hub import download
from dvc_tf.hub.files import read_tokenizer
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


@pytest.mark.parametrize(
    ("english", "labels"),
    [
        (True, "wash hands; dry hands; open valve; forklift reversing"),
        (True, "the surgeon dissects the hepatocystic triangle; anastomosis of the jejunum"),
        (True, "a chef makes chili con carne; Müller scores in Los Angeles and the crowd cheers"),
        (True, "BaseballPitch; ApplyEyeMakeup; open_door"),
        (False, "ein Mann öffnet die Tür; Hände waschen"),
        (False, "un homme marche dans la rue; ouvrir la porte"),
        (False, "mies avaa oven; nainen istuu pöydän ääressä"),
        (False, "мужчина открывает дверь; 一个男人打开门"),
    ],
)
def test_adapting_knows_english_by_the_models_own_words(english, labels):
    tokenizer = read_tokenizer(download.find_model(local.DEFAULT_MODEL, [download.TOKENIZER]))
    video = Video("a", "", "", 1, (Label(0, 1, tuple(labels.split("; "))),))
    with contextlib.nullcontext() if english else pytest.raises(dvc_tf.DvcError, match="not English"):
        check_language("a.csv", [video], lambda text: tokenizer.encode(text, add_special_tokens=False).ids)
