"""Events as ActivityNet submission JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from dvc_tf.timeline import Event, Statement
from dvc_tf.writers.captions import Captions

FORMAT_VERSION = 1
MODEL_LABELLED = "model-labelled"


def submission(results: Mapping[str, Sequence[Event]], **extra: Any) -> dict[str, Any]:
    """The object that the official scripts read. Events keep their order and their exact times.

    `extra` adds top-level keys, or replaces `version` or `external_data`.
    """
    marked = extra.get("dvc_tf", {}).get("labels") == MODEL_LABELLED
    return {
        "version": "VERSION 1.0",
        "results": {video: [entry(event, marked) for event in events] for video, events in results.items()},
        "external_data": {"used": True, "details": "Video features from a pretrained encoder."},
        **extra,
    }


def entry(event: Event, marked: bool = False) -> dict[str, Any]:
    """In a file that is `marked` as model-labelled, an event need not say so again."""
    item: dict[str, Any] = {
        "timestamp": [float(event.start), float(event.end)],
        "sentence": event.sentence,
        "score": float(event.score),
    }
    if event.evidence:
        item["evidence"] = [{"sentence": words, "weight": float(weight)} for words, weight in event.evidence]
    if event.labelled_by and not (marked and event.labelled_by == "model"):
        item["labelled_by"] = event.labelled_by
    if event.checked:
        item["checked"] = True
    if event.in_doubt:
        item["unsure"] = True
    if event.cue:
        item["cue"] = event.cue._asdict()
    return item


def statement_entry(statement: Statement) -> dict[str, Any]:
    spans = [[float(start), float(end)] for start, end in statement.spans]
    item: dict[str, Any] = {"text": statement.text, "timestamps": spans}
    if statement.outdated:
        item["outdated"] = True
    return item


def caption_json(captions: Captions) -> str:
    """A submission with durations, speech and summaries. It is model-labelled if every event is a model's."""
    videos = captions.videos
    notes: dict[str, Any] = {"format_version": FORMAT_VERSION}
    authors = {event.labelled_by for video in videos.values() for event in video.events}
    if authors == {"model"} or (not authors and captions.notes.get("labels") == MODEL_LABELLED):
        notes["labels"] = MODEL_LABELLED
    notes["durations"] = {
        name: video.duration for name, video in videos.items() if video.duration is not None
    }
    if speech := {
        name: [{"timestamp": [float(e.start), float(e.end)], "text": e.sentence} for e in video.speech]
        for name, video in videos.items()
        if video.speech is not None
    }:
        notes["speech"] = speech
    if summaries := {
        name: [*map(statement_entry, video.summary)]
        for name, video in videos.items()
        if video.summary is not None
    }:
        notes["summaries"] = summaries
    if preambles := {name: video.preamble for name, video in videos.items() if video.preamble}:
        notes["preambles"] = preambles
    corrected = [name for name, video in videos.items() if video.corrected]
    if corrected or "original" in captions.notes:  # Without the list, that note would stand for it.
        notes["corrected"] = corrected
    own = ("format_version", "labels", "durations", "speech", "summaries", "preambles", "corrected")
    notes |= {key: value for key, value in captions.notes.items() if key not in own}
    document = submission({name: video.events for name, video in videos.items()}, dvc_tf=notes)
    return json.dumps(document | dict(captions.header), ensure_ascii=False, indent=1) + "\n"
