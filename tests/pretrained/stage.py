"""A drawn room before a running camera, and stand-ins for the models that watch it."""

import cv2
import numpy as np

from dvc_tf.captioning.pretrained import boxes
from dvc_tf.captioning.pretrained.describer import Wishes
from dvc_tf.captioning.pretrained.narrator import Models
from dvc_tf.captioning.pretrained.pipeline import Pipeline
from dvc_tf.captioning.pretrained.witness import COLOUR, IN_FRONT_OF, PLACE, Witness
from dvc_tf.hub.detr import Detection
from dvc_tf.timeline import Evidence
from tests.media import films

RATE, WIDTH, HEIGHT = 4, 320, 180
PAINT = {"red": (230, 20, 20), "blue": (20, 20, 230), "bottle": (20, 230, 20), "fur": (20, 10, 10)}


def room(seed=0, size=(WIDTH, HEIGHT)):
    pattern = np.random.default_rng(seed).integers(90, 190, (size[1] // 10, size[0] // 10), np.uint8)
    return cv2.resize(pattern, size, interpolation=cv2.INTER_CUBIC)[..., None].repeat(3, 2)


def draw(picture, paint, across, size=(40, 100)):
    left = round(across * WIDTH - size[0] / 2)
    picture[150 - size[1] : 150, max(left, 0) : max(left + size[0], 0)] = PAINT[paint]
    return picture


def walking(paint, times, places, size=(40, 100)):
    """Draws something at `places`, as shares of the width, at `times`."""
    return lambda picture, time: draw(picture, paint, np.interp(time, times, places), size)


def film(path, seconds, *effects, rate=RATE):
    """Each effect takes the picture and its time. The camera adds noise."""
    random = np.random.default_rng(0)

    def frame(time):
        picture = room()
        for effect in effects:
            picture = effect(picture, time)
        return (picture + random.integers(-2, 3, picture.shape)).clip(0, 255).astype(np.uint8)

    return films.film(path, rate=rate, images=map(frame, np.arange(int(seconds * rate)) / float(rate)))


def painted(frame, paint):
    return np.abs(frame.astype(np.int16) - PAINT[paint]).max(-1) < 40


def detect(frame):
    kinds = {"red": "person", "blue": "person", "bottle": "bottle"}
    masks = {paint: painted(frame, paint) for paint in kinds}
    return [
        Detection(kinds[paint], 0.99, boxes.around(mask)) for paint, mask in masks.items() if mask.sum() > 50
    ]


def encode(frames):
    return (np.array([1.0, 0.0]) for _ in frames)


def encode_text(text):
    """The encoder sees juggling in every picture, and no hand."""
    cosine = 0.0 if "hand" in text else 0.4 if "juggling" in text else 0.3
    return np.array([cosine, np.sqrt(1 - cosine**2)])


class Teller:
    wishes, at_once = Wishes(), 1

    def __init__(self, *drafts):
        self.drafts, self.requests = drafts or ["A fox is running."] * 2, []

    def describe(self, request):
        self.requests.append(request)
        if isinstance(self.drafts[0], Exception):
            raise self.drafts[0]
        return list(self.drafts)


class Answers:
    """Knows colours, a kitchen and a sink."""

    def __init__(self, action="standing .", mover=None, colour=None):
        self.action, self.mover, self.colour, self.asked = action.split(), mover, colour, []

    def choose(self, picture, question, words):
        self.asked.append(question)
        colour = self.colour or max(("red", "blue"), key=lambda paint: painted(picture, paint).sum())
        answer = {COLOUR: colour, PLACE: "kitchen", IN_FRONT_OF: "sink"}.get(question, self.mover)
        return np.array([0.9 if word == answer else 0.001 for word in words])

    def next_words(self, picture, question, count):
        return [Evidence(self.action[0], 0.5)]

    def finish(self, picture, question, least):
        return [(word, 0.9) for word in self.action[1:]]


def events(path, seconds, describer=None, answers=None, spans=None, detect=detect, **options):
    """With no `answers`, the describer stands for an endpoint."""
    witness = answers and Witness(answers, encode, encode_text)
    captioner = Pipeline(Models(encode, encode_text, detect, describer or Teller(), witness), **options)
    return list(captioner.caption(path, seconds, captioner.find(path, seconds, spans), spans is not None))
