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

import keras
import tensorflow as tf

from dvc_tf.layers import panels, shapes

T = TypeVar("T")
Nest = Any
Step = Callable[[Nest, Nest], tuple[Nest, Nest]]
Product = Callable[[tf.Tensor, Any], tf.Tensor]

LARGE_MATRIX = 512 * 512
"""From this size, a CPU multiplies a few rows faster by a matrix's panels."""

_interceptor: ContextVar[Product | None] = ContextVar("interceptor", default=None)
_deferring: ContextVar[bool] = ContextVar("deferring", default=True)
_recomputing: ContextVar[bool] = ContextVar("recomputing", default=False)
_dtype: ContextVar[str] = ContextVar("product_dtype", default="float32")
_shared: ContextVar[tuple[Any, dict[Any, tf.Tensor]] | None] = ContextVar("shared_panels", default=None)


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


def shared_panels() -> contextlib.AbstractContextManager[None]:
    """In this block no weight changes, so each is cut into panels once, outside any loop."""
    place = contextlib.nullcontext if tf.executing_eagerly() else tf.compat.v1.get_default_graph().as_default
    return _setting(_shared, (place, {}))


def _wants_panels(kernel: Any) -> bool:
    plain_cpu = not (shapes.fixed() or tf.config.get_visible_devices("GPU"))
    return plain_cpu and kernel.shape[0] * kernel.shape[1] >= LARGE_MATRIX


def _panels(kernel: Any, dtype: Any, transposed: bool = False) -> tf.Tensor:
    shared = _shared.get() if isinstance(kernel, keras.Variable) else None
    place, known = shared or (contextlib.nullcontext, {})
    if (key := (id(kernel), dtype, transposed)) not in known:
        with place():
            matrix = tf.stop_gradient(tf.convert_to_tensor(kernel))
            known[key] = panels.cut(tf.cast(matrix, dtype), transposed)
    return tf.stop_gradient(known[key])


def sampling() -> contextlib.AbstractContextManager[None]:
    """For loops inside `shared_panels` that need no gradients: large products go by panels."""

    def product(inputs: tf.Tensor, kernel: Any) -> tf.Tensor:
        if not _wants_panels(kernel):
            return _plain_product(inputs, kernel)
        return panels.times(inputs, _panels(kernel, _working_dtype(inputs)), kernel.shape[1])

    return _setting(_interceptor, product if _shared.get() else None)


def recomputed(function: Callable[..., tf.Tensor], *arguments: tf.Tensor) -> tf.Tensor:
    """`function(*arguments)`. A step of `scan` runs it again for the gradient, and so keeps nothing of it."""
    if not _recomputing.get():
        return function(*arguments)

    @tf.custom_gradient
    def forgetful(*values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], Any]]:
        def gradient(upstream: tf.Tensor) -> Any:
            with tf.control_dependencies([upstream]):  # Or many steps would run it early, and keep it.
                again = [tf.identity(value) for value in values]
            with tf.GradientTape() as tape:
                tape.watch(again)
                result = function(*again)
            return tape.gradient(result, again, upstream)

        return function(*values), gradient

    return forgetful(*arguments)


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
    """One matrix product of a step, over all L steps.

    Args:
        example: [N, C], its first input.
        kernel: The weight [C, U].
        steps: L.
        needed: [L, N], last step first: the rows whose results are read, if not all.
    """

    def __init__(self, example: tf.Tensor, kernel: Any, steps: tf.Tensor, needed: tf.Tensor | None) -> None:
        value, self.dtype = tf.convert_to_tensor(kernel), _working_dtype(example)
        (self.depth, self.width), dtype = value.shape, example.dtype
        self.tap = tf.TensorSpec([None, self.width], dtype)
        self.constant = tf.stop_gradient(tf.cast(value, self.dtype))
        self.panels = [_panels(kernel, self.dtype, back) for back in (False, True) if _wants_panels(kernel)]
        self.inputs: tf.Tensor = None  # [L, N, C], last step first, known once the loop has run.

        @tf.custom_gradient
        def zeros(_: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            shape = tf.stack([tf.shape(example)[0], self.width])

            def gradient(taps: tf.Tensor) -> tf.Tensor:
                dy = tf.raw_ops.TensorListStack(input_handle=taps, element_shape=shape, element_dtype=dtype)
                x, dy = tf.reshape(self.inputs, [-1, self.depth]), tf.reshape(dy, [-1, self.width])
                if self.panels and needed is not None:
                    rows = tf.where(tf.reshape(needed, [-1]))[:, 0]
                    x, dy = tf.gather(x, rows), tf.gather(dy, rows)
                return _product(x, dy, self.dtype, value.dtype, transpose_a=True)

            # An element that was never set reads as zeros, and takes no memory until then.
            unset = tf.raw_ops.TensorListReserve(element_shape=shape, num_elements=steps, element_dtype=dtype)
            return unset, gradient

        self.taps = zeros(value)

    def _times(self, x: tf.Tensor, rows: panels.Rows | None, back: bool) -> tf.Tensor:
        if self.panels:
            return panels.times(x, self.panels[back], self.depth if back else self.width, rows)
        return _product(x, self.constant, self.dtype, x.dtype, transpose_b=back)

    def __call__(self, inputs: tf.Tensor, tap: tf.Tensor, rows: panels.Rows | None) -> tf.Tensor:
        if not (self.panels or shapes.fixed()):  # XLA would copy the stopped matrix at every step.
            return tf.add_n([_product(inputs, tf.stop_gradient(self.constant), self.dtype, tap.dtype), tap])

        @tf.custom_gradient
        def product(x: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], Any]]:
            return self._times(x, rows, back=False), lambda dy: (self._times(dy, rows, back=True), dy)

        return product(inputs, tap)


