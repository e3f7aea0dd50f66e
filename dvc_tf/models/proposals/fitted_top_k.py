"""Non-maximum suppression whose count and threshold come from the training events."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.options import Count, Share, Weight
from dvc_tf.models.proposals.base import Selector
from dvc_tf.timeline import Timing


class FittedTopK(Selector):
    """Keeps as many of the best candidates as training videos of that duration have events.

    The count is a least-squares line in the duration. The threshold is the tIoU with their nearest neighbour
    that nine in ten training events stay within. It has nothing to train.

    Args:
        density: Scales the count.
        max_events: The most events to keep.
        min_nms: The least threshold. Found neighbours overlap a little even where true ones never do.
    """

    def __init__(self, density: Weight = 1.0, max_events: Count = 30, min_nms: Share = 0.1) -> None:
        super().__init__()
        self.density, self.max_events, self.min_nms = density, max_events, min_nms
        self.line = self.add_weight(shape=(2,), initializer="ones", trainable=False, name="line")
        self.threshold = self.add_weight(shape=(), initializer="zeros", trainable=False, name="threshold")

    def adapt(self, timings: Sequence[Timing]) -> None:
        seconds, counts = np.array([(timing.duration, len(timing.segments)) for timing in timings]).T
        # The added square second keeps the line flat where all durations are alike.
        slope = max(np.mean((seconds - seconds.mean()) * counts) / (seconds.var() + 1), 0)
        self.line.assign(np.array([counts.mean() - slope * seconds.mean(), slope], np.float32))
        spans = (tf.constant(timing.segments, tf.float32) for timing in timings)
        nearest = [np.max(temporal.tiou(x, x) * (1 - tf.eye(len(x))), 1, initial=0) for x in spans]
        self.threshold.assign(max(np.quantile(np.concatenate(nearest), 0.9), self.min_nms))

    def select(self, video: Video, candidates: Events) -> Events:
        best = temporal.nms(candidates, tf.convert_to_tensor(self.threshold), self.max_events)
        wanted = tf.round(self.density * (self.line[0] + self.line[1] * video.duration))
        wanted = tf.cast(tf.clip_by_value(wanted, 1, self.max_events), tf.int32)
        return best._replace(count=tf.minimum(best.count, wanted))
