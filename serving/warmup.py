"""Warm-up requests, which a server replays before a version takes traffic. Folders here are local."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from dvc_tf.serving import tensor_protos
from dvc_tf.serving.protocol import DEFAULT_NAME, SERVING_DEFAULT, Tensors

WARMUP_FILE = ("assets.extra", "tf_serving_warmup_requests")
MAX_REQUESTS = 1000  # TF Serving refuses a version with more.


def write_warmup(version_folder: str, requests: Sequence[tuple[str, Mapping[str, np.ndarray]]]) -> None:
    """Store (signature, inputs) pairs. Give raw bytes in arrays of dtype object, which keep final zeros."""
    if len(requests) > MAX_REQUESTS:
        raise ValueError(f"{len(requests)} warm-up requests; TF Serving takes at most {MAX_REQUESTS}")
    path = os.path.join(version_folder, *WARMUP_FILE)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tf.io.TFRecordWriter(path) as writer:
        for signature, inputs in requests:
            request = tensor_protos.predict_request(DEFAULT_NAME, signature, inputs)
            log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
            writer.write(log.SerializeToString())


def read_warmup(version_folder: str) -> list[tuple[str, Tensors]]:
    """The Predict requests of a version; none if it has no warm-up file."""
    path = os.path.join(version_folder, *WARMUP_FILE)
    if not os.path.exists(path):
        return []
    records = tf.data.TFRecordDataset(path).take(MAX_REQUESTS).as_numpy_iterator()
    logs = map(prediction_log_pb2.PredictionLog.FromString, records)
    requests = [log.predict_log.request for log in logs if log.HasField("predict_log")]
    return [
        (request.model_spec.signature_name or SERVING_DEFAULT, tensor_protos.to_arrays(request.inputs))
        for request in requests
    ]
