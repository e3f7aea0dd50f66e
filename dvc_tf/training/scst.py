"""Self-critical sequence training (Rennie et al., 2017)."""

import threading
from collections.abc import Callable
from itertools import chain
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from dvc_tf.layers import recurrence, shapes
from dvc_tf.layers.linear import take
from dvc_tf.layers.recurrence import Nest
from dvc_tf.layers.structures import Losses
from dvc_tf.models.decoding.captioner import Captioner
from dvc_tf.models.decoding.drivers import generate, score
from dvc_tf.models.decoding.search import Greedy, Sampling, Search
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.training.batch import SEPARATOR, Drawn, TrainingBatch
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
        prepare: What to do to a batch first, such as normalising its features. It may give each video
            several sequences of events.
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
        arguments = [tokens[: tf.size(references)], references, videos]
        return tf.ensure_shape(tf.numpy_function(self.reward_tokens, arguments, tf.float32), [None])

    def _copies(self, memory: Nest, count: tf.Tensor) -> tuple[Nest, tf.Tensor]:
        """The memory and the counts of the batch's videos, once for each sample."""
        if self.samples == 1:
            return memory, count
        size = tf.shape(tf.nest.flatten(memory)[0])[0]
        event = tf.range(self.samples * size) % tf.maximum(tf.reduce_sum(count), 1)
        return tf.nest.map_structure(lambda x: take(x, event), memory), tf.tile(count, [self.samples])

    def _write(self, memory: Nest, count: tf.Tensor, search: Search) -> tf.Tensor:
        memory = tf.nest.map_structure(tf.stop_gradient, memory)
        with recurrence.sampling():
            return generate(self.captioner, memory, count, search)[0].tokens

    def _greedy(self, memory: Nest, count: tf.Tensor) -> tf.Tensor | None:
        return self._write(memory, count, Greedy()) if self.baseline == "greedy" else None

    def _judge(self, batch: TrainingBatch, tokens: tf.Tensor, greedy: tf.Tensor | None) -> Drawn:
        """The samples' reward does not wait for `greedy`, so Python works while the device writes those."""
        count, references = batch.truth.count, batch.truth.pack(batch.sentences)
        rewards = self._rewards(tokens, *(tf.tile(x, [self.samples]) for x in (references, count)))
        rewards = tf.reshape(rewards, [self.samples, tf.size(references)])
        if greedy is not None:
            baseline = self._rewards(greedy, references, count)
        else:
            baseline = (tf.reduce_sum(rewards, 0) - rewards) / (self.samples - 1)
        real, padding = tf.size(rewards), tf.shape(tokens)[0] - tf.size(rewards)
        return Drawn(
            batch.video,
            batch.truth,
            tf.pad(tokens[:real], [[0, padding], [0, 0]]),
            tf.pad(tf.reshape(rewards - baseline, [-1]), [[0, padding]]),
            (tf.reduce_sum(rewards), tf.cast(real, tf.float32)),
        )

    def ahead(
        self, batch: TrainingBatch, before: Callable[[TrainingBatch], TrainingBatch] = unchanged
    ) -> TrainingBatch:
        """Draw and reward the samples. `before` is what the caller of `terms` does to the batch."""

        def sample() -> tuple[TrainingBatch, Nest, tf.Tensor]:
            own = self.prepare(before(batch))
            memory = self.captioner.encode_sequences(own.video, own.truth)
            return (
                own,
                memory,
                self._write(*self._copies(memory, own.truth.count), Sampling(self.temperature)),
            )

        # XLA holds no text, so each event's sentences travel as their number.
        texts = tf.reshape(batch.sentences, [-1])
        batch = batch._replace(sentences=tf.reshape(tf.range(tf.size(texts)), tf.shape(batch.sentences)))
        with recurrence.plain():
            own, memory, tokens = shapes.compiled(sample)
            greedy = shapes.compiled(lambda: self._greedy(memory, own.truth.count))
        with tf.device("CPU:0"):
            drawn = self._judge(own._replace(sentences=tf.gather(texts, own.sentences)), tokens, greedy)
        return batch._replace(drawn=drawn)

    def terms(self, batch: TrainingBatch, training: bool) -> Losses:
        drawn = batch.drawn
        batch = (
            self.prepare(batch) if drawn is None else batch._replace(video=drawn.video, truth=drawn.events)
        )
        memory, count = self.captioner.encode_sequences(batch.video, batch.truth), batch.truth.count
        copies, counts = self._copies(memory, count)
        if drawn is None:
            tokens = self._write(copies, counts, Sampling(self.temperature))
            drawn = self._judge(batch, tokens, self._greedy(memory, count))
        scored = score(self.captioner, copies, counts, drawn.tokens, sampled_at=self.temperature)
        total = -tf.reduce_sum(drawn.advantages[:, None] * scored.log_probs)
        return {
            "policy": (total, tf.cast(tf.reduce_sum(scored.lengths), tf.float32)),
            "reward": drawn.rewards,
        }
