"""The one fast recurrence, which every LSTM loop over words runs on.

Differentiating a loop adds a full-size gradient to each weight matrix at every step, which is bound by memory
and takes longer than all the arithmetic. `scan` instead holds the matrices constant inside the loop, keeps
each product's input x_t, and adds to its result a zero whose gradient is that result's gradient dy_t. After
the loop, dW = X^T dY is one large product. The function and its gradients are those of the plain loop, and a
cell needs to do nothing but multiply through `matmul`, as `Linear` does.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import tensorflow as tf

T = TypeVar("T")
Nest = Any
Step = Callable[[Nest, Nest], tuple[Nest, Nest]]
Product = Callable[[tf.Tensor, Any], tf.Tensor]

_interceptor: ContextVar[Product | None] = ContextVar("interceptor", default=None)
_deferring: ContextVar[bool] = ContextVar("deferring", default=True)
_dtype: ContextVar[str] = ContextVar("product_dtype", default="float32")


@contextlib.contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def plain() -> contextlib.AbstractContextManager[None]:
    """In this block `scan` is an ordinary loop. For inference, which needs no gradients."""
    return _setting(_deferring, False)


def precision(dtype: str) -> contextlib.AbstractContextManager[None]:
    """In this block matrix products run in `dtype`. Weights, sums and activations stay float32."""
    return _setting(_dtype, dtype)


def _product(left: tf.Tensor, right: Any, dtype: str, transpose_a: bool = False) -> tf.Tensor:
    left, right = tf.cast(left, dtype), tf.cast(tf.convert_to_tensor(right), dtype)
    return tf.cast(tf.matmul(left, right, transpose_a=transpose_a), tf.float32)


def matmul(inputs: tf.Tensor, kernel: Any) -> tf.Tensor:
    """[N, C] times a weight [C, U]. Inside a step of `scan`, N must be the loop's batch."""
    interceptor = _interceptor.get()
    return interceptor(inputs, kernel) if interceptor else _product(inputs, kernel, _dtype.get())


def loose_shapes(nest: Nest) -> Nest:
    """Loop invariants that fix only each tensor's rank and channels."""

    def loosen(tensor: tf.Tensor) -> tf.TensorShape:
        rank = tensor.shape.rank
        return tf.TensorShape([None] * rank if rank < 2 else [None] * (rank - 1) + [tensor.shape[-1]])

    return tf.nest.map_structure(loosen, nest)


def choose(condition: tf.Tensor, new: Nest, old: Nest) -> Nest:
    """For each of the N rows, `new` where `condition` [N] holds, else `old`."""
    return tf.nest.map_structure(
        lambda a, b: a if a is b else tf.raw_ops.Select(condition=condition, x=a, y=b), new, old
    )


def _swap(tensor: tf.Tensor) -> tf.Tensor:
    return tf.transpose(tensor, [1, 0, *range(2, tensor.shape.rank)])


def _slices(tensor: tf.Tensor) -> tf.TensorArray:
    return tf.TensorArray(tensor.dtype, tf.shape(tensor)[0], element_shape=tensor.shape[1:]).unstack(tensor)


class _DeferredProduct:
    """One matrix product of a step, over all L steps of N rows."""

    def __init__(self, kernel: Any, steps: tf.Tensor, batch: tf.Tensor) -> None:
        value, dtype = tf.convert_to_tensor(kernel), _dtype.get()
        depth, width = value.shape
        self.constant = tf.stop_gradient(tf.cast(value, dtype))
        self.inputs: tf.Tensor = None  # [L, N, C], known once the loop has run.

        @tf.custom_gradient
        def zeros(_: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            def gradient(dy: tf.Tensor) -> tf.Tensor:
                x = tf.reshape(self.inputs, [-1, depth])
                return _product(x, tf.reshape(dy, [-1, width]), dtype, transpose_a=True)

            return tf.zeros([steps, batch, width]), gradient

        self.taps = _slices(zeros(value))

    def __call__(self, inputs: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        return _product(inputs, tf.stop_gradient(self.constant), _dtype.get()) + self.taps.read(time)


def scan(step: Step, inputs: Nest, state: Nest, lengths: tf.Tensor | None = None) -> tuple[Nest, Nest]:
    """Run `output, state = step(input, state)` along axis 1.

    Args:
        step: One step. What it reads besides its arguments, it takes from its closure.
        inputs: A nest of [N, L, ...] tensors, with L at least 1.
        state: A nest of [N, ...] tensors.
        lengths: [N]. If given, a row's state stays as it was after that many steps.

    Returns:
        The outputs, a nest of [N, L, ...], and the last state.
    """
    batch, steps = tf.unstack(tf.shape(tf.nest.flatten(inputs)[0])[:2])

    # A trial step, which a graph prunes, builds the layers and tells what they multiply by and return.
    kernels: list[Any] = []

    def note(x: tf.Tensor, kernel: Any) -> tf.Tensor:
        kernels.append(kernel)
        return _product(x, kernel, _dtype.get())

    with _setting(_interceptor, note):
        example, _ = step(tf.nest.map_structure(lambda x: x[:, 0], inputs), state)
    products = [_DeferredProduct(kernel, steps, batch) for kernel in kernels] if _deferring.get() else []
    sliced = [_slices(_swap(x)) for x in tf.nest.flatten(inputs)]

    def body(time: tf.Tensor, old: Nest, written: list[tf.TensorArray]) -> tuple[Any, ...]:
        seen: list[tf.Tensor] = []

        def deferred(x: tf.Tensor, _: Any) -> tf.Tensor:
            seen.append(tf.stop_gradient(x))
            return products[len(seen) - 1](x, time)

        with _setting(_interceptor, deferred if products else None):
            output, new = step(tf.nest.pack_sequence_as(inputs, [x.read(time) for x in sliced]), old)
        if lengths is not None:
            new = choose(time < lengths, new, old)
        new = tf.nest.map_structure(lambda a, b: a if a is b else tf.ensure_shape(a, b.shape), new, old)
        values = [*tf.nest.flatten(output), *seen]
        return time + 1, new, [array.write(time, x) for array, x in zip(written, values, strict=True)]

    shapes = [x.shape for x in tf.nest.flatten(example)]
    count = len(shapes)
    shapes += [[None, product.constant.shape[0]] for product in products]
    arrays = [tf.TensorArray(tf.float32, steps, element_shape=shape) for shape in shapes]
    _, state, arrays = tf.while_loop(lambda time, *_: time < steps, body, (tf.constant(0), state, arrays))
    for product, array in zip(products, arrays[count:], strict=True):
        product.inputs = array.stack()
    return tf.nest.pack_sequence_as(example, [_swap(array.stack()) for array in arrays[:count]]), state
