"""Losses and scores on the validation videos."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dvc_tf.layers import randomness, recurrence
from dvc_tf.layers.structures import Events, Video
from dvc_tf.metrics.coco import Item, coco_scores
from dvc_tf.metrics.dense import dense_scores, needs_unicode
from dvc_tf.metrics.detection import Videos, detection_scores
from dvc_tf.models import temporal
from dvc_tf.models.proposals.top_k import TopK
from dvc_tf.records.reader import Records
from dvc_tf.records.schema import VideoRecord
from dvc_tf.runs.backend import LiveModel, chunks, input_specs, pad_clips, to_clip
from dvc_tf.runs.config import Decoding, Stage
from dvc_tf.runs.pipeline import Pipeline
from dvc_tf.runs.system import System
from dvc_tf.timeline import Clip, Event
from dvc_tf.training.batch import TrainingBatch, batch_signature
from dvc_tf.training.batches import Batches, Source
from dvc_tf.training.stage_objectives import StageObjective

CAPTION_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")
LOSS_VIDEOS, LOSS_PASSES = 64, 4
"""The loss is measured on this many videos and, where events have several sentences, this many of each."""
Scores = dict[str, float]


def spread(items: Sequence[int], most: int) -> list[int]:
    """At most `most` of the items, evenly spread."""
    return [items[i * len(items) // most] for i in range(most)] if len(items) > most else list(items)


def distinct(items: Sequence[Item]) -> float:
    """The share of different captions."""
    return len({item[0] for item in items}) / len(items)


class Validation:
    """Scores a system as it stands: captioners greedily on the true events, the other parts by F1.

    The protocol is that of 2018, or coco's if events have several sentences. Every video must have events.
    """

    def __init__(self, system: System, records: Records, source: Source) -> None:
        self.system, self.records, self.source = system, records, source
        self.labels = {x.video_id: x for x in map(source.split.labels, source.positions)}
        self.several = any(labels.other_sentences for labels in self.labels.values())
        self.references = source.split.references()
        self.latest: list[Item] = []
        """What the last call made of each event, if that was for a captioner."""
        self._models: dict[tuple[str, Decoding], LiveModel] = {}
        self._losses: dict[tuple[str, float, float], Callable[[Any], tf.Tensor]] = {}
        self._finders: dict[bool, tf.types.experimental.PolymorphicFunction] = {}

    def videos(self, positions: Sequence[int]) -> Iterator[VideoRecord]:
        return (self.source.split[position] for position in positions)

    def references_of(self, videos: Mapping[str, object]) -> list[Videos]:
        files = ({k: v for k, v in file.items() if k in videos and v} for file in self.references)
        return [file for file in files if file]

    def items(self, predictions: Videos) -> list[Item]:
        """Each true event's caption, then its references."""
        return [
            [event.sentence, *self.labels[video].references(i)]
            for video, events in predictions.items()
            for i, event in enumerate(events)
        ]

    def __call__(self, part: str) -> Scores:
        videos, references = self.videos(self.source.positions), self.references_of(self.labels)
        if part in ("proposer", "selector"):
            self.latest, scores = [], detection_scores(self.find(part, videos), references)
            return {name: scores[name] for name in ("Precision", "Recall", "F1")}
        greedy = Decoding(block_ngrams=self.system.recipe.decoding.block_ngrams)
        predictions = self.caption(part, greedy, videos)
        self.latest = self.items(predictions)
        if self.several:
            scores = coco_scores(self.latest)
        else:
            scores = dense_scores(predictions, references, unicode=needs_unicode(references))
        return {**{name: scores[name] for name in CAPTION_METRICS}, "Distinct": distinct(self.latest)}

    def caption(self, part: str, decoding: Decoding, videos: Iterable[VideoRecord]) -> Videos:
        """A sentence for each true event."""
        if (part, decoding) not in self._models:
            most = max(len(labels.tokens) for labels in self.labels.values())
            self._models[part, decoding] = LiveModel(Pipeline([self.system], most, decoding, part))
        predictions: dict[str, list[Event]] = {}
        for records in chunks(videos, to_clip):
            results = self._models[part, decoding].caption([to_clip(record) for record in records])
            predictions.update(zip((record.video_id for record in records), results, strict=True))
        return predictions

    def _find(self, top_k: bool, video: Video, stored: Events) -> Events:
        system = self.system
        with recurrence.plain():
            video = system.prepare(video)
            candidates = system.propose(video, stored)
            if top_k:
                return temporal.sort_by_time(TopK().select(video, candidates))
            return system.select(video, candidates)

    def find(self, part: str, videos: Iterable[VideoRecord]) -> Videos:
        """Events without sentences."""
        # A selector that is still untrained would say nothing about the proposer.
        top_k = part == "proposer" and bool(self.system.selector.trainable_weights)
        if top_k not in self._finders:
            specs = input_specs(self.system.feature_width)
            self._finders[top_k] = tf.function(
                lambda *x: self._find(top_k, Video(*x[:3]), Events(*x[3:])), specs, autograph=False
            )
        predictions: dict[str, list[Event]] = {}
        for records in chunks(videos, to_clip):
            clips: list[Clip] = [dataclasses.replace(to_clip(r), segments=r.proposals) for r in records]
            found = self._finders[top_k](*pad_clips(clips, [record.proposal_scores for record in records]))
            for record, segments, count in zip(records, np.array(found.segments), found.count, strict=True):
                predictions[record.video_id] = [Event(*span) for span in segments[: int(count)].tolist()]
        return predictions

    def loss(self, stage: Stage, per_event: bool) -> Callable[[], float]:
        """Measures the stage's loss on true events, without noise. For SCST it is the cross-entropy."""
        system, job = self.system, "cross_entropy" if stage.job == "scst" else stage.job
        objective = StageObjective(
            system, stage.model_copy(update={"job": job, "jitter": 0, "events": "truth"})
        )
        batches = Batches(
            self.records,
            [self.source._replace(positions=spread(self.source.positions, LOSS_VIDEOS))],
            vocabulary=system.vocabulary,
            batch_size=stage.batch_size,
            per_event=per_event,
            max_words=system.recipe.text.max_words,
        )

        @tf.function(input_signature=[batch_signature(batches.width, divided=False)], autograph=False)
        def terms(data: dict[str, tf.Tensor]) -> tf.Tensor:
            with randomness.seeded((0, 0)), recurrence.plain():
                losses = objective.terms(TrainingBatch.from_tensors(data), training=False)
            return tf.convert_to_tensor([*losses.values()])

        # The folds of a stage share one trace, and so do stages that agree in all that the loss reads.
        traced = self._losses.setdefault((job, stage.label_smoothing, stage.proposer_weight), terms)

        def measure() -> float:
            passes = LOSS_PASSES if self.several and objective.captioning else 1
            totals = tf.add_n([*map(traced, itertools.islice(batches.arrays(), passes * len(batches)))])
            return float(tf.reduce_sum(tf.math.divide_no_nan(totals[:, 0], totals[:, 1])))

        return measure
