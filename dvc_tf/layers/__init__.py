"""Serializable Keras layers for both papers' equations. Each can be used alone."""

from dvc_tf.layers.attention import AdditiveAttention
from dvc_tf.layers.cells import AttentionLSTMCell, LSTMCell, LSTMState
from dvc_tf.layers.fusion import VTFD, VTFE, FusionEncoder
from dvc_tf.layers.gating import CrossModalGate
from dvc_tf.layers.linear import Linear, WordEmbedding
from dvc_tf.layers.normalisation import FeatureNormalisation
from dvc_tf.layers.occurrence import DiscriminativeLoss
from dvc_tf.layers.relation import TSRM
from dvc_tf.layers.summary import HierarchicalAttention, SimpleAttention

__all__ = [
    "TSRM",
    "VTFD",
    "VTFE",
    "AdditiveAttention",
    "AttentionLSTMCell",
    "CrossModalGate",
    "DiscriminativeLoss",
    "FeatureNormalisation",
    "FusionEncoder",
    "HierarchicalAttention",
    "LSTMCell",
    "LSTMState",
    "Linear",
    "SimpleAttention",
    "WordEmbedding",
]
