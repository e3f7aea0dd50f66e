"""Write a network as an ONNX graph, straight from its checkpoint, in float32 or with int8 products.

`onnx` is imported only when a graph is written. It takes half a second, and a cached conversion needs none.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np

from dvc_tf.hub.files import Weights

Value = str
"""The name of a tensor in the graph."""
DATA = "weights.bin"
FLOAT, BYTE, INTEGER = 1, 2, 7  # FLOAT, UINT8 and INT64 of onnx.TensorProto
_RUNTIME_OPS = {
    "DynamicQuantizeMatMul",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "FastGelu",
    "QuickGelu",
}
_PAGE = 65536  # Large tensors start at a multiple of this, so that the runtime can map them.
_ROTATION_BLOCK = 64


class Graph:
    """With `bits`, linear layers multiply integers. With `data`, large tensors are streamed to that file."""

    def __init__(
        self,
        weights: Weights,
        bits: int | None = None,
        data: IO[bytes] | None = None,
        tick: Callable[[int], object] = lambda count: None,
    ) -> None:
        import onnx

        self._onnx = onnx
        self.weights, self._bits, self._data, self._tick = weights, bits, data, tick
        self._graph = onnx.GraphProto(name="network")
        self._count = 0
        self.row_scales = True
        """False gives all rows of a product one scale: faster, and enough for the patches of one picture."""

    def _name(self) -> Value:
        self._count += 1
        return f"t{self._count}"

    def input(self, name: str, kind: int, shape: Sequence[int | str]) -> Value:
        self._graph.input.append(self._onnx.helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, value: Any) -> Value:
        """Python's floats become float32."""
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        name = self._name()
        if self._data is None or array.nbytes < _PAGE:
            tensor = self._onnx.numpy_helper.from_array(array, name)
        else:
            self._data.write(bytes(-self._data.tell() % _PAGE))
            kind = self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = self._onnx.TensorProto(
                name=name, data_type=kind, dims=array.shape, data_location="EXTERNAL"
            )
            for key, entry in {"location": DATA, "offset": self._data.tell(), "length": array.nbytes}.items():
                tensor.external_data.add(key=key, value=str(entry))
            self._data.write(array.tobytes())
        self._graph.initializer.append(tensor)
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        """An input that is no `Value` becomes a constant."""
        return self._node(kind, inputs, 1, attributes)[0]

    def split(self, x: Value, parts: int | list[int], axis: int = -1) -> list[Value]:
        if isinstance(parts, int):
            return self._node("Split", [x], parts, {"axis": axis, "num_outputs": parts})
        return self._node("Split", [x, parts], len(parts), {"axis": axis})

    def _node(self, kind: str, inputs: Sequence[Any], count: int, attributes: dict[str, Any]) -> list[Value]:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        outputs = [self._name() for _ in range(count)]
        domain = "com.microsoft" if kind in _RUNTIME_OPS else ""
        self._graph.node.append(
            self._onnx.helper.make_node(kind, names, outputs, domain=domain, **attributes)
        )
        return outputs

    def linear(self, x: Value, kernel: np.ndarray, bias: np.ndarray | None = None) -> Value:
        """x [..., in] times `kernel` [out, in]."""
        self._tick(kernel.size)
        if self._bits is not None:
            return self._integers(x, kernel, bias, self._bits)
        return self._add(self.op("MatMul", x, kernel.T), bias)

    def _add(self, x: Value, bias: np.ndarray | None) -> Value:
        return x if bias is None else self.op("Add", x, bias)

    def _integers(self, x: Value, kernel: np.ndarray, bias: np.ndarray | None, bits: int) -> Value:
        """The product in integers, with a scale for each row of x and of the kernel.

        A few channels of a transformer are far larger than the others, which would round to nothing beside
        them. Turning both factors by the same rotation spreads those channels out and leaves the product as
        it was (Ashkboos et al., 2024). It needs no calibration data, and no row depends on its batch.
        """
        outputs, inputs = kernel.shape
        rotation = _rotation(math.gcd(inputs, _ROTATION_BLOCK))
        kernel = (kernel.reshape(-1, len(rotation)) @ rotation).reshape(kernel.shape)
        steps = np.maximum(np.abs(kernel).max(1), np.float32(1e-20)) / (2 ** (bits - 1) - 1)
        whole = np.rint(kernel / steps[:, None]).astype(np.int8).T

        rows = self.op("MatMul", self.op("Reshape", x, [-1, len(rotation)]), rotation)
        rows = self.op("Reshape", rows, [-1, inputs])
        if self.row_scales:
            low, high = (self.op(kind, rows, [1]) for kind in ("ReduceMin", "ReduceMax"))
            peak, middle = self.op("Max", high, self.op("Neg", low), 1e-12), np.uint8(128)
            rows = self.op("QuantizeLinear", self.op("Div", rows, peak), 1 / 127, middle)
            y = self.op("MatMulIntegerToFloat", rows, whole, 1 / 127, steps, middle)
            y = self._add(self.op("Mul", y, peak), bias)
        else:
            y = self.op("DynamicQuantizeMatMul", rows, whole, steps, *([] if bias is None else ["", bias]))
        return self.op("Reshape", y, self.op("Concat", self.op("Shape", x, end=-1), [outputs], axis=0))

    def finish(self, outputs: Sequence[Value]) -> bytes:
        helper = self._onnx.helper
        self._graph.output.extend(helper.make_tensor_value_info(name, FLOAT, None) for name in outputs)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self._graph, opset_imports=versions, ir_version=9).SerializeToString()


@functools.cache
def _rotation(size: int) -> np.ndarray:
    """A Hadamard matrix with random signs, scaled to be orthogonal."""
    matrix: np.ndarray = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.kron(matrix, [[1, 1], [1, -1]])
    return (matrix * np.random.RandomState(0).choice([-1, 1], (size, 1)) / size**0.5).astype(np.float32)
