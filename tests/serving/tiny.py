"""A tiny model with an export's signatures, whose answer shows its input and its version."""

import json
import shutil

import numpy as np
import tensorflow as tf

from dvc_tf.serving import protocol
from dvc_tf.serving.warmup import write_warmup
from dvc_tf.timeline import Clip

EVENTS, MAX_ROWS = 3, 5000


def sentence(label, features):
    return f"{label} 人 {len(features)} {int(features.sum())}"


def clip(rows, width=4, segments=None, seed=0):
    features = np.random.default_rng([seed, rows]).integers(0, 9, (rows, width)).astype(np.float32)
    return Clip(features, 2.0 * rows, None if segments is None else np.array(segments, np.float32))


def export(folder, label="one", width=4, origin=None):
    module = tf.Module()
    module.label = tf.Variable(label)

    def answer(features, num_rows, duration, segments=None, num_segments=None, whole=True):
        size, length = tf.shape(features)[0], tf.shape(features)[1]
        inside = tf.sequence_mask(num_rows, length)[..., None]
        total = tf.reduce_sum(tf.where(inside, features, 0.0), [1, 2])
        if segments is None:
            segments = duration[:, None, None] * tf.constant([[0, 0.5], [0.5, 1], [0, 0]])
            num_segments = tf.fill([size], 2)
        status = tf.where(tf.math.is_finite(total), 0, 1)
        status = tf.where((num_rows < 1) | (num_rows > tf.minimum(length, MAX_ROWS)), 2, status)
        status = tf.where(tf.math.is_finite(duration) & (duration > 0), status, 3)
        status = tf.where((num_segments < 1) | (num_segments > EVENTS), 4, status)
        status = tf.where(whole, status, 5)
        total = tf.where(status == 0, total, 0.0)
        words = [module.label, "人", tf.as_string(num_rows), tf.as_string(tf.cast(total, tf.int32))]
        segments = tf.pad(segments, [[0, 0], [0, EVENTS], [0, 0]])[:, :EVENTS]
        return {
            "segments": tf.where(status[:, None, None] == 0, segments, 0.0),
            "sentences": tf.tile(tf.strings.join(words, " ")[:, None], [1, EVENTS]),
            "scores": tf.sigmoid(total / 100)[:, None] / [1.0, 2.0, 3.0],
            "num_events": tf.where(status == 0, num_segments, 0),
            "status": status,
        }

    def binary(features_bytes, **others):
        size = tf.strings.length(features_bytes)
        rows = tf.maximum(tf.reduce_max(size) // (4 * width), 1)
        values = tf.io.decode_raw(features_bytes, tf.float32, fixed_length=rows * 4 * width)
        features = tf.reshape(values, [-1, rows, width])
        outputs = answer(features, size // (4 * width), whole=size % (4 * width) == 0, **others)
        evidence = tf.stack([outputs["sentences"]] * 2, -1)
        weights = tf.ones(tf.shape(evidence)) * [0.25, 0.75]
        return {**outputs, "evidence_sentences": evidence, "evidence_weights": weights}

    description = {
        "format_version": 1,
        "feature_width": width,
        "feature_origin": origin,
        "max_events": EVENTS,
        "max_rows": MAX_ROWS,
        "window_seconds": 1000.0,
        "finds_events": True,
        "seconds_per_row": 2.0,
    }

    def describe(request):
        return {"description": tf.fill(tf.shape(request), json.dumps(description))}

    def signature(function, **inputs):
        specs = {key: tf.TensorSpec([None, *shape], dtype, key) for key, (dtype, *shape) in inputs.items()}
        return tf.function(lambda **kw: function(**kw), autograph=False).get_concrete_function(**specs)

    dense = {"features": (tf.float32, None, width), "num_rows": (tf.int32,), "duration": (tf.float32,)}
    raw = {"features_bytes": (tf.string,), "duration": (tf.float32,)}
    given = {"segments": (tf.float32, None, 2), "num_segments": (tf.int32,)}
    signatures = {
        "serving_default": signature(answer, **dense),
        "given_segments": signature(answer, **dense, **given),
        "binary": signature(binary, **raw),
        "binary_given_segments": signature(binary, **raw, **given),
        "describe": signature(describe, request=(tf.int32,)),
    }
    tf.saved_model.save(module, str(folder), signatures)
    write_warmup(folder, [protocol.to_request([clip(3, width)])])
    return folder


def publish(version_folder, model_base, number):
    """Copy a version in under a temporary name, then rename it."""
    shutil.copytree(version_folder, model_base / ".tmp-copy")
    return (model_base / ".tmp-copy").rename(model_base / str(number))
