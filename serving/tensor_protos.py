"""NumPy arrays to and from the TensorProtos of gRPC requests and warm-up files."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2

from dvc_tf.serving.protocol import Tensors, invalid


def fill(protos: Any, tensors: Mapping[str, np.ndarray]) -> None:
    """Put arrays into a message's map of TensorProtos."""
    for key, value in tensors.items():
        protos[key].CopyFrom(tf.make_tensor_proto(value))


def predict_request(
    name: str, signature: str, inputs: Mapping[str, np.ndarray], version: int | None = None
) -> predict_pb2.PredictRequest:
    request = predict_pb2.PredictRequest()
    request.model_spec.name = name
    request.model_spec.signature_name = signature
    if version is not None:
        request.model_spec.version.value = version
    fill(request.inputs, inputs)
    return request


def to_arrays(protos: Any, max_bytes: float = math.inf) -> Tensors:
    """Read a map of TensorProtos. A short proto may stand for a huge array, hence `max_bytes`."""
    arrays = {}
    for key, proto in protos.items():
        shape = [dim.size for dim in proto.tensor_shape.dim]
        try:
            if min(shape, default=0) < 0:
                raise ValueError("a dimension is negative")
            max_bytes -= math.prod(shape) * tf.as_dtype(proto.dtype).size
            if max_bytes < 0:
                raise ValueError("it is larger than this server takes")
            arrays[key] = tf.make_ndarray(proto)
        except (KeyError, TypeError, ValueError) as error:
            raise invalid(f"Cannot read the tensor {key!r} of shape {shape}: {error}") from error
    return arrays
