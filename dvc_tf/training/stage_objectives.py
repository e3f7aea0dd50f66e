"""The objective of each kind of stage, for a whole system."""

import functools
from collections.abc import Iterable

import keras
import tensorflow as tf

from dvc_tf.layers import randomness
from dvc_tf.layers.structures import Losses
from dvc_tf.metrics.reward import Reward
from dvc_tf.runs.config import Stage
from dvc_tf.runs.system import System
from dvc_tf.training import events
from dvc_tf.training.batch import TrainingBatch
from dvc_tf.training.objectives import CrossEntropy, Objective
from dvc_tf.training.scst import SelfCritical


def _sampled_sequences(batch: TrainingBatch, sequences: int) -> TrainingBatch:
    """For each video, `sequences` draws of events from its candidates; fewer if it has many events."""
    allowed = tf.maximum(events.MAX_SAMPLED_EVENTS // tf.maximum(batch.truth.count, 1), 1)
    wanted = tf.reshape(tf.range(sequences) < allowed[:, None], [-1])
    labels = batch.truth, batch.stored, batch.tokens, batch.sentences
    truth, stored, tokens, sentences = tf.nest.map_structure(lambda x: tf.repeat(x, sequences, 0), labels)
    drawn, reference = events.sampled_sequence(truth, stored)
    return batch._replace(
        truth=drawn._replace(count=tf.where(wanted, drawn.count, 0)),
        tokens=tf.gather(tokens, reference, batch_dims=1),
        sentences=tf.gather(sentences, reference, batch_dims=1),
    )


def _caption_targets(stage: Stage, batch: TrainingBatch) -> TrainingBatch:
    """The batch with the events to caption in place of the true ones."""
    if stage.events == "candidates" and stage.job == "scst":
        return _sampled_sequences(batch, stage.sequences)
    if stage.events == "candidates":
        return batch._replace(truth=events.matching(batch.truth, batch.stored, stage.min_tiou))
    if stage.jitter:
        return batch._replace(truth=events.jittered(batch.truth, batch.video, stage.jitter))
    return batch


class StageObjective(Objective):
    """Trains the stage's part of a system and leaves the others alone.

    Args:
        system: The system.
        stage: Any stage but division.
        corpus: Each training event's text, from which a CIDEr reward takes its document frequencies.
        prepared: Whether the batches' features have been through `System.prepare`.
    """

    def __init__(
        self, system: System, stage: Stage, corpus: Iterable[str] = (), prepared: bool = False
    ) -> None:
        super().__init__()
        self.system, self.stage, self.part = system, stage, getattr(system, stage.part)
        self.prepared = prepared
        self.proposer_weight = 1.0 if stage.job == "proposer" else stage.proposer_weight
        self.proposer = system.proposer if self.proposer_weight else None
        self.captioning: Objective | None = None
        prepare = functools.partial(_caption_targets, stage)
        if stage.job == "scst":
            reward = Reward({str(name): weight for name, weight in stage.reward.items()}, corpus)
            self.captioning = SelfCritical(
                self.part,
                system.vocabulary,
                reward,
                stage.baseline,
                stage.samples,
                stage.temperature,
                prepare,
            )
            self.statistics = self.captioning.statistics
        elif stage.job in ("cross_entropy", "segment_captioner"):
            self.captioning = CrossEntropy(self.part, stage.label_smoothing, prepare)

    def weights_to_train(self) -> list[keras.Variable]:
        """A layer that the part shares with the proposer changes only while the proposer trains too."""
        fixed = self.system.proposer.weights if self.system.proposer and not self.proposer else []
        return [weight for weight in self.trainable_weights if not any(weight is other for other in fixed)]

    def penalty(self) -> tf.Tensor | float:
        own = self.part.penalty() if self.stage.job == "selector" else 0.0
        return own + (self.proposer_weight * self.proposer.penalty() if self.proposer else 0.0)

    def _before_captions(self, batch: TrainingBatch, training: bool) -> tuple[TrainingBatch, Losses]:
        """The batch that the captioner gets, and the other parts' terms."""
        system, stage = self.system, self.stage
        video = batch.video if self.prepared else system.prepare(batch.video)
        if stage.job == "selector" or stage.events == "candidates":
            batch = batch._replace(stored=system.propose(video, batch.stored))
        features = randomness.dropout(video.features, stage.feature_dropout, training, video.num_rows)
        video = video._replace(features=features)

        terms: Losses = {}
        if self.proposer:
            own = self.proposer.loss_terms(system.coarse(video), batch.truth, training)
            terms = {name: (self.proposer_weight * total, count) for name, (total, count) in own.items()}
        if stage.job == "selector":
            terms |= self.part.loss_terms(system.coarse(video), batch.stored, batch.truth, training)
        return batch._replace(video=video), terms

    def ahead(self, batch: TrainingBatch) -> TrainingBatch:
        if not isinstance(self.captioning, SelfCritical):
            return batch
        return self.captioning.ahead(batch, lambda own: self._before_captions(own, training=True)[0])

    def terms(self, batch: TrainingBatch, training: bool) -> Losses:
        batch, terms = self._before_captions(batch, training)
        return terms | self.captioning.terms(batch, training) if self.captioning else terms
