"""Generated tasks, learnt with the product's own train step. No video is seen twice."""

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers import recurrence
from dvc_tf.records.vocabulary import END
from dvc_tf.training.batch import TrainingBatch
from dvc_tf.training.trainer import Trainer

SEEDS = (0, 1)
BATCH, HELD_OUT = 32, 200


def videos(random, content, words=None):
    """Videos of any duration, with one event for each of `content` [B, E, C], which fills its two rows."""
    size, count = content.shape[:2]
    row_seconds = random.uniform(1, 10, (size, 1, 1))
    edges = 2 * np.arange(count)[:, None] + [0, 2] + random.uniform(0.05, 0.3, (size, count, 2)) * [1, -1]
    features = np.repeat(content, 2, 1)
    words = np.zeros((size, count, 0)) if words is None else words
    return {
        "features": np.float32(features + random.normal(0, 0.05, features.shape)),
        "num_rows": np.full(size, 2 * count, np.int32),
        "duration": np.float32(2 * count * row_seconds[:, 0, 0]),
        "segments": np.float32(edges * row_seconds),
        "num_events": np.full(size, count, np.int32),
        "tokens": np.int32(np.pad(words, [(0, 0), (0, 0), (0, 1)], constant_values=END)),
        "sentences": np.full((size, count), b""),
        "proposals": np.zeros((size, 1, 2), np.float32),
        "proposal_scores": np.zeros((size, 1), np.float32),
        "num_proposals": np.zeros(size, np.int32),
    }


def as_batch(examples):
    return TrainingBatch.from_tensors({name: tf.constant(values) for name, values in examples.items()})


def silence(layer, width):
    """Holds a `Linear` at zero."""
    layer.build((None, width))
    layer.kernel.assign(0 * layer.kernel)
    layer.trainable = False


def learnt(create, task, steps, learning_rate):
    """For each seed, the objective from `create` after training on `task`, and a batch of new videos.

    The seeds take turns in one trainer, because tracing its step costs as much as training.
    """
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=learning_rate, warmup_steps=steps // 10
    )
    trainer = None
    for seed in SEEDS:
        keras.utils.set_random_seed(seed)
        random = np.random.default_rng(seed)
        fresh = create()
        with recurrence.plain():
            fresh.terms(as_batch(task(random, 1)), training=False)
        if trainer is None:
            trainer = Trainer(fresh)
            trainer.build()
            trainer.compile(keras.optimizers.Adam(schedule, global_clipnorm=1.0))
        trainer.objective.set_weights(fresh.get_weights())
        for variable in trainer.optimizer.variables:
            variable.assign(tf.zeros_like(variable))
        examples = tf.data.Dataset.from_tensor_slices(task(random, steps * BATCH))
        trainer.fit(examples.batch(BATCH, drop_remainder=True), verbose=0)
        yield trainer.objective, as_batch(task(random, HELD_OUT))
