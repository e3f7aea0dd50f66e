"""The one inference function: propose, select, divide, generate, recall, rank."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from dvc_tf.layers import randomness, recurrence
from dvc_tf.layers.structures import Captions, Events, Video
from dvc_tf.models import temporal
from dvc_tf.models.decoding.consensus import Consensus
from dvc_tf.models.decoding.drivers import generate
from dvc_tf.models.decoding.ensemble import Ensemble
from dvc_tf.models.decoding.search import Beam, Greedy, Sampling, Search, pick_rows
from dvc_tf.records.tokens import JOIN_FIXES
from dvc_tf.runs import checks
from dvc_tf.runs.config import Decoding, Ranking
from dvc_tf.runs.system import System
from dvc_tf.serving import protocol

Outputs = dict[str, tf.Tensor]
TOO_SHORT = -1000.0


class Mode(enum.Enum):
    FIND = "the proposer's candidates go to the selector"
    SELECT = "the caller's candidates go to the selector"
    GIVEN = "the caller's events are all captioned, and keep their order"


def create_search(decoding: Decoding) -> Search:
    if decoding.search == "beam":
        return Beam(decoding.beams, decoding.length_penalty, decoding.block_ngrams)
    if decoding.search == "consensus":
        return Consensus(decoding.samples, decoding.temperature, decoding.block_ngrams)
    if decoding.search == "sample":
        return Sampling(decoding.temperature, decoding.block_ngrams)
    return Greedy(decoding.block_ngrams)


def _inside(events: Events, video: Video) -> Events:
    """The events clipped to the video, each with a positive length."""
    duration = video.duration[:, None]
    start = tf.clip_by_value(events.segments[..., 0], 0.0, duration * (1 - 1e-5))
    end = tf.minimum(tf.maximum(events.segments[..., 1], start + duration * 1e-5), duration)
    return events._replace(segments=tf.stack([start, end], 2))


def joint_scores(events: Events, captions: Captions, ranking: Ranking) -> tf.Tensor:
    """[B, E]: Bi-AFCG's joint ranking, the proposal's score plus a weight times the caption's confidence."""
    confidence = tf.where(captions.lengths > ranking.min_words, captions.confidence, TOO_SHORT)
    return events.scores + ranking.caption_weight * events.unpack(confidence)


def worth_reporting(events: Events, sentences: tf.Tensor, ranking: Ranking) -> tf.Tensor:
    """[B, E]: the best `keep` events, none repeating a better one's sentence on much the same span."""
    order = tf.argsort(tf.where(events.mask, -events.scores, float("inf")), stable=True)
    rank = tf.argsort(order)
    better = (rank[:, None, :] < rank[:, :, None]) & events.mask[:, None, :]
    ids = tf.reshape(tf.unique(tf.reshape(sentences, [-1]))[1], tf.shape(sentences))
    same_span = temporal.tiou(events.segments, events.segments) >= ranking.merge_tiou - 1e-6
    fresh = events.mask & ~tf.reduce_any(better & same_span & (ids[:, None, :] == ids[:, :, None]), 2)
    if ranking.keep is None:
        return fresh
    return fresh & (tf.reduce_sum(tf.cast(better & fresh[:, None, :], tf.int32), 2) < ranking.keep)


