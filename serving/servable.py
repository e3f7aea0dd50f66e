"""One version of a model, loaded as TF Serving loads it: into a session, with no Python model code."""

import contextlib
import copy
import glob
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model import loader_impl

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import execution, layout
from dvc_tf.serving.protocol import ServingError, Tensors, invalid
from dvc_tf.serving.warmup import read_warmup

_CODES = {
    tf.errors.InvalidArgumentError: "INVALID_ARGUMENT",
    tf.errors.FailedPreconditionError: "FAILED_PRECONDITION",
    tf.errors.OutOfRangeError: "OUT_OF_RANGE",
    tf.errors.ResourceExhaustedError: "RESOURCE_EXHAUSTED",
    tf.errors.DeadlineExceededError: "DEADLINE_EXCEEDED",
    tf.errors.UnimplementedError: "UNIMPLEMENTED",
}


def _cause(error: Exception) -> str:
    """TensorFlow's reason in one line, without the Python stack that it wraps round a graph's error."""
    root = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
    lines = str(getattr(root, "message", root)).strip().splitlines()
    return lines[0][:400] if lines else type(root).__name__


@contextlib.contextmanager
def _on_disk(folder: str) -> Iterator[str]:
    """TensorFlow reads no S3, and takes a name with brackets for a pattern."""
    if not (storage.is_remote(folder) or glob.has_magic(folder)):
        yield folder
        return
    with storage.temporary_folder() as local:
        storage.copy_folder(folder, local)
        yield local


class Servable:
    """A loaded SavedModel. `run` may be called from many threads."""

    def __init__(self, folder: str, *, warm_up: bool) -> None:
        if not layout.is_version_folder(folder):
            raise DvcError(f"{folder}: cannot load the model: it has no {layout.GRAPH_FILE}")
        try:
            with _on_disk(folder) as path, contextlib.ExitStack() as on_failure:
                loader, tags = loader_impl.SavedModelLoader(path), [tf.saved_model.SERVING]
                graph = loader.get_meta_graph_def_from_tags(tags).graph_def
                self.weights, self._session = execution.count_weights(graph), execution.session_for(graph)
                on_failure.callback(self.close)
                meta_graph = loader.load(self._session, tags)
                # Copies, or they would keep the whole parsed graph alive.
                self.signatures: dict[str, Any] = copy.deepcopy(dict(meta_graph.signature_def))
                if warm_up:
                    for signature, inputs in read_warmup(path):
                        self.run(signature, inputs)
                on_failure.pop_all()
        except Exception as error:  # A damaged file can raise nearly anything.
            raise DvcError(f"{folder}: cannot load the model: {_cause(error)}") from error

    def _signature(self, name: str) -> Any:
        if name not in self.signatures or not self.signatures[name].inputs:
            known = ", ".join(sorted(key for key, value in self.signatures.items() if value.inputs))
            message = f'Serving signature name: "{name[:100]}" not found in signature def. It has: {known}'
            raise ServingError("FAILED_PRECONDITION", message)
        return self.signatures[name]

    def input_types(self, signature: str) -> dict[str, np.dtype]:
        inputs = self._signature(signature).inputs
        return {key: np.dtype(tf.as_dtype(info.dtype).as_numpy_dtype) for key, info in inputs.items()}

    def check(self, signature: str, inputs: Mapping[str, np.ndarray], output_filter: Sequence[str]) -> None:
        definition, types = self._signature(signature), self.input_types(signature)
        if set(inputs) != set(types):
            raise invalid(f"The signature's inputs are {sorted(types)}, not {sorted(inputs)}")
        for key, info in definition.inputs.items():
            value, shape = inputs[key], tf.TensorShape(info.tensor_shape)
            if value.dtype != types[key]:
                raise invalid(f"Input {key!r} must be {tf.as_dtype(info.dtype).name}, not {value.dtype}")
            if not shape.is_compatible_with(value.shape):
                raise invalid(f"Input {key!r} must have shape {shape}, not {value.shape}")
        if unknown := set(output_filter) - set(definition.outputs):
            raise invalid(f"The signature's outputs are {sorted(definition.outputs)}, not {sorted(unknown)}")

    def run(
        self,
        signature: str,
        inputs: Mapping[str, np.ndarray],
        output_filter: Sequence[str] = (),
        timeout: float | None = None,
    ) -> Tensors:
        self.check(signature, inputs, output_filter)
        definition = self.signatures[signature]
        fetches = {key: definition.outputs[key].name for key in output_filter or sorted(definition.outputs)}
        feeds = {info.name: inputs[key] for key, info in definition.inputs.items()}
        options = tf.compat.v1.RunOptions(timeout_in_ms=0 if timeout is None else max(1, int(timeout * 1000)))
        try:
            outputs = self._session.run(fetches, feeds, options=options)
        except tf.errors.OpError as error:
            raise ServingError(_CODES.get(type(error), "INTERNAL"), _cause(error)) from None
        return {
            key: np.asarray(value, object if isinstance(value, bytes) else None)
            for key, value in outputs.items()
        }

    def close(self) -> None:
        self._session.close()
