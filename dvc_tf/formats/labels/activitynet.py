"""JSON with an entry a video: ActivityNet Captions, YouCook2, a submission, or a list of ids."""

import json
import logging
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dvc_tf.formats import values
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Statement, Timeline

SUMMARY = "ActivityNet, YouCook2 or submission JSON, as from `caption`"
MODEL_LABELLED = "model-labelled"
_SUBSETS = {"train": "training", "val": "validation", "test": "testing"}
logger = logging.getLogger(__name__)


def fits(file: LabelFile) -> bool:
    return isinstance(file.json, dict) or (
        isinstance(file.json, list) and all(isinstance(name, str) for name in file.json)
    )


def annotation(video: Any, duration: Any, per_second: float = 1) -> Timeline:
    if isinstance(video, list):
        events = [values.event(item) for item in video]
    elif not isinstance(video, dict) or (
        video and not video.keys() & {"duration", "timestamps", "sentences", "annotations", "subset"}
    ):
        found = list(video) if isinstance(video, dict) else video
        raise ValueError(f'expected "duration", "timestamps" and "sentences", not {reprlib.repr(found)}')
    else:
        duration = video.get("duration")
        spans, sentences = values.listed(video, "timestamps"), values.listed(video, "sentences")
        if len(spans) != len(sentences):
            raise ValueError(f'it has {len(spans)} "timestamps" but {len(sentences)} "sentences"')
        pairs = zip(spans, sentences, strict=True)
        events = [Event(*values.span(t, per_second), values.text(s)) for t, s in pairs]
        events = events or [values.event(item) for item in values.listed(video, "annotations")]
    seconds = None if duration is None else values.seconds(duration, per_second=per_second)
    return Timeline(tuple(events), seconds)


def _subset(file: LabelFile, videos: dict[str, Any]) -> dict[str, Any]:
    subset_of = {
        name: str(v["subset"]) for name, v in videos.items() if isinstance(v, dict) and "subset" in v
    }
    present = sorted(set(subset_of.values()))
    if file.subset is None and len(present) < 2:
        return videos
    advice = "it has none"
    if present:
        advice = f"it has the subsets {', '.join(present)}; choose one, as in {file.path}#{present[-1]}"
    if (wanted := file.subset or file.split) is None:
        logger.warning("%s: reading all videos, though %s", file.path, advice)
        return videos
    fitting = [subset for subset in present if _SUBSETS.get(subset, subset) == _SUBSETS.get(wanted, wanted)]
    if not fitting:
        raise ValueError(f"no subset is named {wanted!r}; {advice}")
    return {name: video for name, video in videos.items() if subset_of.get(name) in fitting}


def read(file: LabelFile) -> dict[str, Timeline]:
    value: Any = dict(file.json) if isinstance(file.json, dict) else {name: {} for name in file.json}
    extra = value.pop("dvc_tf", {})
    if not isinstance(extra, dict) or not isinstance(durations := extra.get("durations", {}), dict):
        raise ValueError('"dvc_tf" and its "durations" must be objects')
    by_model = str(extra.get("labels", value.get("labels"))).strip().lower() == MODEL_LABELLED
    for wrapper in ("database", "results"):
        if isinstance(value.get(wrapper), dict) and "timestamps" not in value[wrapper]:
            value = value[wrapper]
            break
    videos = {}
    for name, video in _subset(file, value).items():
        with values.at(f"video {name[:200]}"):
            found = annotation(video, durations.get(name))
            if by_model:
                events = (replace(e, labelled_by=e.labelled_by or "model") for e in found.events)
                found = Timeline(tuple(events), found.duration)
            videos[values.text(name, "id")] = found
    return videos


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
