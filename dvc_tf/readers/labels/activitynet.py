"""JSON with an entry a video: ActivityNet Captions, YouCook2, a submission, or a list of ids."""

import logging
import reprlib
from dataclasses import replace
from typing import Any

from dvc_tf.readers import values
from dvc_tf.readers.label_file import LabelFile
from dvc_tf.timeline import Annotation, Event

SUMMARY = "ActivityNet, YouCook2 or submission JSON, as from `caption`"
MODEL_LABELLED = "model-labelled"
_SUBSETS = {"train": "training", "val": "validation", "test": "testing"}
logger = logging.getLogger("dvc_tf.readers")


def fits(file: LabelFile) -> bool:
    return isinstance(file.json, dict) or (
        isinstance(file.json, list) and all(isinstance(name, str) for name in file.json)
    )


def annotation(video: Any, duration: Any, per_second: float = 1) -> Annotation:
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
    return Annotation(seconds, tuple(events))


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


def read(file: LabelFile) -> dict[str, Annotation]:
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
                found = Annotation(found.duration, tuple(events))
            videos[values.text(name, "id")] = found
    return videos
