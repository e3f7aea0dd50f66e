"""What every captioner offers. A captioner describes one word step; it holds no loop."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dvc_tf.layers.linear import distinct, take
from dvc_tf.layers.recurrence import Nest
from dvc_tf.layers.structures import Events, Losses, Video


class Captioner(keras.layers.Layer):
    """The base class of captioners.

    Memory, carry and state are nests of tensors. Each has one row for each event (the carry: each video), and
    the drivers gather, repeat and reorder those rows freely. Weights are created at the first call.

    Args:
        vocabulary_size: V, with the four markers.
        max_words: The most words in a sentence, without its end token.
    """

    has_carry = False
    """Whether a sentence depends on the one before. If not, all events are decoded at once."""
    sees_all_events = False
    """Whether an event's caption depends on the other events, so that training needs whole videos."""
    needs_division = False
    """Whether it reads a sentence for each feature row, written by a segment captioner."""
    reads_one_row = False
    """Whether it learns from one random row of each event, so that training need read no others."""
    row_wise = False
    """Whether `embed` draws no random numbers, and each `Linear` in `step` has one row for each event. Then
    training embeds each distinct word once, and leaves finished sentences out of the large products."""
    compiles = False
    """Whether it keeps to the rules of `dvc_tf.layers.shapes`, so that XLA can compile its training."""

    def __init__(self, vocabulary_size: int, max_words: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.max_words = vocabulary_size, max_words

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Captioner":
        """Spares a subclass the arguments that Keras adds to every layer's."""
        return cls(
            **{key: value for key, value in config.items() if key not in ("name", "dtype", "trainable")}
        )

    def connect(self, proposer: keras.layers.Layer | None, segment_captioner: "Captioner | None") -> None:
        """Meet the system's other parts, before any weight exists."""

    def adapt(self, counts: np.ndarray) -> None:
        """Set first weights from how often each token [V] is a target in training."""

    def encode(self, video: Video, events: Events, training: bool = False) -> Nest:
        """The memory [N, ...]: all that stays constant while decoding, projected attention keys included."""
        raise NotImplementedError

    def encode_sequences(self, video: Video, events: Events) -> Nest:
        """`encode` where each video has several sequences of events, which follow each other in `events`."""
        return self.encode(video.for_each(events), events)

    def encode_with_losses(
        self, video: Video, events: Events, targets: tf.Tensor, training: bool
    ) -> tuple[Nest, Losses]:
        """The memory, and any weighted losses on the encoder, given the true captions [N, L]."""
        return self.encode(video, events, training), {}

    def initial_carry(self, batch: tf.Tensor) -> Nest:
        return ()

    def begin(self, memory: Nest, carry: Nest, training: bool = False) -> Nest:
        """The state before the first word."""
        raise NotImplementedError

    def embed(self, tokens: tf.Tensor, training: bool = False) -> Nest:
        """The part of a step that depends on the previous word alone. Teacher forcing does it in one go."""
        raise NotImplementedError

    def step(self, word: Nest, state: Nest, memory: Nest) -> tuple[Nest, Nest]:
        """One word: the output, which `readout` takes, and the next state."""
        raise NotImplementedError

    def readout(self, output: Nest, training: bool = False) -> tf.Tensor:
        """Log-probabilities [N, V] of the next word."""
        raise NotImplementedError

    def unnormalised_readout(self, output: Nest, training: bool = False) -> tf.Tensor:
        """`readout` plus any constant for each row, which can spare a softmax."""
        return self.readout(output, training)

    def end(self, state: Nest) -> Nest:
        """The carry that a sentence hands to the next, from the state that gave its end token."""
        return ()

    def evidence(self, memory: Nest, state: Nest) -> tuple[tf.Tensor, tf.Tensor] | tuple[()]:
        """Sentences [N, M, L] that the caption drew on and their weights [N, M], if there are any."""
        return ()


def embedder(
    captioner: Captioner, tokens: tf.Tensor, training: bool = False
) -> tuple[Callable[[tf.Tensor], Nest], tf.Tensor]:
    """`embed`, which takes keys, and the key of each of `tokens`. A word that recurs is embedded once."""
    if not captioner.row_wise:
        return lambda keys: captioner.embed(keys, training), tokens
    words, places = distinct(tokens)
    embedded = captioner.embed(words, training)
    return lambda keys: tf.nest.map_structure(lambda x: take(x, keys), embedded), places
