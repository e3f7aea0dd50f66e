"""`generate` and `score`: the loops over events and words, for any captioner.

Both take the memory [N, ...] from `encode` and `count` [B], the number of events in each video.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from dvc_tf.layers import randomness, shapes
from dvc_tf.layers.linear import take
from dvc_tf.layers.recurrence import Nest, loose_shapes, scan
from dvc_tf.layers.shapes import Packing
from dvc_tf.layers.structures import Captions
from dvc_tf.models.decoding.captioner import Captioner, embedder
from dvc_tf.models.decoding.search import Search, token_bias
from dvc_tf.records.vocabulary import PAD, START

Sentence = Callable[[Nest, Nest, Nest, tf.Tensor], tuple[Nest, Nest]]
"""(memory, first state, given, how many of the n are real) to (results [n, ...], last state)."""
Column = Callable[[tf.Tensor, Nest, Nest, Nest], tuple[Nest, Nest]]
"""For one event of each video: (its index, memory, given, carry) to (results, the next carry)."""


def _over_events(
    captioner: Captioner, memory: Nest, given: Nest, count: tf.Tensor, sentence: Sentence, training: bool
) -> Nest:
    """Apply `sentence` to every event, and return its results [N, ...].

    With a carry, the first events of all videos form one batch, then the second ones, and so on.
    """
    if not captioner.has_carry:
        return sentence(memory, captioner.begin(memory, (), training), given, tf.reduce_sum(count))[0]
    seed = randomness.next_seed()

    def column(index: tf.Tensor, memory: Nest, given: Nest, carry: Nest) -> tuple[Nest, Nest]:
        real = tf.math.count_nonzero(count > index, dtype=tf.int32)
        with randomness.seeded(randomness.fold_in(seed, index)):
            results, state = sentence(memory, captioner.begin(memory, carry, training), given, real)
        return results, captioner.end(state)

    carry = captioner.initial_carry(tf.shape(count)[0])
    if not shapes.fixed():
        return _over_columns(column, memory, given, count, carry)
    # XLA crashes on the gradient of a variable that is read in a loop within a loop, so all are read first.
    with keras.StatelessScope([(weight, tf.convert_to_tensor(weight)) for weight in captioner.weights]):
        return _over_whole_columns(column, memory, given, count, carry)


def _over_whole_columns(column: Column, memory: Nest, given: Nest, count: tf.Tensor, carry: Nest) -> Nest:
    """For XLA: each column has a row for every video."""
    most = tf.shape(tf.nest.flatten(memory)[0])[0] // tf.size(count)
    events, each = Packing(tf.sequence_mask(count, most)), tf.nest.map_structure

    def one_event(now: Nest, carry: Nest) -> tuple[Nest, Nest]:
        indices, memory, given = now
        videos = Packing(count > indices)
        return each(videos.unpack, column(indices[0], *each(videos.pack, (memory, given, carry))))

    indices = tf.tile(tf.range(most)[None], [tf.size(count), 1])
    return each(events.pack, scan(one_event, (indices, *each(events.unpack, (memory, given))), carry)[0])


def _over_columns(column: Column, memory: Nest, given: Nest, count: tf.Tensor, carry: Nest) -> Nest:
    """A video leaves the batch after its last event."""
    batch, most = tf.shape(count)[0], tf.maximum(tf.reduce_max(count), 1)
    places = tf.reverse(tf.cast(tf.where(tf.sequence_mask(count, most)), tf.int32), [1])

    def spread(videos: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        padded = tf.scatter_nd(videos, values, tf.concat([[batch], tf.shape(values)[1:]], 0))
        return tf.ensure_shape(padded, [None, *values.shape[1:]])

    by_column = tf.argsort(places[:, 0], stable=True)
    heights = tf.math.count_nonzero(tf.sequence_mask(count, most), 0)
    columns = [
        tf.TensorArray(x.dtype, most, element_shape=[None, *x.shape[1:]]).split(take(x, by_column), heights)
        for x in tf.nest.flatten((memory, given))
    ]
    example: list[Nest] = []

    def one_event(index: tf.Tensor, carry: Nest, written: list[tf.TensorArray]) -> tuple[Any, ...]:
        videos = tf.cast(tf.where(count > index), tf.int32)
        rows = [column.read(index) for column in columns]
        own_memory, own_given = tf.nest.pack_sequence_as((memory, given), rows)
        own_carry = tf.nest.map_structure(lambda x: take(x, videos[:, 0]), carry)
        results, own_carry = column(index, own_memory, own_given, own_carry)
        example[:] = [results]
        carry = tf.nest.map_structure(lambda x: spread(videos, x), own_carry)
        # All results travel as one float array, since a loop must know its arrays before it runs.
        flat = [tf.cast(x, tf.float32) for x in tf.nest.flatten(results)]
        sizes = tf.concat([tf.shape(x)[1:] for x in flat], 0)
        flat = [tf.reshape(x, [tf.shape(x)[0], tf.reduce_prod(tf.shape(x)[1:])]) for x in flat]
        values = spread(videos, tf.concat(flat, 1)), sizes
        return index + 1, carry, [array.write(index, x) for array, x in zip(written, values, strict=True)]

    arrays = [
        tf.TensorArray(tf.float32, most, element_shape=[None, None]),
        tf.TensorArray(tf.int32, most, element_shape=[None]),
    ]
    _, _, arrays = tf.while_loop(
        lambda index, *_: index < most,
        one_event,
        (tf.constant(0), carry, arrays),
        (tf.TensorShape([]), loose_shapes(carry), [tf.TensorShape(None)] * 2),
    )
    return _unflatten(tf.gather_nd(arrays[0].stack(), places), arrays[1].read(0), example[0])


def _unflatten(flat: tf.Tensor, sizes: tf.Tensor, example: Nest) -> Nest:
    leaves = tf.nest.flatten(example)
    shapes = tf.split(sizes, [leaf.shape.rank - 1 for leaf in leaves])
    parts = tf.split(flat, tf.stack([tf.reduce_prod(shape) for shape in shapes]), 1, num=len(leaves))
    restored = [
        tf.ensure_shape(
            tf.cast(tf.reshape(part, tf.concat([tf.shape(flat)[:1], shape], 0)), leaf.dtype),
            [None, *leaf.shape[1:]],
        )
        for part, shape, leaf in zip(parts, shapes, leaves, strict=True)
    ]
    return tf.nest.pack_sequence_as(example, restored)


def generate(captioner: Captioner, memory: Nest, count: tf.Tensor, search: Search) -> tuple[Captions, Nest]:
    """A caption for each event, and its `Captioner.evidence`."""

    def sentence(memory: Nest, state: Nest, _: Nest, real: tf.Tensor) -> tuple[Nest, Nest]:
        captions, state = search(captioner, memory, state, real)
        return (captions, captioner.evidence(memory, state)), state

    return _over_events(captioner, memory, (), count, sentence, training=False)


def _forced_outputs(
    captioner: Captioner, memory: Nest, count: tf.Tensor, tokens: tf.Tensor, training: bool
) -> tuple[Nest, Packing]:
    previous = tf.pad(tokens[:, :-1], [[0, 0], [1, 0]], constant_values=START)
    embed, keys = embedder(captioner, previous, training)

    def sentence(memory: Nest, state: Nest, given: Nest, _: tf.Tensor) -> tuple[Nest, Nest]:
        tokens, keys = given
        lengths = tf.math.count_nonzero(tokens, 1, dtype=tf.int32)
        longest = shapes.longest(lengths, tf.shape(tokens)[1])
        outputs, state = scan(
            lambda word, state: captioner.step(word, state, memory),
            embed(keys[:, :longest]),
            state,
            lengths if captioner.has_carry else None,
            lengths if captioner.row_wise else None,
        )
        if captioner.has_carry:
            padding = [[0, 0], [0, tf.shape(tokens)[1] - longest], [0, 0]]
            outputs = tf.nest.map_structure(
                lambda x: tf.ensure_shape(tf.pad(x, padding), [None, None, x.shape[-1]]), outputs
            )
        return outputs, state

    outputs = _over_events(captioner, memory, (tokens, keys), count, sentence, training)
    words = Packing(tokens != PAD)
    return tf.nest.map_structure(words.pack, outputs), words


def teacher_force(
    captioner: Captioner, memory: Nest, count: tf.Tensor, tokens: tf.Tensor, training: bool = False
) -> tuple[tf.Tensor, Packing]:
    """Log-probabilities [W, V] at each of the W real tokens in `tokens` [N, L], and which those are."""
    outputs, words = _forced_outputs(captioner, memory, count, tokens, training)
    return captioner.readout(outputs, training), words


def score(
    captioner: Captioner, memory: Nest, count: tf.Tensor, tokens: tf.Tensor, sampled_at: float | None = None
) -> Captions:
    """The log-probability of each of `tokens` [N, L].

    With `sampled_at`, it is under the distribution that `Sampling` draws from at that temperature.
    """
    outputs, words = _forced_outputs(captioner, memory, count, tokens, training=False)
    logits = captioner.unnormalised_readout(outputs)
    if sampled_at is not None:
        logits = (logits + token_bias(captioner, words.places[:, 1])) * (1 / sampled_at)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(words.pack(tokens), logits)
    return Captions(tokens, words.unpack(-losses))
