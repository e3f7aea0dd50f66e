"""The plainest selector: the best few candidates that do not overlap much."""

import tensorflow as tf

from dvc_tf.layers.structures import Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.options import Count, Share
from dvc_tf.models.proposals.base import Selector


class TopK(Selector):
    """Non-maximum suppression, best first. It has no weights.

    Args:
        count: The most events to keep.
        nms: A candidate is dropped if its tIoU with a better, kept one exceeds this. 1 drops none.
        min_score: Candidates that score less are dropped, but for a video's best.
    """

    def __init__(self, count: Count = 4, nms: Share = 0.5, min_score: float = 0.0) -> None:
        super().__init__()
        self.max_events = count
        self.nms = nms
        self.min_score = min_score

    def select(self, video: Video, candidates: Events) -> Events:
        best = temporal.nms(candidates, self.nms, self.max_events)
        good = best.mask & ((best.scores >= self.min_score) | (tf.range(self.max_events) == 0))
        return best._replace(count=tf.reduce_sum(tf.cast(good, tf.int32), 1))
