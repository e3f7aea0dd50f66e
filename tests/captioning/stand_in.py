"""A trained model that costs nothing, and its inputs."""

import json
from pathlib import Path

import numpy as np

from dvc_tf.media.features import make_origin
from dvc_tf.timeline import Event

ORIGIN = make_origin("pixels", 2).to_json()
MODEL = ("--model", "stand-in")


class StandIn:
    """Says how many rows it was given."""

    def __init__(self):
        self.description = {"feature_width": ORIGIN["width"], "feature_origin": ORIGIN, "finds_events": True}
        self.description |= {"max_events": 2, "max_rows": 500, "window_seconds": 100.0}
        self.find = lambda clip: [Event(0.0, clip.duration, f"{len(clip.features)} rows é")]

    def caption(self, clips):
        return [
            self.find(c) if c.segments is None else [Event(a, b, "given") for a, b in c.segments.tolist()]
            for c in clips
        ]


def rows(name, count=4, width=ORIGIN["width"]):
    Path(name).parent.mkdir(exist_ok=True)
    np.save(name, np.ones((count, width), np.float32))
    return name


def spans(text, name):
    return [event["timestamp"] for event in json.loads(text)["results"][name]]
