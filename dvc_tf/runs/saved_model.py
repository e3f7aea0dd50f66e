"""The inference function as a SavedModel that is safe under TF Serving's batching."""

import json
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from dvc_tf.layers.structures import Events, Video
from dvc_tf.runs import checks
from dvc_tf.runs.backend import RunModel, input_specs
from dvc_tf.runs.pipeline import Outputs
from dvc_tf.serving import protocol
from dvc_tf.serving.warmup import write_warmup
from dvc_tf.timeline import Clip

_EVIDENCE = (protocol.EVIDENCE_SENTENCES, protocol.EVIDENCE_WEIGHTS)


def _decode(data: tf.Tensor, width: int, max_rows: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Features [B, T, D], row counts and status from each video's little-endian float32 bytes."""
    size, row = tf.strings.length(data), 4 * width
    status = checks.flag(tf.zeros_like(size), size % row != 0, protocol.BAD_BYTE_LENGTH)
    longest = tf.maximum(tf.reduce_max(tf.where(size // row <= max_rows, size // row, 0)), 1)
    flat = tf.io.decode_raw(data, tf.float32, fixed_length=longest * row)
    return tf.reshape(flat, [tf.size(data), longest, width]), size // row, status


def _signatures(model: RunModel) -> dict[str, tf.types.experimental.ConcreteFunction]:
    width, max_rows = model.description["feature_width"], model.description["max_rows"]
    features, counts, duration, segments, _, _ = input_specs(width)

    # Traced once and called by every signature, so that the file holds one copy of the graph.
    @tf.function(
        input_signature=[features, counts, duration, counts, segments, counts, tf.TensorSpec([], tf.bool)],
        autograph=False,
    )
    def infer(*x: tf.Tensor) -> Outputs:
        return model.pipeline(Video(*x[:3]), Events(x[4], tf.ones_like(x[4][..., 0]), x[5]), x[6], x[3])

    def answer(**inputs: tf.Tensor) -> Outputs:
        binary, batch = protocol.FEATURES_BYTES in inputs, tf.size(inputs[protocol.DURATION])
        if binary:
            rows, num_rows, status = _decode(inputs[protocol.FEATURES_BYTES], width, max_rows)
        else:
            rows, num_rows = inputs[protocol.FEATURES], inputs[protocol.NUM_ROWS]
            status = tf.zeros([batch], tf.int32)
        spans = inputs.get(protocol.SEGMENTS, tf.zeros([batch, 1, 2]))
        count = inputs.get(protocol.NUM_SEGMENTS, tf.ones([batch], tf.int32))
        given = tf.constant(protocol.SEGMENTS in inputs)
        outputs = infer(rows, num_rows, inputs[protocol.DURATION], status, spans, count, given)
        return {name: value for name, value in outputs.items() if binary or name not in _EVIDENCE}

    def describe(request: tf.Tensor) -> Outputs:
        return {protocol.DESCRIPTION: tf.fill(tf.shape(request), json.dumps(model.description))}

    def trace(function: Callable[..., Outputs], specs: dict[str, tf.TensorSpec]) -> object:
        named = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in specs.items()}
        return tf.function(function, autograph=False).get_concrete_function(**named)

    floats = {protocol.FEATURES: features, protocol.NUM_ROWS: counts, protocol.DURATION: duration}
    binary = {protocol.FEATURES_BYTES: tf.TensorSpec([None], tf.string), protocol.DURATION: duration}
    given = {protocol.SEGMENTS: segments, protocol.NUM_SEGMENTS: counts}
    return {
        protocol.SERVING_DEFAULT: trace(answer, floats),
        protocol.GIVEN_SEGMENTS: trace(answer, floats | given),
        protocol.BINARY: trace(answer, binary),
        protocol.BINARY_GIVEN_SEGMENTS: trace(answer, binary | given),
        protocol.DESCRIBE: trace(describe, {protocol.REQUEST: counts}),
    }


def _warmup_requests(model: RunModel) -> list[tuple[str, dict[str, np.ndarray]]]:
    """One request a signature, since a server prepares each at its first call."""
    width, duration = model.description["feature_width"], 8 * model.description["seconds_per_row"]
    features = np.random.default_rng(0).normal(size=(8, width)).astype(np.float32)
    floats = {protocol.FEATURES: features[None], protocol.NUM_ROWS: np.array([8], np.int32)}
    whole = np.array([[0, duration]])
    binary, plain = [], []
    for name, spans in ((protocol.SERVING_DEFAULT, None), (protocol.GIVEN_SEGMENTS, whole)):
        signature, inputs = protocol.to_request([Clip(features, duration, spans)])
        binary.append((signature, inputs))
        plain.append((name, {k: v for k, v in inputs.items() if k != protocol.FEATURES_BYTES} | floats))
    return binary + plain


def write_saved_model(model: RunModel, folder: str) -> None:
    """Write one version into a local folder."""
    # The module holds the bare variables. One that held Keras layers would load in Python, but TF Serving's
    # C++ loader would not find its variables.
    module = tf.Module()
    module.weights = [
        variable.value
        for run in model.runs
        for name, variable in run.system.variables.items()
        # A memory holds training sentences, so one that is never asked stays behind.
        if not name.startswith("memory/") or (model.pipeline.recalls and run is model.runs[0])
    ]
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, folder, _signatures(model), options)
    write_warmup(folder, _warmup_requests(model))
