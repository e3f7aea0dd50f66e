"""NumPy arrays to and from the TensorProtos of gRPC requests and warm-up files."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import model_pb2, predict_pb2

from dvc_tf.serving.protocol import Tensors, invalid


def to_protos(tensors: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {key: tf.make_tensor_proto(value) for key, value in tensors.items()}


def model_spec(name: str, version: int | None, **fields: str | None) -> model_pb2.ModelSpec:
    return model_pb2.ModelSpec(name=name, version=None if version is None else {"value": version}, **fields)


def predict_request(
    name: str, signature: str, inputs: Mapping[str, np.ndarray], version: int | None = None
) -> predict_pb2.PredictRequest:
    spec = model_spec(name, version, signature_name=signature)
    return predict_pb2.PredictRequest(model_spec=spec, inputs=to_protos(inputs))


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
