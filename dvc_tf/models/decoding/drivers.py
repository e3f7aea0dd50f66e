"""`generate` and `score`: the loops over events and words, for any captioner.

Both take the memory [N, ...] from `encode` and `count` [B], the number of events in each video.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.linear import take
from dvc_tf.layers.recurrence import Nest, loose_shapes, scan
from dvc_tf.layers.structures import Captions
from dvc_tf.models.decoding.captioner import Captioner, embedder
from dvc_tf.models.decoding.search import Search, token_bias
from dvc_tf.records.vocabulary import PAD, START

Sentence = Callable[[Nest, Nest, Nest], tuple[Nest, Nest]]
"""(memory, first state, given) to (results [n, ...], last state)."""


def _over_events(
    captioner: Captioner, memory: Nest, given: Nest, count: tf.Tensor, sentence: Sentence, training: bool
) -> Nest:
    """Apply `sentence` to every event, and return its results [N, ...].

    With a carry, the first events of all videos form one batch, then the second ones, and so on.
    """
    if not captioner.has_carry:
        return sentence(memory, captioner.begin(memory, (), training), given)[0]

    batch, most = tf.shape(count)[0], tf.maximum(tf.reduce_max(count), 1)
    places = tf.reverse(tf.cast(tf.where(tf.sequence_mask(count, most)), tf.int32), [1])
    seed = randomness.next_seed()

    def spread(indices: tf.Tensor, values: tf.Tensor, *leading: tf.Tensor) -> tf.Tensor:
        padded = tf.scatter_nd(indices, values, tf.concat([leading, tf.shape(values)[1:]], 0))
        return tf.ensure_shape(padded, [*[None] * len(leading), *values.shape[1:]])

    columns = [
        tf.TensorArray(x.dtype, most, element_shape=[None, *x.shape[1:]]).unstack(
            spread(places, x, most, batch)
        )
        for x in tf.nest.flatten((memory, given))
    ]
    example: list[Nest] = []

    def one_event(index: tf.Tensor, carry: Nest, written: list[tf.TensorArray]) -> tuple[Any, ...]:
        videos = tf.cast(tf.where(count > index), tf.int32)
        rows = [take(column.read(index), videos[:, 0]) for column in columns]
        own_memory, own_given = tf.nest.pack_sequence_as((memory, given), rows)
        with randomness.seeded(randomness.fold_in(seed, index)):
            state = captioner.begin(
                own_memory, tf.nest.map_structure(lambda x: take(x, videos[:, 0]), carry), training
            )
            results, state = sentence(own_memory, state, own_given)
        example[:] = [results]
        carry = tf.nest.map_structure(lambda x: spread(videos, x, batch), captioner.end(state))
        # All results travel as one float array, since a loop must know its arrays before it runs.
        flat = [tf.cast(x, tf.float32) for x in tf.nest.flatten(results)]
        sizes = tf.concat([tf.shape(x)[1:] for x in flat], 0)
        flat = [tf.reshape(x, [tf.shape(x)[0], tf.reduce_prod(tf.shape(x)[1:])]) for x in flat]
        values = spread(videos, tf.concat(flat, 1), batch), sizes
        return index + 1, carry, [array.write(index, x) for array, x in zip(written, values, strict=True)]

    carry = captioner.initial_carry(batch)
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

    def sentence(memory: Nest, state: Nest, _: Nest) -> tuple[Nest, Nest]:
        captions, state = search(captioner, memory, state)
        return (captions, captioner.evidence(memory, state)), state

    return _over_events(captioner, memory, (), count, sentence, training=False)


def teacher_force(
    captioner: Captioner, memory: Nest, count: tf.Tensor, tokens: tf.Tensor, training: bool = False
) -> tuple[tf.Tensor, tf.Tensor]:
    """Log-probabilities [W, V] at each of the W real tokens in `tokens` [N, L], and their places [W, 2]."""
    previous = tf.pad(tokens[:, :-1], [[0, 0], [1, 0]], constant_values=START)
    embed, keys = embedder(captioner, previous, training)

    def sentence(memory: Nest, state: Nest, given: Nest) -> tuple[Nest, Nest]:
        tokens, keys = given
        lengths = tf.math.count_nonzero(tokens, 1, dtype=tf.int32)
        longest = tf.maximum(tf.reduce_max(lengths), 1)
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
    places = tf.cast(tf.where(tokens != PAD), tf.int32)
    outputs = tf.nest.map_structure(lambda x: tf.gather_nd(x, places), outputs)
    return captioner.readout(outputs, training), places


def score(
    captioner: Captioner, memory: Nest, count: tf.Tensor, tokens: tf.Tensor, sampled_at: float | None = None
) -> Captions:
    """The log-probability of each of `tokens` [N, L].

    With `sampled_at`, it is under the distribution that `Sampling` draws from at that temperature.
    """
    log_probs, places = teacher_force(captioner, memory, count, tokens)
    if sampled_at is not None:
        log_probs = tf.nn.log_softmax((log_probs + token_bias(captioner, places[:, 1])) / sampled_at)
    chosen = tf.gather(log_probs, tf.gather_nd(tokens, places), batch_dims=1)
    return Captions(tokens, tf.scatter_nd(places, chosen, tf.shape(tokens)))
