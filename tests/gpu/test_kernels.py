"""Every op of each recipe's graphs has a GPU kernel. This needs no GPU: it asks TensorFlow's registry.

An op without one runs on the CPU, and its tensors cross the bus at every call.
"""

import functools

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from dvc_tf.layers.structures import Events, Video
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.runs import config
from dvc_tf.runs.backend import input_specs
from dvc_tf.runs.pipeline import Mode, Pipeline
from dvc_tf.runs.recipes import load_recipe, shipped
from dvc_tf.runs.system import System
from dvc_tf.training.batch import batch_signature
from dvc_tf.training.optimizer import create_optimizer
from dvc_tf.training.stage_objectives import StageObjective
from dvc_tf.training.trainer import Trainer
from tests.models.sweeps import sweep

pytestmark = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels")

WIDTH = 256
OUTSIDE_THE_GRAPH = {"epochs", "min_steps", "batch_size", "bucket", "enlarged", "folds", "reward"}
OUTSIDE_THE_GRAPH |= {"validate_every", "keep", "patience", "monitor"}
ON_THE_CPU = {
    ("Pad", "int32", "int64"): "word ids, where finished sentences are compared",
    ("ReduceJoin",): "joins the finished words into sentences",
    ("StaticRegexReplace",): "mends the sentences' spacing",
    (
        "TensorScatterUpdate",
        "bool",
        "int32",
    ): "a flag a sentence, each time that half of a search's have ended",
}


@functools.cache
def gpu_kernels(op):
    return [
        k for k in kernels.get_registered_kernels_for_op(op).kernel if k.device_type in ("GPU", "DEFAULT")
    ]


def types(attribute):
    return {attribute.type} if attribute.HasField("type") else set(attribute.list.type)


def fits(kernel, node):
    return all(types(node.attr[c.name]) <= types(c.allowed_values) for c in kernel.constraint)


def without_kernel(function, *specs):
    """Each such op with its types, from loops, branches and gradients too. No GPU handles text."""
    graph = tf.function(function, autograph=False).get_concrete_function(*specs).graph.as_graph_def()
    found = set()
    for node in [*graph.node, *(node for body in graph.library.function for node in body.node_def)]:
        used = sorted({tf.as_dtype(number).name for value in node.attr.values() for number in types(value)})
        if "string" not in used and not any(fits(kernel, node) for kernel in gpu_kernels(node.op)):
            found.add((node.op, *used))
    return found


def outline(settings):
    """Settings that differ only in their numbers give the same ops, unless one of them is 0 or 1."""
    if isinstance(settings, dict):
        return tuple((key, outline(value)) for key, value in sorted(settings.items()))
    return settings if isinstance(settings, str) or settings in (None, 0, 1) else ...


def graphs(name):
    """For each stage and for inference: what shapes the graph, and a function that walks it."""
    recipe = load_recipe(name, {"units": 16})
    system = functools.cache(lambda: System(recipe, Vocabulary.build(["a b"]), WIDTH))

    def training(stage):
        trainer = Trainer(
            StageObjective(system(), stage, ["a", "b"], False), 0, recipe.precision or "bfloat16"
        )
        trainer.build()
        trainer.compile(create_optimizer(stage, 2, 4))
        trainer.optimizer.build(trainer.objective.weights_to_train())
        return without_kernel(trainer.train_step, batch_signature(WIDTH, system().captioner.needs_division))

    def inference():
        pipeline = Pipeline([system()], 32)
        mode = Mode.FIND if system().proposer else Mode.SELECT
        return without_kernel(lambda *x: pipeline(Video(*x[:3]), Events(*x[3:]), mode), *input_specs(WIDTH))

    for stage in recipe.stages.values():
        if stage.job != "division":
            parts = {stage.part, "features", "precision"}
            if stage.job == "selector" or stage.events == "candidates" or stage.proposer_weight:
                parts.add("proposer")
            settings = {
                "stage": stage.model_dump(exclude=OUTSIDE_THE_GRAPH),
                **recipe.model_dump(include=parts),
            }
            yield outline(settings), functools.partial(training, stage)
    yield outline(recipe.model_dump(include={"features", "decoding", "memory", *config.PARTS})), inference


@pytest.fixture(scope="module")
def walked():
    """Many recipes share graphs."""
    return {}


def test_the_walk_finds_an_op_inside_a_loop_and_heeds_types():
    def plain(x):
        return tf.matmul(x, x)

    assert not without_kernel(plain, tf.TensorSpec([2, 2]))
    looped = lambda x: tf.while_loop(lambda x: x[0, 0] < 9, lambda x: [plain(x)], [x])  # noqa: E731
    assert without_kernel(looped, tf.TensorSpec([2, 2], tf.int64)) == {("MatMul", "int64")}


@pytest.mark.parametrize("name", sweep(shipped(), "small-data"))
def test_every_op_has_a_gpu_kernel(name, walked):
    found = set()
    for key, walk in graphs(name):
        if key not in walked:
            walked[key] = walk()
        found |= walked[key]
    assert sorted(found - ON_THE_CPU.keys()) == []
