"""One DaS(HA) training step at the paper's sizes, as `dvc-tf train` runs it. It needs no data."""

from collections.abc import Callable, Iterator

import numpy as np

BATCH, SEGMENTS, WORDS, FEATURES, VOCABULARY = 32, 20, 25, 500, 6994
UNITS, MATRIX, PRODUCTS = 512, 2048, 3
SLOTS = 368
"""For the compiled step: about 13% more words than a batch's longest input, as in an epoch of ActivityNet."""
LENGTHS = (0, 0, 0, 1, 18, 47, 69, 81, 76, 78, 73, 68, 65, 59, 57, 50, 45, 40, 33, 25, 22, 17, 14, 10, 50)
"""Of 1,000 ActivityNet training captions, how many have 1, 2, ... and 25 or more words."""


def sentences(random: np.random.Generator, *shape: int, end: int = 0) -> np.ndarray:
    """Random words [*shape, WORDS + 1] of real lengths, each sentence followed by `end`, then zeros."""
    lengths = random.choice(np.arange(1, WORDS + 1), (*shape, 1), p=np.divide(LENGTHS, sum(LENGTHS)))
    places = np.arange(WORDS + 1)
    words = random.integers(4, VOCABULARY, (*shape, WORDS + 1))
    return np.where(places < lengths, words, np.where(places == lengths, end, 0)).astype(np.int32)


def batches(end: int) -> Iterator[dict[str, np.ndarray]]:
    """New lengths in every batch, and no bucketing."""
    random, ones = np.random.default_rng(0), np.ones(BATCH, np.int32)
    whole = np.tile(np.array([0, SEGMENTS], np.float32), (BATCH, 1, 1))
    while True:
        yield {
            "features": random.standard_normal((BATCH, SEGMENTS, FEATURES), np.float32),
            "num_rows": SEGMENTS * ones,
            "duration": whole[:, 0, 1],
            "segments": whole,
            "num_events": ones,
            "tokens": sentences(random, BATCH, 1, end=end),
            "sentences": np.full((BATCH, 1), b"", object),
            "proposals": whole,
            "proposal_scores": whole[..., 0],
            "num_proposals": ones,
            "row_tokens": sentences(random, BATCH, SEGMENTS)[..., :WORDS],
        }


def operations() -> float:
    """The floating-point operations that a mean step's matrix products need, with no padding."""
    words = np.average(np.arange(1, WORDS + 1), weights=LENGTHS)
    square, gates, to_words = UNITS**2, 8 * UNITS**2, UNITS * VOCABULARY
    # A product is done three times, but for one whose gradient is sparse or whose input needs none.
    encoder = SEGMENTS * words * (3 * (gates + 2 * square) + to_words)
    segments = SEGMENTS * (3 * (gates + 2 * square) + 2 * 4 * FEATURES * UNITS)
    decoder = (words + 1) * 3 * (gates + 5 * square + to_words)
    return float(2 * BATCH * (encoder + segments + decoder))


def matrix_step() -> Callable[[], object]:
    """Large products, which give the machine's matrix rate."""
    import tensorflow as tf

    matrix = tf.random.normal([MATRIX, MATRIX])
    return lambda: [float(tf.matmul(matrix, matrix)[0, 0]) for _ in range(PRODUCTS)]


def _with_slots(batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    needed = np.count_nonzero(batch["row_tokens"], (1, 2)).max()
    return batch | {"word_slots": np.zeros((BATCH, max(needed, SLOTS)), np.int32)}


def training_step(precision: str, jit_compile: bool = False) -> Callable[[], object]:
    import tensorflow as tf

    from dvc_tf.records.vocabulary import END, Vocabulary
    from dvc_tf.runs.recipes import load_recipe
    from dvc_tf.runs.system import System
    from dvc_tf.training.batch import batch_signature
    from dvc_tf.training.cluster import find_cluster
    from dvc_tf.training.stage import create_trainer

    recipe = load_recipe("das", {"precision": precision, "jit_compile": jit_compile})
    stage, vocabulary = recipe.stages["summarizer"], Vocabulary.build(f"w{i}" for i in range(VOCABULARY - 4))
    with find_cluster().strategy.scope():
        trainer = create_trainer(System(recipe, vocabulary, FEATURES), stage, [], 0, 1000, 1000)
    signature = batch_signature(FEATURES, True) | {"word_slots": tf.TensorSpec([None, None], tf.int32)}
    dataset = tf.data.Dataset.from_generator(
        lambda: map(_with_slots, batches(END)), output_signature=signature
    )
    iterator = iter(dataset.prefetch(2))
    return lambda: trainer.train_function(iterator)
