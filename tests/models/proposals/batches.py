"""Small videos for the tests, alone and padded into batches."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Events, Video
from dvc_tf.timeline import Timing

WIDTH = 5


class Sample(NamedTuple):
    features: np.ndarray
    duration: float
    truth: np.ndarray
    candidates: np.ndarray
    scores: np.ndarray

    @property
    def timing(self):
        return Timing(self.duration, len(self.features), self.truth)


def sample(seed, rows, events, candidates):
    rng = np.random.default_rng(seed)
    duration = float(np.float32(rng.uniform(10, 40)))

    def spans(count):
        return np.sort(rng.uniform(0, duration, (count, 2))).astype(np.float32)

    features = rng.normal(size=(rows, WIDTH)).astype(np.float32)
    scores = rng.uniform(size=candidates).astype(np.float32)
    return Sample(features, duration, spans(events), spans(candidates), scores)


SAMPLES = [sample(1, 9, 3, 7), sample(2, 1, 1, 1), sample(3, 6, 0, 4), sample(4, 13, 2, 9)]
"""Among them a video of one row with one candidate, and one without events."""


def _padded(arrays, fill, extra):
    size = max(len(array) for array in arrays) + extra
    out = np.full((len(arrays), size, *arrays[0].shape[1:]), fill, np.float32)
    for row, array in zip(out, arrays, strict=True):
        row[: len(array)] = array
    return tf.constant(out)


def events_of(segments, scores=None, fill=0.0, extra=0):
    segments = [np.reshape(one, (-1, 2)) for one in segments]
    scores = [np.ones(len(one)) for one in segments] if scores is None else [np.array(s) for s in scores]
    count = tf.constant([len(one) for one in segments])
    return Events(_padded(segments, fill, extra), _padded(scores, fill, extra), count)


def batch(samples, fill=0.0, extra=0):
    """(video, candidates, truth), with `extra` more padding than is needed, which holds `fill`."""
    features, durations, truth, candidates, scores = zip(*samples, strict=True)
    rows = tf.constant([len(one) for one in features])
    video = Video(_padded(features, fill, extra), rows, tf.constant(durations, tf.float32))
    return video, events_of(candidates, scores, fill, extra), events_of(truth, None, fill, extra)


def listed(events):
    """For each video, its real events as rows of (start, end, score)."""
    table = np.concatenate([events.segments, np.asarray(events.scores)[..., None]], -1)
    return [rows[:count] for rows, count in zip(table, np.asarray(events.count), strict=True)]


def overlap(first, second):
    shared = max(min(first[1], second[1]) - max(first[0], second[0]), 0)
    return shared / (first[1] - first[0] + second[1] - second[0] - shared) if shared else 0.0


def sigmoid(values):
    return 1 / (1 + np.exp(-np.asarray(values, float)))


def affine(layer, values):
    return values @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


def shake(part, seed=0):
    """Random values for all trainable weights, so that no bias is zero and no two choices tie."""
    rng = np.random.default_rng(seed)
    for weight in part.trainable_weights:
        weight.assign(rng.normal(0, 0.4, weight.shape).astype(np.float32))
