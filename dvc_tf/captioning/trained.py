"""The captioner of a trained model: a run, an export or a server."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from dvc_tf import runtime, storage
from dvc_tf.captioning import inputs, stamps
from dvc_tf.captioning.inputs import Input
from dvc_tf.captioning.interface import VideoCaptioner
from dvc_tf.captioning.windows import Backend, caption_clips
from dvc_tf.errors import DvcError
from dvc_tf.media.features import extract_features
from dvc_tf.records.origin import Origin
from dvc_tf.timeline import Clip, Event

SAME_SPAN_TIOU = 0.9


class TrainedCaptioner(VideoCaptioner):
    """`backend` runs the models in `folders` or at `address`."""

    def __init__(self, backend: Backend, folders: Sequence[str] = (), address: str | None = None) -> None:
        self._backend, self._address = backend, address
        self._digests = stamps.of_models(folders)  # Now, since the files may change while this is in use.
        self.trained_on = getattr(backend, "trained_on", ())

    def identity(self, duration: float | None) -> object:
        description = dict(self._backend.description)
        version = getattr(self._backend, "newest_version", lambda: None)()
        return [self._digests, self._address, version, description, duration]

    def read(self, item: Input) -> tuple[float, Sequence[Event]]:
        stored = self._backend.description["feature_origin"]
        origin = Origin.of(stored) if stored else None
        if inputs.is_feature_file(item.path):
            features, seconds = inputs.read_features(item.path, origin, item.duration, item.stated)
        else:
            features, seconds = extract_features(item.path, origin)
        spans = item.spans(seconds)
        clip = Clip(features, seconds, None if spans is None else spans.astype(np.float32))
        [found] = caption_clips(self._backend, [clip])
        if spans is None:
            return seconds, _tidy(found, seconds)
        # As the user wrote them, not rounded to float32.
        pairs = zip(found, spans.tolist(), strict=True)
        return seconds, [dataclasses.replace(event, start=start, end=end) for event, (start, end) in pairs]


def open_backend(models: list[str], server: str | None, name: str, allow_code: bool) -> Backend:
    if server is not None:
        from dvc_tf.serving.client import connect

        return connect(server, name)
    runtime.load_tensorflow()
    others = [folder for folder in models if not storage.exists(storage.join(folder, "run.json"))]
    if not others:
        from dvc_tf.runs.backend import RunModel

        return RunModel(models, allow_code=allow_code)
    if not any(file.endswith("saved_model.pb") for file in storage.list_files(others[0])):
        raise DvcError(
            f"{others[0]}: neither a run of `dvc-tf train` (run.json) nor a model of `dvc-tf export` "
            "(<number>/saved_model.pb). A Hugging Face model goes after --pretrained"
        )
    if len(models) > 1:
        raise DvcError(f"{others[0]}: an ensemble is made of runs; give the runs, or export them together")
    from dvc_tf.serving.local import ExportedModel

    return ExportedModel(models[0])


def _tidy(events: Sequence[Event], duration: float) -> tuple[Event, ...]:
    """Found events inside the video and in time order, with no sentence twice for one span.

    Numbers get float32's shortest form, so that a run, its export and a server write the same file.
    """
    kept: dict[str, list[Event]] = {}
    for event in sorted(events, key=lambda event: -event.score):
        start, end, score = (float(str(np.float32(x))) for x in (event.start, event.end, event.score))
        start, end = max(start, 0.0), duration if end >= np.float32(duration) else end
        twins = kept.setdefault(event.sentence, [])
        if start < end and not any(
            min(end, e.end) - max(start, e.start) >= SAME_SPAN_TIOU * (max(end, e.end) - min(start, e.start))
            for e in twins
        ):
            twins.append(dataclasses.replace(event, start=start, end=end, score=score))
    found = sorted((e for twins in kept.values() for e in twins), key=lambda e: (e.start, e.end))
    if not found:
        raise DvcError("the model gave no event inside the video")
    return tuple(found)
