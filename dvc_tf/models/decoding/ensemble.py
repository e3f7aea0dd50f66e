"""An ensemble is one more captioner."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from dvc_tf.layers.recurrence import Nest
from dvc_tf.layers.structures import Events, Video
from dvc_tf.models.decoding.captioner import Captioner


class Ensemble(Captioner):
    """Averages the word distributions of captioners that share a vocabulary.

    Args:
        members: The captioners, of any kinds.
        views: For each, what it does to a video first, such as its own feature normalisation.
    """

    def __init__(self, members: Sequence[Captioner], views: Sequence[Callable[[Video], Video]]) -> None:
        super().__init__(members[0].vocabulary_size, max(member.max_words for member in members))
        self.members, self.views = list(members), list(views)
        self.has_carry = any(member.has_carry for member in members)

    def _each(self, *nests: Nest) -> Any:
        return zip(self.members, *nests, strict=True)

    def encode(self, video: Video, events: Events, training: bool = False) -> Nest:
        return tuple(member.encode(view(video), events, training) for member, view in self._each(self.views))

    def initial_carry(self, batch: tf.Tensor) -> Nest:
        return tuple(member.initial_carry(batch) for member in self.members)

    def begin(self, memory: Nest, carry: Nest, training: bool = False) -> Nest:
        carry = carry or [()] * len(self.members)
        return tuple(member.begin(own, kept, training) for member, own, kept in self._each(memory, carry))

    def embed(self, tokens: tf.Tensor, training: bool = False) -> Nest:
        return tuple(member.embed(tokens, training) for member in self.members)

    def step(self, word: Nest, state: Nest, memory: Nest) -> tuple[Nest, Nest]:
        outputs, states = zip(
            *(member.step(*own) for member, *own in self._each(word, state, memory)), strict=True
        )
        return outputs, states

    def readout(self, output: Nest, training: bool = False) -> tf.Tensor:
        log_probs = tf.stack([member.readout(own, training) for member, own in self._each(output)])
        return tf.reduce_logsumexp(log_probs, 0) - math.log(len(self.members))

    def end(self, state: Nest) -> Nest:
        return tuple(member.end(own) for member, own in self._each(state))

    def evidence(self, memory: Nest, state: Nest) -> tuple[tf.Tensor, tf.Tensor] | tuple[()]:
        return self.members[0].evidence(memory[0], state[0])
