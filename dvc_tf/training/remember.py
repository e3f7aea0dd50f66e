"""Fits an `EventMemory` by kernel ridge regression, in closed form."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dvc_tf.models.decoding.memory import NO_NGRAM, ORDERS, EventMemory, ngram_keys
from dvc_tf.records.vocabulary import END, UNKNOWN
from dvc_tf.training.known_events import KnownEvent

DISCOUNT = 0.75
"""Taken off the number of events that hold an n-gram: what one person wrote once is seldom written again."""
RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
BOLDNESS = 2
"""The ridge of least squared error is divided by this, since it leads to the same few safe sentences."""
FOLDS, CHUNK = 5, 256
Targets = Callable[[np.ndarray], np.ndarray]


class _Uses(NamedTuple):
    """One entry for each distinct n-gram of each sentence, sorted by sentence."""

    sentence: np.ndarray
    gram: np.ndarray
    order: np.ndarray
    times: np.ndarray


def _chunks(size: int) -> Iterator[np.ndarray]:
    return (np.arange(first, min(first + CHUNK, size)) for first in range(0, size, CHUNK))


def _index(tokens: np.ndarray) -> tuple[np.ndarray, _Uses]:
    """The sorted keys of all n-grams in `tokens` [R, L], and where they are used."""
    found = []
    for rows in _chunks(len(tokens)):
        keys = ngram_keys(tf.constant(tokens[rows])).numpy()
        sentence, order, _ = places = np.nonzero(keys != NO_NGRAM)
        found.append((rows[sentence], order, keys[places]))
    sentence, order, used = map(np.concatenate, zip(*found, strict=True))
    keys, gram = np.unique(used, return_inverse=True)
    _, first, count = np.unique(sentence * len(keys) + gram, return_index=True, return_counts=True)
    return keys, _Uses(sentence[first], gram[first], order[first], count)


def _assign(variable: tf.Variable, values: np.ndarray, fill: int = 0) -> None:
    padded = np.full(variable.shape, fill, variable.dtype)
    padded[tuple(map(slice, values.shape))] = values
    variable.assign(padded)


def _ridge(kernel: np.ndarray, targets: np.ndarray, videos: np.ndarray) -> float:
    """The penalty with which held-out videos' targets are best predicted."""
    products, errors = targets @ targets.T, np.zeros(len(RIDGES))
    folds = np.unique(videos, return_inverse=True)[1] % FOLDS
    for held in (folds == fold for fold in range(FOLDS)):
        values, vectors = np.linalg.eigh(kernel[np.ix_(~held, ~held)])
        turned = kernel[np.ix_(held, ~held)] @ vectors
        for i, ridge in enumerate(RIDGES):
            mix = (turned / (values + ridge)) @ vectors.T
            errors[i] += np.sum(
                mix * (mix @ products[np.ix_(~held, ~held)] - 2 * products[np.ix_(held, ~held)])
            )
    return RIDGES[errors.argmin()] / BOLDNESS


def _regress(memory: EventMemory, events: Sequence[KnownEvent], targets: Targets) -> np.ndarray:
    """[M, C]: from an event's `likeness` to its targets. Events beyond the M count too (Nystrom's method)."""
    means = np.array([event.mean for event in events])
    kept = np.linspace(0, len(events) - 1, min(len(events), memory.events.shape[0])).astype(int)
    memory.centre.assign(means.mean(0))
    _assign(memory.events, tf.math.l2_normalize(means[kept] - means.mean(0), 1).numpy())

    def likeness(rows: np.ndarray) -> np.ndarray:
        return memory.likeness(tf.constant(means[rows])).numpy()[:, : len(kept)]

    kernel = likeness(kept).astype(np.float64)
    ridge = _ridge(
        kernel, targets(kept)[:, : memory.ngrams.shape[0]], np.array([events[i].video for i in kept])
    )
    values, vectors = np.linalg.eigh(kernel)
    basis: np.ndarray = (vectors[:, values > 1e-3] / np.sqrt(values[values > 1e-3])).astype(np.float32)
    squares, products = ridge * np.eye(basis.shape[1]), np.float32(0)
    for rows in _chunks(len(events)):
        inputs = likeness(rows) @ basis
        squares += inputs.T @ inputs
        products += inputs.T @ targets(rows)
    return (basis @ np.linalg.inv(squares)).astype(np.float32) @ products


