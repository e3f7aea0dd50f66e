"""How this process runs a model's graph on a CPU. An export holds none of these settings.

At a graph's first call TensorFlow rewrites it with Grappler, which takes seconds and makes ours no faster.
It also lowers loops to Switch and Merge nodes, and only there do they get oneDNN's kernels. A large model
needs those. A small one loses more to the scheduling of the nodes, so its loops stay whole.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context

from dvc_tf import runtime

SMALL_MODEL = 2**23
"""The most weights of a small model. The papers' systems have over twice as many."""
_LOWER = "_lower_using_switch_merge"


def _without_grappler() -> tf.compat.v1.ConfigProto:
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


@contextlib.contextmanager
def one_off_ops() -> Iterator[None]:
    """Eager ops run as they are. Otherwise TensorFlow first makes a function of each, which takes longer."""
    context.ensure_initialized()
    as_functions = functools.partial(pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction, context.context()._handle)
    as_functions(False)
    try:
        yield
    finally:
        as_functions(True)


@contextlib.contextmanager
def calls_for(weights: int) -> Iterator[None]:
    """Settings for this thread's calls of the `tf.function`s of a model with that many weights."""
    eager = context.context()
    earlier = eager.function_call_options
    if not tf.config.get_visible_devices("GPU"):
        config = _without_grappler()
        config.experimental.use_tfrt = weights <= SMALL_MODEL  # In a call, this only keeps loops whole.
        eager.function_call_options = context.FunctionCallOptions(config_proto=config)
    try:
        yield
    finally:
        eager.function_call_options = earlier


def count_weights(graph: Any) -> int:
    """In an export's GraphDef."""
    shapes = (tf.TensorShape(node.attr["shape"].shape) for node in graph.node if node.op == "VarHandleOp")
    return sum(shape.num_elements() or 0 for shape in shapes)


def batches_at_once(weights: int) -> int:
    """Fewer batches are larger, and so cheaper. One can fill a GPU, or two cores if the model is large."""
    if tf.config.get_visible_devices("GPU"):
        return 1
    return min(max(runtime.cores() // (1 if weights <= SMALL_MODEL else 2), 1), 8)


def session_for(graph: Any) -> tf.compat.v1.Session:
    """An empty session for an export's GraphDef, which this may change."""
    if tf.config.get_visible_devices("GPU"):
        return tf.compat.v1.Session(graph=tf.Graph())
    if count_weights(graph) <= SMALL_MODEL:
        for function in graph.library.function:
            for node in function.node_def:
                if _LOWER in node.attr:
                    del node.attr[_LOWER]
    config = _without_grappler()
    # A signature is a call, which would run Grappler for itself. It is inlined when it is first asked for.
    config.graph_options.optimizer_options.do_function_inlining = True
    config.graph_options.place_pruned_graph = True
    # Each signature would keep a second copy of its graph, and its own of the large folded constants.
    config.experimental.disable_output_partition_graphs = True
    config.graph_options.optimizer_options.max_folded_constant_in_bytes = 2**16
    return tf.compat.v1.Session(graph=tf.Graph(), config=config)
