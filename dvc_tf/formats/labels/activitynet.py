"""JSON with an entry a video: ActivityNet Captions, YouCook2, a submission, or a list of ids.

Our own caption files are submissions, with all else under the key `dvc_tf`.
"""

import json
import logging
import os
import reprlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pydantic

from dvc_tf.formats import values
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.entries import Speech, Summary, entry, parse, read_events, statement_entry
from dvc_tf.formats.label_file import REVIEWED, LabelFile
from dvc_tf.timeline import Event, Timeline

SUMMARY = "ActivityNet, YouCook2 or submission JSON, as from `caption`"
FORMAT_VERSION = 1
MODEL_LABELLED = "model-labelled"
_SUBSETS = {"train": "training", "val": "validation", "test": "testing"}
logger = logging.getLogger(__name__)


class Notes(pydantic.BaseModel, title='"dvc_tf"'):
    """What we add to a submission. `average_over` counts the sentences that each event is given."""

    labels: Any = None
    trained_on: tuple[str, ...] = ()
    average_over: int = pydantic.Field(1, strict=True, ge=1)
    durations: dict[str, Any] = {}
    speech: dict[str, Speech] = {}
    summaries: dict[str, Summary | None] = {}
    preambles: dict[str, str] = {}
    corrected: list[str] | None = None
    original: Any = None


def fits(file: LabelFile) -> bool:
    return isinstance(file.json, dict) or (
        isinstance(file.json, list) and all(isinstance(name, str) for name in file.json)
    )


def timeline(video: Any, duration: Any, per_second: float = 1, whole: bool = False) -> Timeline:
    if isinstance(video, list):
        events = read_events(video, whole)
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
        events = tuple(Event(*values.span(t, per_second), values.text(s)) for t, s in pairs)
        events = events or read_events(values.listed(video, "annotations"))
    seconds = None if duration is None else values.seconds(duration, per_second=per_second)
    return Timeline(events, seconds)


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


def _corrected(file: LabelFile, notes: Notes) -> Collection[str]:
    """The videos that the editor changed, if only by moving or deleting events."""
    if file.notes is None:
        return ()
    if notes.corrected is not None:
        return set(notes.corrected)
    # Older files do not say which videos the editor changed, only that it wrote them.
    results = file.json["results"] if isinstance(file.json["results"], dict) else {}
    own_backup = str(notes.original).startswith(f"{os.path.basename(file.path)}.orig")
    return results if file.path.endswith(REVIEWED) or (own_backup and len(results) == 1) else ()


def read(file: LabelFile) -> dict[str, Timeline]:
    value: Any = dict(file.json) if isinstance(file.json, dict) else {name: {} for name in file.json}
    notes = parse(Notes, value.pop("dvc_tf", {}))
    by_model = str(notes.labels or value.get("labels")).strip().lower() == MODEL_LABELLED
    corrected = _corrected(file, notes)
    for wrapper in ("database", "results"):
        if isinstance(value.get(wrapper), dict) and "timestamps" not in value[wrapper]:
            value = value[wrapper]
            break
    videos = {}
    for name, video in _subset(file, value).items():
        with values.at(f"video {name[:200]}"):
            found = timeline(video, notes.durations.get(name), whole=file.whole)
            events = found.events
            if by_model:
                events = tuple(replace(e, labelled_by=e.labelled_by or "model") for e in events)
            videos[values.text(name, "id")] = Timeline(
                events,
                found.duration,
                speech=notes.speech.get(name),
                summary=notes.summaries.get(name),
                preamble=notes.preambles.get(name, ""),
                corrected=name in corrected,
            )
    return videos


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
