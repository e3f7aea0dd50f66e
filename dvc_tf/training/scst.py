"""Self-critical sequence training (Rennie et al., 2017)."""

import threading
from collections.abc import Callable
from itertools import chain
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from dvc_tf.layers import recurrence
from dvc_tf.layers.linear import take
from dvc_tf.layers.structures import Captions, Losses
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.decoding.drivers import generate, score
from dvc_tf.models.decoding.search import Greedy, Sampling, Search
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.training.batch import SEPARATOR, TrainingBatch
from dvc_tf.training.objectives import Objective, unchanged

_REWARD_LOCK = threading.Lock()  # Replicas call the reward from their own threads.


class SelfCritical(Objective):
    """Minimises -(reward - baseline) x log-probability of sampled captions, averaged over their tokens.

    Dropout is off, and the log-probabilities are those of the distribution that was sampled, so the
    gradient is that of each sentence's expected reward. A reward is the mean over the references.

    Args:
        captioner: The model to train.
        vocabulary: Turns tokens into the text that is rewarded.
        reward: From hypotheses, their references and their videos' numbers to an array of rewards.
        baseline: The greedy caption's reward, or the mean reward of the event's other samples.
        samples: Captions drawn for each event.
        temperature: Of the sampling. Below 1, samples lie nearer the greedy caption that is finally used.
        prepare: What to do to a batch first, such as normalising its features.
    """

    statistics = ("reward",)

    def __init__(
        self,
        captioner: Captioner,
        vocabulary: Vocabulary,
        reward: Callable[[list[str], list[str], np.ndarray], np.ndarray],
        baseline: Literal["greedy", "leave_one_out"] = "greedy",
        samples: int = 1,
        temperature: float = 1.0,
        prepare: Callable[[TrainingBatch], TrainingBatch] = unchanged,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if baseline == "leave_one_out" and samples < 2:
            raise ValueError("the leave-one-out baseline needs two or more samples")
        self.captioner, self.vocabulary, self.reward = captioner, vocabulary, reward
        self.temperature = temperature
        self.baseline, self.samples, self.prepare = baseline, samples, prepare

    def reward_tokens(self, tokens: np.ndarray, references: np.ndarray, videos: np.ndarray) -> np.ndarray:
        """The part of a step that runs in Python."""
        hypotheses = [self.vocabulary.decode(row) for row in tokens.tolist()]
        groups = [text.decode().split(SEPARATOR) for text in references]
        sizes = np.array([len(group) for group in groups], int)
        owners = np.repeat(np.arange(len(groups)), sizes)
        with _REWARD_LOCK:
            rewards = self.reward([hypotheses[i] for i in owners], [*chain(*groups)], videos[owners])
        return (np.bincount(owners, rewards, len(groups)) / sizes).astype(np.float32)

    def _rewards(self, tokens: tf.Tensor, references: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        videos = tf.repeat(tf.range(tf.size(count)), count)
        return tf.ensure_shape(
            tf.numpy_function(self.reward_tokens, [tokens, references, videos], tf.float32), [None]
        )

    def _write(self, memory: recurrence.Nest, count: tf.Tensor, search: Search) -> Captions:
        with recurrence.sampling():
            return generate(self.captioner, tf.nest.map_structure(tf.stop_gradient, memory), count, search)[0]

    def terms(self, batch: TrainingBatch, training: bool) -> Losses:
        batch, captioner = self.prepare(batch), self.captioner
        memory, count = captioner.encode(batch.video, batch.truth), batch.truth.count
        references = batch.truth.pack(batch.sentences)
        size = tf.size(references)

        event = tf.tile(tf.range(size), [self.samples])
        copies = tf.nest.map_structure(lambda x: take(x, event), memory)
        counts = tf.tile(count, [self.samples])
        drawn = self._write(copies, counts, Sampling(self.temperature))
        rewards = self._rewards(drawn.tokens, tf.gather(references, event), counts)
        rewards = tf.reshape(rewards, [self.samples, size])
        if self.baseline == "greedy":
            baseline = self._rewards(self._write(memory, count, Greedy()).tokens, references, count)
        else:
            baseline = (tf.reduce_sum(rewards, 0) - rewards) / (self.samples - 1)

        log_probs = score(captioner, copies, counts, drawn.tokens, sampled_at=self.temperature).log_probs
        total = -tf.reduce_sum(tf.reshape(rewards - baseline, [-1, 1]) * log_probs)
        return {
            "policy": (total, tf.cast(tf.reduce_sum(drawn.lengths), tf.float32)),
            "reward": (tf.reduce_sum(rewards), tf.cast(tf.size(rewards), tf.float32)),
        }