def _either(first: bool | tf.Tensor, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if isinstance(first, bool):
        return then() if first else otherwise()
    return tf.cond(first, then, otherwise)


class Pipeline:
    """Features to timed sentences. Several systems are an ensemble, and the first finds the events.

    Args:
        systems: They share a vocabulary and a kind of features.
        max_events: E, to which the outputs are padded. It is raised to what the selector can choose.
        decoding: By default the first recipe's.
        part: The captioner to use.
        max_rows: Longer videos are flagged.
    """

    def __init__(
        self,
        systems: Sequence[System],
        max_events: int,
        decoding: Decoding | None = None,
        part: str = "captioner",
        max_rows: int | None = None,
    ) -> None:
        self.systems, self.first, self.max_rows = list(systems), systems[0], max_rows
        self.decoding, self.ranking = decoding or self.first.recipe.decoding, self.first.recipe.ranking
        self.recalls = self.first.memory is not None and self.decoding.recall
        most = self.first.selector.max_events
        self.max_events = max(max_events, min(most, self.ranking.keep or most))
        members = [getattr(system, part) for system in systems]
        self.captioner = members[0] if len(members) == 1 else Ensemble(members, [s.prepare for s in systems])

    def _text(self, tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tf.gather(tf.constant(self.first.vocabulary.pieces), tokens), -1)
        for pattern, replacement in JOIN_FIXES:
            text = tf.strings.regex_replace(text, pattern, replacement)
        return text

    def _generate(self, video: Video, events: Events) -> tuple[Captions, Any]:
        memory = self.captioner.encode(video, events)
        return generate(self.captioner, memory, events.count, create_search(self.decoding))

    def _best_of_segments(self, video: Video, events: Events, parts: int) -> tuple[Captions, Any]:
        """DM-best: caption equal parts of each event and keep the most confident sentence."""
        start, end = events.segments[..., :1], events.segments[..., 1:]
        edges = start + (end - start) * tf.range(parts + 1, dtype=tf.float32) / parts
        size = tf.shape(edges)
        spans = tf.reshape(tf.stack([edges[..., :-1], edges[..., 1:]], 3), [size[0], size[1] * parts, 2])
        captions, _ = self._generate(video, Events(spans, spans[..., 0], events.count * parts))
        confidence = tf.reshape(captions.confidence, [-1, parts])
        best = tf.range(tf.shape(confidence)[0]) * parts + tf.argmax(confidence, 1, tf.int32)
        tokens = tf.reshape(captions.tokens, [-1, parts, captions.tokens.shape[-1]])
        return pick_rows(captions, best), (tokens, tf.nn.softmax(confidence))

    def __call__(
        self, video: Video, supplied: Events, mode: Mode | tf.Tensor, status: tf.Tensor | None = None
    ) -> Outputs:
        """The outputs of the export's signatures. A boolean tensor for `mode` means GIVEN, or else FIND."""
        with randomness.seeded((self.first.recipe.seed, 0)), recurrence.plain():
            status = tf.zeros_like(video.num_rows) if status is None else status
            video, status = checks.check_video(video, status, None if mode is Mode.SELECT else self.max_rows)
            prepared = self.first.prepare(video)

            def find() -> tuple[Events, tf.Tensor]:
                if mode is Mode.SELECT:
                    candidates, new_status = checks.check_events(supplied, video, status, None)
                else:
                    candidates, new_status = self.first.propose(prepared), status
                return _inside(self.first.select(prepared, candidates), video), new_status

            given = mode is Mode.GIVEN if isinstance(mode, Mode) else mode
            events, status = _either(
                given, lambda: checks.check_events(supplied, video, status, self.max_events), find
            )
            return self._describe(video, prepared, events, given, status)

    def _describe(
        self, video: Video, prepared: Video, events: Events, given: bool | tf.Tensor, status: tf.Tensor
    ) -> Outputs:
        order = temporal.time_order(events)[:, : tf.reduce_max(events.count)]
        events = events.take(order, events.count)
        video = prepared if len(self.systems) == 1 else video  # An ensemble's members prepare it themselves.
        parts = self.decoding.segments
        captions, evidence = (
            self._best_of_segments(video, events, parts) if parts else self._generate(video, events)
        )
        if self.first.memory and self.recalls:
            means = events.pack(temporal.mean_rows(prepared.features, events.segments, prepared))
            captions = self.first.memory.revise(means, captions, self.decoding.trust)
        quality = events.unpack(tf.exp(captions.confidence))
        if self.ranking.sentence_score:
            events = events._replace(scores=events.scores * quality)

        sentences = self._text(events.unpack(captions.tokens))
        ranked = events._replace(scores=joint_scores(events, captions, self.ranking))
        outputs = {
            protocol.SEGMENTS: events.segments,
            protocol.SENTENCES: sentences,
            protocol.SCORES: tf.where(given, quality, ranked.scores),
        }
        if evidence:
            outputs[protocol.EVIDENCE_SENTENCES] = self._text(events.unpack(evidence[0]))
            outputs[protocol.EVIDENCE_WEIGHTS] = events.unpack(evidence[1])

        wanted = events.mask & (given | worth_reporting(ranked, sentences, self.ranking))
        count = tf.where(status == protocol.GOOD, tf.math.count_nonzero(wanted, 1, dtype=tf.int32), 0)
        places = tf.argsort(tf.where(wanted, order, tf.int32.max), stable=True)
        padded = {name: self._pad(values, places, count) for name, values in outputs.items()}
        return {**padded, protocol.NUM_EVENTS: count, protocol.STATUS: status}

    def _pad(self, values: tf.Tensor, places: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """[B, max_events, ...]: `values` at each video's first `count` `places`, then blanks."""
        places = tf.pad(places, [[0, 0], [0, self.max_events]])[:, : self.max_events]
        real = tf.reshape(
            tf.sequence_mask(count, self.max_events), [-1, self.max_events, *[1] * (values.shape.rank - 2)]
        )
        padded = tf.where(real, tf.gather(values, places, batch_dims=1), tf.zeros([], values.dtype))
        return tf.ensure_shape(padded, [None, self.max_events, *values.shape[2:]])
