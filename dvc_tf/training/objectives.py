"""What a train step minimises. An objective gives each term's sum and count; the step does the dividing."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers.structures import Losses
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.decoding.drivers import teacher_force
from dvc_tf.training.batch import TrainingBatch


class Objective(keras.layers.Layer):
    """The base class of objectives. The layers that it holds as attributes are trained."""

    statistics: tuple[str, ...] = ()
    """Terms that are reported, but are no part of the loss."""

    def batch(self, data: Mapping[str, tf.Tensor]) -> Any:
        """What `terms` takes, from a dataset's element."""
        return TrainingBatch.from_tensors(data)

    def ahead(self, batch: Any) -> Any:
        """For a compiled step: the batch, with whatever `terms` would need Python to work out."""
        return batch

    def terms(self, batch: Any, training: bool) -> Losses:
        raise NotImplementedError

    def penalty(self) -> tf.Tensor | float:
        """A part of the loss that depends on the weights alone."""
        return 0.0

    def weights_to_train(self) -> list[keras.Variable]:
        return self.trainable_weights


def unchanged(batch: TrainingBatch) -> TrainingBatch:
    return batch


@keras.saving.register_keras_serializable("dvc_tf")
class CrossEntropy(Objective):
    """The mean negative log-probability of a true token, plus the captioner's own losses.

    Args:
        captioner: The model to train.
        label_smoothing: The share of each target that is spread over the whole vocabulary.
        prepare: What to do to a batch first, such as normalising its features.
    """

    def __init__(
        self,
        captioner: Captioner,
        label_smoothing: float = 0.0,
        prepare: Callable[[TrainingBatch], TrainingBatch] = unchanged,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.captioner, self.label_smoothing, self.prepare = captioner, label_smoothing, prepare

    def get_config(self) -> dict[str, Any]:
        own = {} if self.prepare is unchanged else {"prepare": self.prepare}
        return {"captioner": self.captioner, "label_smoothing": self.label_smoothing, **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "CrossEntropy":
        return cls(**keras.saving.deserialize_keras_object(config))

    def terms(self, batch: TrainingBatch, training: bool) -> Losses:
        batch = self.prepare(batch)
        events = batch.truth.packing
        targets = events.real(events.pack(batch.tokens))
        memory, own = self.captioner.encode_with_losses(batch.video, batch.truth, targets, training)
        log_probs, words = teacher_force(self.captioner, memory, batch.truth.count, targets, training)
        true = tf.stack([tf.range(tf.shape(log_probs)[0]), words.pack(targets)], 1)
        total = -tf.reduce_sum(words.real(tf.gather_nd(log_probs, true)))
        if self.label_smoothing:
            total += self.label_smoothing * (
                -tf.reduce_sum(words.real(log_probs)) / self.captioner.vocabulary_size - total
            )
        return {"cross_entropy": (total, tf.cast(words.count, tf.float32)), **own}
