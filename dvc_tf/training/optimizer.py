"""A stage's optimizer and learning rate."""

import math

import keras
import tensorflow as tf

from dvc_tf.runs.config import Stage


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, times a cosine or a factor `decay` every `decay_every` epochs after `decay_after`."""

    def __init__(self, stage: Stage, steps_per_epoch: int, steps: int) -> None:
        self.stage, self.steps_per_epoch, self.steps = stage, steps_per_epoch, steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        stage, step = self.stage, tf.cast(step, tf.float32)
        if stage.schedule == "cosine":
            factor = (1 + tf.cos(math.pi * step / self.steps)) / 2
        else:
            epochs = tf.maximum(step // self.steps_per_epoch - stage.decay_after, 0.0)
            factor = stage.decay ** (epochs // stage.decay_every)
        warmed_up = tf.minimum((step + 1) / max(stage.warmup * self.steps, 1.0), 1.0)
        return stage.learning_rate * factor * warmed_up


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, with its ten passes over each weight done by one TensorFlow kernel."""

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations.value + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def create_optimizer(stage: Stage, steps_per_epoch: int, steps: int) -> keras.optimizers.Optimizer:
    return FusedAdam(
        Schedule(stage, steps_per_epoch, steps),
        epsilon=1e-8,
        weight_decay=stage.weight_decay or None,
        global_clipnorm=stage.clip_norm,
        clipvalue=stage.clip_value,
    )