def _offered(tokens: np.ndarray, owner: np.ndarray, typical: np.ndarray, most: int) -> np.ndarray:
    """Distinct sentences that can be written whole: each event's most typical, then its next, and so on."""
    rank = np.empty(len(owner), int)
    rank[np.lexsort((-typical, owner))] = np.arange(len(owner)) - owner.searchsorted(owner)
    ranked = tokens[np.lexsort((-typical, rank))]
    ranked = ranked[(ranked[:, 1:] == END).any(1) & (ranked != UNKNOWN).all(1)]
    return ranked[np.sort(np.unique(ranked, axis=0, return_index=True)[1])[:most]]


def remember(memory: EventMemory, events: Sequence[KnownEvent]) -> None:
    """Set all of the memory's weights."""
    size, slots = memory.sentences.shape[1], memory.ngrams.shape[0]
    sizes = np.array([len(event.tokens) for event in events])
    owner, lengths = np.repeat(np.arange(len(events)), sizes), np.zeros(sizes.sum(), int)
    tokens = np.zeros((len(owner), size), np.int32)
    for row, words in enumerate(words for event in events for words in event.tokens):
        tokens[row, : len(words) + 1], lengths[row] = np.append(words, END)[:size], len(words)

    keys, uses = _index(tokens)
    pairs, pair = np.unique(owner[uses.sentence] * len(keys) + uses.gram, return_inverse=True)
    holders = np.bincount(pairs % len(keys), minlength=len(keys))
    rarity = np.log((len(events) + 1) / holders)
    common = np.sort(np.argsort(-holders, kind="stable")[: slots - 1])
    _assign(memory.ngrams, keys[common], NO_NGRAM)
    memory.rarity.assign(
        np.pad(rarity[common], (0, slots - len(common)), constant_values=np.log(len(events) + 1))
    )

    weights, group = uses.times * rarity[uses.gram], uses.sentence * ORDERS + uses.order
    weights /= np.sqrt(np.bincount(group, weights**2))[group]
    in_event = np.bincount(pair, weights / sizes[owner[uses.sentence]])
    discounted = in_event * (1 - DISCOUNT / holders[pairs % len(keys)])
    typical = np.bincount(uses.sentence, weights * discounted[pair], len(owner))
    _assign(memory.sentences, _offered(tokens, owner, typical, memory.sentences.shape[0]))

    wanted = np.isin(pairs % len(keys), common)
    event, gram = np.divmod(pairs[wanted], len(keys))
    columns, values = common.searchsorted(gram), discounted[wanted]
    ends = event.searchsorted(range(len(events) + 1))

    def targets(rows: np.ndarray) -> np.ndarray:
        """Each event's n-gram weights, then its penalty for each length."""
        table = np.zeros((len(rows), slots + size), np.float32)
        for line, row in zip(table, rows, strict=True):
            own = slice(ends[row], ends[row + 1])
            line[columns[own]] = values[own]
            true = lengths[slice(*owner.searchsorted([row, row + 1]))]
            line[slots:] = np.exp(-((np.arange(size) - true[:, None]) ** 2) / 72).mean(0)
        return table

    solution = _regress(memory, events, targets)
    _assign(memory.to_ngrams, solution[:, :slots])
    _assign(memory.to_lengths, solution[:, slots:])
    by_ngram, by_sentence = np.ascontiguousarray(solution.T), []
    for rows in _chunks(memory.sentences.shape[0]):
        places, shares = map(np.array, memory.terms(tf.gather(memory.sentences, rows)))
        by_sentence += [w[w > 0] @ by_ngram[at[w > 0]] for at, w in zip(places, shares, strict=True)]
    _assign(memory.to_sentences, np.transpose(by_sentence))
