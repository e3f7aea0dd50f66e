"""Objectives, the train step, and the stages of a recipe. The names here are for your own scripts."""

from dvc_tf.layers.structures import Events
from dvc_tf.models.captioners.base import sample_features
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.proposals.base import Proposer, Selector
from dvc_tf.records.reader import Records
from dvc_tf.training.batches import Batches
from dvc_tf.training.objectives import CrossEntropy
from dvc_tf.training.trainer import Trainer

__all__ = [
    "Batches",
    "Captioner",
    "CrossEntropy",
    "Events",
    "Proposer",
    "Records",
    "Selector",
    "Trainer",
    "sample_features",
]
