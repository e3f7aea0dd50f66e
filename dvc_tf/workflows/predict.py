"""`dvc-tf predict`."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dvc_tf import runtime, storage
from dvc_tf.captioning.windows import caption_clips
from dvc_tf.errors import DvcError
from dvc_tf.formats.labels.activitynet import submission
from dvc_tf.progress import bar
from dvc_tf.records.reader import Records, Split
from dvc_tf.records.schema import VideoRecord
from dvc_tf.runs.recipes import Overrides
from dvc_tf.timeline import Clip, Event

if TYPE_CHECKING:
    from dvc_tf.runs.backend import RunModel

logger = logging.getLogger(__name__)
Source = Literal["learnt", "truth", "stored"]


def _videos(split: Split, shuffle_seed: int | None) -> Iterator[VideoRecord]:
    """The longest first, so that a batch holds little padding."""
    donors = np.arange(len(split))
    if shuffle_seed is not None:
        cycle = np.random.default_rng(shuffle_seed).permutation(len(split))
        donors[cycle] = np.roll(cycle, 1)
    for position, donor in sorted(
        enumerate(donors.tolist()), key=lambda pair: -split.labels(pair[1]).num_rows
    ):
        record = split[position]
        yield record if donor == position else dataclasses.replace(record, features=split[donor].features)


def _clip(record: VideoRecord, events: Source) -> Clip:
    """A video that lacks the events asked for is captioned as a whole."""
    segments = {"learnt": None, "truth": record.segments, "stored": record.proposals}[events]
    if segments is not None and not len(segments):
        logger.warning("video %s has no %s events, so it is captioned as a whole", record.video_id, events)
        segments = np.array([[0, record.duration]], np.float32)
    return Clip(record.features, record.duration, segments)


def _reported(events: Sequence[Event], every_segment: bool) -> list[Event]:
    """Without their evidence, which would fill the memory. DM-ave has an event for `every_segment`."""
    if every_segment:
        events = [dataclasses.replace(e, sentence=part.sentence) for e in events for part in e.evidence]
    return [dataclasses.replace(event, evidence=()) for event in events]


def _check(model: "RunModel", records: Records, split: Split, events: Source) -> None:
    manifest, run = records.manifest, model.runs[0]
    run.info.check_features(run.folder, manifest.feature_width, manifest.feature_origin, records.folder)
    if events == "learnt" and not model.description["finds_events"]:
        raise DvcError(f"{run.folder}: it has no proposer; use --events truth or --events stored")
    if events != "learnt" and not (split.info.events if events == "truth" else split.info.proposals):
        lacking = "true events" if events == "truth" else "stored proposals (see preprocess --proposals)"
        raise DvcError(f"{records.folder}: split {split.name} has no {lacking}; use --events learnt")


def predict(
    runs: storage.Paths,
    records: storage.PathLike,
    split: str,
    out: storage.PathLike | None = None,
    *,
    events: Source = "learnt",
    overrides: Overrides = (),
    shuffle_features: int | None = None,
    allow_code: bool = False,
) -> dict[str, Any]:
    """Caption a split, and return the submission that is also written to `out`.

    Args:
        runs: One run, or several as an ensemble.
        records: What `preprocess` wrote.
        split: The split's name.
        out: The JSON file to write, if any.
        events: Caption the events that the run finds, the true ones, or its choice of the stored proposals.
        overrides: Changes to the settings of decoding, ranking, the selector or the proposer.
        shuffle_features: A seed. Each video gets another's features: a control for how much the model looks.
        allow_code: Import the parts that a stored run names as "module:Class".
    """
    if events not in ("learnt", "truth", "stored"):
        raise DvcError(f"events must be learnt, truth or stored, not {events!r}")
    data = Records(records)
    videos = data.split(split)
    if shuffle_features is not None and (shuffle_features < 0 or len(videos) < 2):
        raise DvcError("--shuffle-features needs a seed of 0 or more, and a split of two or more videos")
    storage.check_targets(storage.as_paths(out), [*storage.as_paths(runs), records])
    runtime.load_tensorflow()
    from dvc_tf.runs.backend import RunModel

    model = RunModel(storage.as_paths(runs), overrides, allow_code)
    _check(model, data, videos, events)
    decoding = model.pipeline.decoding

    results: dict[str, list[Event]] = {video: [] for video in videos.ids}
    progress = bar("predict", len(videos), _videos(videos, shuffle_features), unit="video")
    for batch in model.batches(
        ((record, _clip(record, events)) for record in progress), lambda pair: pair[1]
    ):
        clips = [clip for _, clip in batch]
        try:
            if events == "stored":
                scores = [r.proposal_scores if len(r.proposals) else np.ones(1, np.float32) for r, _ in batch]
                found = model.caption_candidates(clips, scores)
            else:
                found = caption_clips(model, clips)
        except DvcError as error:
            names = " or ".join(record.video_id for record, _ in batch)
            raise DvcError(f"{records}: video {names}: {error}") from error
        for (record, _), own in zip(batch, found, strict=True):
            results[record.video_id] = _reported(own, decoding.report == "all")

    notes: dict[str, Any] = {"format_version": 1, "labels": "model-labelled", "events": events}
    if trained_on := sorted(results.keys() & model.trained_on):
        notes["trained_on"] = trained_on
    if shuffle_features is not None:
        notes["shuffled_features"] = shuffle_features
    if decoding.report == "all":
        notes["average_over"] = decoding.segments
    document = submission(results, dvc_tf=notes)
    if out is not None:
        storage.write_json(out, document)
    return document
