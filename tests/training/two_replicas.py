"""Prints how far one update on two logical CPUs is from the right one.

Devices must be set at start-up. The arguments name the cases.
"""

import gc
import json
import sys

import keras
import numpy as np
import tensorflow as tf

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

from dvc_tf.layers import randomness, recurrence  # noqa: E402
from dvc_tf.records.vocabulary import Vocabulary  # noqa: E402
from dvc_tf.runs.recipes import load_recipe  # noqa: E402
from dvc_tf.runs.system import System  # noqa: E402
from dvc_tf.training.batch import batch_signature  # noqa: E402
from dvc_tf.training.cluster import find_cluster  # noqa: E402
from dvc_tf.training.objectives import CrossEntropy, Objective  # noqa: E402
from dvc_tf.training.optimizer import FusedAdam  # noqa: E402
from dvc_tf.training.stage_objectives import StageObjective  # noqa: E402
from dvc_tf.training.trainer import Trainer  # noqa: E402
from tests.models import toys  # noqa: E402
from tests.training.graphs import skip_grappler  # noqa: E402

TWO, ONE = find_cluster().strategy, tf.distribute.get_strategy()
assert TWO.num_replicas_in_sync == 2


def update(strategy, objective, optimizer, videos, eagerly=True):
    """The change in all weights, and the reported loss."""
    with strategy.scope():
        trainer = Trainer(objective())
        trainer.compile(optimizer(), run_eagerly=eagerly)
    before = [weight.numpy() for weight in trainer.trainable_weights]
    signature = batch_signature(toys.WIDTH, True)
    dataset = tf.data.Dataset.from_generator(lambda: [toys.tensors(videos)], output_signature=signature)
    loss = trainer.fit(dataset.repeat(), steps_per_epoch=1, verbose=0).history["loss"][0]
    return np.concatenate(
        [(w.numpy() - b).ravel() for w, b in zip(trainer.trainable_weights, before, strict=True)]
    ), loss


def error(actual, expected):
    return float(
        max(
            np.linalg.norm(actual[0] - expected[0]) / np.linalg.norm(expected[0]),
            abs(actual[1] - expected[1]),
        )
    )


class Noise(Objective):
    def __init__(self):
        super().__init__()
        self.w = self.add_weight(shape=(64,))

    def terms(self, batch, training):
        return {
            "x": (
                tf.reduce_sum(randomness.dropout(tf.convert_to_tensor(self.w), 0.5, True)),
                tf.constant(0.5),
            )
        }


def main(wanted):
    videos, found = toys.examples(events=(3, 1, 2)), {}
    masks = update(TWO, Noise, lambda: keras.optimizers.SGD(0.5), videos)[0]
    found["mask_sums"] = sorted(set(np.round(-masks).astype(int).tolist()))

    randomness.dropout, randomness.uniform = toys.channel_dropout, lambda shape, *_: tf.fill(shape, 0.5)
    for name in filter(wanted.__contains__, toys.WITH_EQUATIONS):
        recurrence.LARGE_MATRIX = 128  # Both forms of the product take part.
        loss, gradients = toys.gradients_by_equations(toys.captioner(name, dropout=0.25), videos)
        gradient = np.concatenate([g.ravel() for g in gradients])
        assert np.linalg.norm(gradient) > 0.1, "the clipping must bite"
        actual = update(
            TWO,
            lambda name=name: CrossEntropy(toys.captioner(name, dropout=0.25)),
            lambda: keras.optimizers.SGD(10.0, global_clipnorm=0.1),
            videos,
            eagerly=name not in ("das", "tsrm_cmg"),
        )
        found[name] = error(actual, (-gradient / np.linalg.norm(gradient), loss))

    def stage(recipe, name):
        recipe = load_recipe(
            recipe, {"units": 16, "proposer.dropout": 0} | ({"proposer.bins": 8} if "tsrm" in recipe else {})
        )
        return lambda: StageObjective(
            System(recipe, Vocabulary.build("abcde"), toys.WIDTH), recipe.stages[name]
        )

    def ta():
        return CrossEntropy(toys.captioner("ta"))

    cases = {
        "an empty replica": (ta, lambda: keras.optimizers.SGD(1.0), videos[:1]),
        "clipped values": (ta, lambda: keras.optimizers.SGD(10.0, clipvalue=0.02), videos),
        "bi_sst": (stage("das", "proposer"), lambda: keras.optimizers.SGD(1.0), videos),
        "dbg": (stage("tsrm-cmg", "proposer"), lambda: keras.optimizers.SGD(1.0), videos),
        "esgn": (stage("tsrm-cmg", "selector"), lambda: keras.optimizers.SGD(10.0), videos),
    }
    for name, case in cases.items():
        if name in wanted:
            found[name] = error(update(TWO, *case), update(ONE, *case))
    if "adam" in wanted:
        options = {"learning_rate": 0.1, "epsilon": 1e-2, "weight_decay": 0.1, "global_clipnorm": 0.1}
        fused = update(TWO, ta, lambda: FusedAdam(**options), videos, eagerly=False)
        found["adam"] = error(fused, update(ONE, ta, lambda: keras.optimizers.Adam(**options), videos))
    json.dump(found, sys.stdout)


gc.freeze()
skip_grappler()
main(sys.argv[1:])
