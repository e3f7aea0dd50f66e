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

LARGE_MATRIX = 512 * 512
"""From this size, a CPU multiplies a few rows a third faster as (W^T x^T)^T than as x W."""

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


def _working_dtype(inputs: tf.Tensor) -> Any:
    """A layer whose dtype policy is not float32 keeps to that policy."""
    return _dtype.get() if inputs.dtype == tf.float32 else inputs.dtype


def _product(left: tf.Tensor, right: Any, dtype: Any, result: tf.DType, **transposes: bool) -> tf.Tensor:
    left, right = tf.cast(left, dtype), tf.cast(tf.convert_to_tensor(right), dtype)
    return tf.cast(tf.matmul(left, right, **transposes), result)


def _plain_product(inputs: tf.Tensor, kernel: Any) -> tf.Tensor:
    return _product(inputs, kernel, _working_dtype(inputs), inputs.dtype)


def matmul(inputs: tf.Tensor, kernel: Any) -> tf.Tensor:
    """[N, C] times a weight [C, U]. Inside `scan`, N must be the same at every step."""
    return (_interceptor.get() or _plain_product)(inputs, kernel)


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


def _list_shape(shape: tf.TensorShape) -> tf.Tensor:
    return tf.constant([-1 if size is None else size for size in shape], tf.int32)


def _to_stack(tensor: tf.Tensor) -> tf.Tensor:
    """The slices of axis 0, to be popped from the last. Reading a TensorArray has an O(L) gradient a step."""
    return tf.raw_ops.TensorListFromTensor(tensor=tensor, element_shape=_list_shape(tensor.shape[1:]))


def _pop(stack: tf.Tensor, like: tf.TensorSpec) -> tuple[tf.Tensor, tf.Tensor]:
    shape = _list_shape(like.shape)
    return tf.raw_ops.TensorListPopBack(input_handle=stack, element_shape=shape, element_dtype=like.dtype)


class _DeferredProduct:
    """One matrix product of a step, over all L steps. `example` [N, C] is its first input."""

    def __init__(self, example: tf.Tensor, kernel: Any, steps: tf.Tensor) -> None:
        value, self.dtype = tf.convert_to_tensor(kernel), _working_dtype(example)
        (depth, width), rows = value.shape, tf.shape(example)[0]
        self.constant = tf.stop_gradient(tf.cast(value, self.dtype))
        self.transposed = tf.transpose(self.constant) if depth * width >= LARGE_MATRIX else None
        self.inputs: tf.Tensor = None  # [L, N, C], last step first, known once the loop has run.

        @tf.custom_gradient
        def zeros(_: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            def gradient(dy: tf.Tensor) -> tf.Tensor:
                x = tf.reshape(self.inputs, [-1, depth])
                return _product(x, tf.reshape(dy, [-1, width]), self.dtype, value.dtype, transpose_a=True)

            return tf.zeros([steps, rows, width], example.dtype), gradient

        self.taps = zeros(value)

    def __call__(self, inputs: tf.Tensor, tap: tf.Tensor) -> tf.Tensor:
        if self.transposed is None:
            return tf.add_n([_product(inputs, tf.stop_gradient(self.constant), self.dtype, tap.dtype), tap])

        def times(matrix: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
            return tf.transpose(_product(matrix, rows, self.dtype, tap.dtype, transpose_b=True))

        @tf.custom_gradient
        def product(x: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], Any]]:
            return times(self.transposed, x), lambda dy: (times(self.constant, dy), dy)

        return product(inputs, tap)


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
    steps = tf.shape(tf.nest.flatten(inputs)[0])[1]

    # A trial step builds the layers and tells what they multiply and return.
    factors: list[tuple[tf.Tensor, Any]] = []

    def note(x: tf.Tensor, kernel: Any) -> tf.Tensor:
        factors.append((x, kernel))
        return _plain_product(x, kernel)

    with _setting(_interceptor, note):
        example, _ = step(tf.nest.map_structure(lambda x: x[:, 0], inputs), state)
    products = [_DeferredProduct(x, kernel, steps) for x, kernel in factors] if _deferring.get() else []
    given = [tf.reverse(_swap(x), [0]) for x in tf.nest.flatten(inputs)]
    sources = [*given, *(product.taps for product in products)]
    specs = [tf.TensorSpec(x.shape[1:], x.dtype) for x in sources]

    def body(time: tf.Tensor, old: Nest, stacks: Nest, outputs: Nest, kept: Nest) -> tuple[Any, ...]:
        stacks, now = map(list, zip(*map(_pop, stacks, specs), strict=True))
        seen: list[tf.Tensor] = []

        def deferred(x: tf.Tensor, _: Any) -> tf.Tensor:
            seen.append(tf.stop_gradient(x))
            return products[len(seen) - 1](x, now[len(given) + len(seen) - 1])

        with _setting(_interceptor, deferred if products else None):
            output, new = step(tf.nest.pack_sequence_as(inputs, now[: len(given)]), old)
        if lengths is not None:
            new = choose(time < lengths, new, old)
        outputs = [array.write(time, x) for array, x in zip(outputs, tf.nest.flatten(output), strict=True)]
        kept = [array.write(steps - 1 - time, x) for array, x in zip(kept, seen, strict=True)]
        new = tf.nest.map_structure(lambda a, b: a if a is b else tf.ensure_shape(a, b.shape), new, old)
        return time + 1, new, stacks, outputs, kept

    outputs = [tf.TensorArray(x.dtype, steps, element_shape=x.shape) for x in tf.nest.flatten(example)]
    kept = [tf.TensorArray(x.taps.dtype, steps, element_shape=[None, x.constant.shape[0]]) for x in products]
    start = tf.constant(0), state, [_to_stack(x) for x in sources], outputs, kept
    _, state, _, outputs, kept = tf.while_loop(lambda time, *_: time < steps, body, start)
    for product, array in zip(products, kept, strict=True):
        product.inputs = array.stack()
    return tf.nest.pack_sequence_as(example, [_swap(array.stack()) for array in outputs]), state