def scan(
    step: Step, inputs: Nest, state: Nest, lengths: tf.Tensor | None = None, needed: tf.Tensor | None = None
) -> tuple[Nest, Nest]:
    """Run `output, state = step(input, state)` along axis 1.

    Args:
        step: One step. What it reads besides its arguments, it takes from its closure.
        inputs: A nest of [N, L, ...] tensors, with L at least 1.
        state: A nest of [N, ...] tensors.
        lengths: [N]. If given, a row's state stays as it was after that many steps.
        needed: [N]. If given, large products leave a row out after that many steps, and what it gives from
            then on means nothing. Each product of `step` must then have the N rows.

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
    mask = None if needed is None else tf.range(steps - 1, -1, -1)[:, None] < needed
    products = [_DeferredProduct(x, kernel, steps, mask) for x, kernel in factors if _deferring.get()]
    large = any(product.panels for product in products)
    forgetful = large or shapes.fixed()
    given = [tf.reverse(_swap(x), [0]) for x in tf.nest.flatten(inputs)]
    stacks = [*map(_to_stack, given), *(product.taps for product in products)]
    specs = [*(tf.TensorSpec(x.shape[1:], x.dtype) for x in given), *(product.tap for product in products)]

    def body(time: tf.Tensor, old: Nest, stacks: Nest, outputs: Nest, kept: Nest) -> tuple[Any, ...]:
        stacks, now = map(list, zip(*map(_pop, stacks, specs), strict=True))
        seen: list[tf.Tensor] = []
        rows = panels.Rows.where(time < needed) if large and needed is not None else None

        def deferred(x: tf.Tensor, _: Any) -> tf.Tensor:
            seen.append(tf.stop_gradient(x))
            return products[len(seen) - 1](x, now[len(given) + len(seen) - 1], rows)

        with _setting(_interceptor, deferred if products else None), _setting(_recomputing, forgetful):
            output, new = step(tf.nest.pack_sequence_as(inputs, now[: len(given)]), old)
        if lengths is not None:
            new = choose(time < lengths, new, old)
        outputs = [array.write(time, x) for array, x in zip(outputs, tf.nest.flatten(output), strict=True)]
        kept = [array.write(steps - 1 - time, x) for array, x in zip(kept, seen, strict=True)]
        new = tf.nest.map_structure(lambda a, b: a if a is b else tf.ensure_shape(a, b.shape), new, old)
        return time + 1, new, stacks, outputs, kept

    outputs = [tf.TensorArray(x.dtype, steps, element_shape=x.shape) for x in tf.nest.flatten(example)]
    kept = [tf.TensorArray(x.tap.dtype, steps, element_shape=[None, x.depth]) for x in products]
    start = tf.constant(0), state, stacks, outputs, kept
    _, state, _, outputs, kept = shapes.repeat(steps, body, start)
    for product, array in zip(products, kept, strict=True):
        product.inputs = array.stack()
    return tf.nest.pack_sequence_as(example, [_swap(array.stack()) for array in outputs]), state
