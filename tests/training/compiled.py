"""How far a stage's compiled steps are from its plain ones, with dropout and sampling on.

As a program it prints that for `REPLICAS RECORDS CASE...`, since devices must be set at start-up.
"""

import functools
import gc
import json
import os
import sys

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.records.reader import Records
from dvc_tf.runs import weights
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.system import System
from dvc_tf.training import start
from dvc_tf.training.batches import Source
from dvc_tf.training.cluster import find_cluster
from dvc_tf.training.padded import PaddedBatches
from dvc_tf.training.stage import create_trainer, stage_batches
from tests.training import tiny
from tests.training.graphs import skip_grappler

# Tiny programs take far longer to optimise than to run.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
)

SMALL = tiny.SMALL | {"units": 8, "stages.*.batch_size": 3, "stages.*.reward": {"Bleu_1": 1}}
ANCHORS, SPANS = {"proposer.anchors": 4}, {"proposer.units": 8, "proposer.bins": 8, "captioner.heads": 2}
SYSTEMS = {
    "das": ANCHORS | {"captioner.segments": 3},
    "ta": ANCHORS | {"stages.scst": {"job": "scst", "batch_size": 3, "reward": {"Bleu_1": 1}}},
    "bi-afcg": ANCHORS | {"stages.joint.min_tiou": 0.3},
    "tsrm-cmg": SPANS | {"selector.max_candidates": 6},
    "small-data": SPANS,
    "captaincook4d/das": ANCHORS | {"proposer.units": 8, "features": {"stride": 2, "pca": 4}},
    "captaincook4d/tsrm-cmg": SPANS | {"selector": {"units": 8, "stride": 2}, "features.pca": 4},
}
STEPS = 2


def prepared(records, name, changes=()):
    """A system whose every weight matters, and its videos with a random division."""
    recipe, random = load_recipe(name, SMALL | SYSTEMS[name] | dict(changes)), np.random.default_rng(0)
    system, split = System(recipe, records.vocabulary, tiny.WIDTH), records.split("train")
    source = Source(split, range(len(split)))
    start.adapt(system, source, set())
    for variable in system.variables.values():
        if variable.trainable:
            variable.assign(random.normal(0, 0.4, variable.shape))
    system.selector.begin_epoch(5)
    if not system.captioner.needs_division:
        return system, source
    division = {}
    for record in split:
        rows = len(system.prepare_rows(record.features))
        words = random.integers(4, len(records.vocabulary), (rows, 4), np.int32)
        division[record.video_id] = words * (np.arange(4) < random.integers(0, 5, (rows, 1)))
    return system, source._replace(division=division)


def trained(system, records, source, stage, jit_compile):
    """The change in all weights after STEPS of gradient descent, and the reported terms."""
    system.recipe = system.recipe.model_copy(update={"jit_compile": jit_compile})
    batches = stage_batches(system, stage, records, [source], 0)
    trainer = create_trainer(system, stage, [source], 1, STEPS, STEPS)
    assert trainer.compiles == isinstance(batches, PaddedBatches) == jit_compile
    if jit_compile:
        batches.shapes = batches.shapes[-1:] + 2  # Every axis gets padding.
    optimizer = keras.optimizers.SGD(0.1, global_clipnorm=1e3)
    calls = {"steps_per_execution": trainer.steps_per_execution} if jit_compile else {"run_eagerly": True}
    trainer.compile(optimizer, jit_compile, **calls)
    before = weights.snapshot(system.variables)
    history = trainer.fit(batches.dataset(), steps_per_epoch=STEPS, verbose=0).history
    assert optimizer.iterations.numpy() == STEPS
    after = weights.snapshot(system.variables)
    weights.restore(system.variables, before, "")
    return np.concatenate([(after[path] - before[path]).ravel() for path in before]), history


def errors(folder, cases):
    """For each "recipe:stage", the relative error of the update or of a term, whichever is larger."""
    records, found = Records(folder), {}
    source_of = functools.cache(functools.partial(prepared, records))
    with find_cluster().strategy.scope():
        for case in cases:
            name, stage = case.split(":")
            system, source = source_of(name)
            stage = system.recipe.stages[stage]
            (plain, terms), (compiled, others) = (
                trained(system, records, source, stage, jit_compile) for jit_compile in (False, True)
            )
            assert terms.keys() == others.keys()
            gaps = [abs(others[k][0] - x) / max(abs(x), 1e-2) for k, (x,) in terms.items()]
            found[case] = float(np.max([np.linalg.norm(compiled - plain) / np.linalg.norm(plain), *gaps]))
    return found


if __name__ == "__main__":
    tf.config.set_visible_devices([], "GPU")
    replicas = [tf.config.LogicalDeviceConfiguration()] * int(sys.argv[1])
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], replicas)
    gc.freeze()
    skip_grappler()
    json.dump(errors(sys.argv[2], sys.argv[3:]), sys.stdout)
