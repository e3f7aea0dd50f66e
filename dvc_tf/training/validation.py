"""Scores on the validation videos: by the 2018 protocol, or by coco's if events have several sentences."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from dvc_tf.inference.backend import LiveModel, chunks, input_specs, pad_clips, to_clip
from dvc_tf.inference.pipeline import Pipeline
from dvc_tf.layers import recurrence
from dvc_tf.metrics.coco import coco_scores
from dvc_tf.metrics.dense import dense_scores, needs_unicode
from dvc_tf.metrics.detection import detection_scores
from dvc_tf.ops import temporal
from dvc_tf.ops.structures import Events, Video
from dvc_tf.proposals.top_k import TopK
from dvc_tf.recipes.config import Decoding, Stage
from dvc_tf.records.schema import VideoRecord
from dvc_tf.system.system import System
from dvc_tf.timeline import Clip, Event
from dvc_tf.training.batches import Source

CAPTION_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")
Scores = dict[str, float]


def merit(stage: Stage, scores: Scores) -> float:
    """The number by which a stage keeps its best weights."""
    return scores["F1"] if "F1" in scores else sum(scores[name] * x for name, x in stage.monitor.items())


class Validation:
    """Scores a system as it stands: captioners greedily on the true events, the other parts by F1."""

    def __init__(self, system: System, source: Source) -> None:
        self.system, self.source = system, source
        ids = {source.split.ids[position] for position in source.positions}
        references = [{k: v for k, v in file.items() if k in ids and v} for file in source.split.references()]
        self.references = [file for file in references if file]
        self.labels = [x for x in map(source.split.labels, source.positions) if x.tokens]
        self._models: dict[str, LiveModel] = {}
        self._finders: dict[str, tf.types.experimental.PolymorphicFunction] = {}

    def _records(self) -> Iterator[Sequence[VideoRecord]]:
        records = (self.source.split[position] for position in self.source.positions)
        return chunks((record for record in records if len(record.segments)), to_clip)

    def __call__(self, part: str) -> Scores:
        return self._events(part) if part in ("proposer", "selector") else self._captions(part)

    def _captions(self, part: str) -> Scores:
        if part not in self._models:
            decoding = Decoding(block_ngrams=self.system.recipe.decoding.block_ngrams)
            sizes = (len(labels.tokens) for labels in self.labels)
            self._models[part] = LiveModel(Pipeline([self.system], max(sizes), decoding, part))
        predictions: dict[str, list[Event]] = {}
        for records in self._records():
            results = self._models[part].caption([to_clip(record) for record in records])
            predictions.update(zip((record.video_id for record in records), results, strict=True))
        if any(labels.other_sentences for labels in self.labels):
            events = ((x, *pair) for x in self.labels for pair in enumerate(predictions[x.video_id]))
            scores = coco_scores([[event.sentence, *x.references(i)] for x, i, event in events])
        else:
            scores = dense_scores(predictions, self.references, unicode=needs_unicode(self.references))
        sentences = [event.sentence for events in predictions.values() for event in events]
        return {
            **{name: scores[name] for name in CAPTION_METRICS},
            "Distinct": len(set(sentences)) / len(sentences),
        }

    def _find(self, part: str, video: Video, stored: Events) -> Events:
        system = self.system
        with recurrence.plain():
            video = system.prepare(video)
            candidates = system.propose(video, stored)
            # A selector that is still untrained would say nothing about the proposer.
            if part == "proposer" and system.selector.trainable_weights:
                return temporal.sort_by_time(TopK().select(video, candidates))
            return system.select(video, candidates)

    def _events(self, part: str) -> Scores:
        if part not in self._finders:
            specs = input_specs(self.system.feature_width)
            self._finders[part] = tf.function(
                lambda *x: self._find(part, Video(*x[:3]), Events(*x[3:])), specs, autograph=False
            )
        predictions: dict[str, list[Event]] = {}
        for records in self._records():
            clips: list[Clip] = [dataclasses.replace(to_clip(r), segments=r.proposals) for r in records]
            found = self._finders[part](*pad_clips(clips, [record.proposal_scores for record in records]))
            for record, segments, count in zip(records, np.array(found.segments), found.count, strict=True):
                predictions[record.video_id] = [Event(*span) for span in segments[: int(count)].tolist()]
        scores = detection_scores(predictions, self.references)
        return {name: scores[name] for name in ("Precision", "Recall", "F1")}
