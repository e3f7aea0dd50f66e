"""`caption` with no trained model."""

import functools
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from dvc_tf.captioning import stamps
from dvc_tf.captioning.inputs import Input, is_feature_file
from dvc_tf.captioning.pretrained import local, scenes
from dvc_tf.captioning.pretrained.captioner import VideoCaptioner
from dvc_tf.captioning.pretrained.describer import Unavailable, Wishes
from dvc_tf.captioning.pretrained.endpoint import EndpointDescriber
from dvc_tf.captioning.pretrained.narrator import Models
from dvc_tf.captioning.pretrained.questions import Questioner
from dvc_tf.captioning.pretrained.witness import Witness
from dvc_tf.errors import DvcError
from dvc_tf.hub import detr, download
from dvc_tf.hub.smolvlm import SmolVlm, find_checkpoint
from dvc_tf.media import decode, encoders
from dvc_tf.timeline import Event

logger = logging.getLogger("dvc_tf.caption")

ENCODER = str(encoders.ENCODERS[encoders.BEST].source)

OnEvent = Callable[[str, Event, float], None]
"""Takes a video's name, one of its events, and its duration."""


@dataclass
class Untrained:
    """The options are `caption`'s. Models are loaded when the first readable video needs them."""

    pretrained: str | None = None
    endpoint: str | None = None
    endpoint_model: str | None = None
    wishes: Wishes = field(default_factory=Wishes)
    detail: str = "normal"
    skip_idle: bool = False
    on_event: OnEvent | None = None
    trained_on = ()

    def __post_init__(self) -> None:
        if self.detail not in scenes.PRICES:
            raise DvcError(f"--detail must be one of {', '.join(scenes.PRICES)}, not {self.detail}")
        if (self.endpoint is None) != (self.endpoint_model is None):
            raise DvcError("--endpoint and --endpoint-model go together")
        self._remote: EndpointDescriber | None = None
        if self.endpoint is None or self.endpoint_model is None:
            local.check_wishes(self.wishes)
        else:
            self._remote = EndpointDescriber(self.endpoint, self.endpoint_model, self.wishes)
        self._found: dict[str, tuple[Iterable[scenes.Scene], float]] = {}

    def identity(self) -> object:
        """All that the captions depend on, besides the input."""
        names = [ENCODER, detr.DEFAULT_MODEL]
        if not self._remote:
            names.append(self.pretrained or local.DEFAULT_MODEL)
        networks = [stamps.of_pretrained(name) for name in names]
        options = [self.endpoint, self.endpoint_model, vars(self.wishes), self.detail, self.skip_idle]
        return [networks, stamps.precision(), options]

    def load(self) -> VideoCaptioner:
        """Fetch and load the models now."""
        return self._captioner

    def announce(self, items: Sequence[Input]) -> None:
        """With an endpoint, find all events first, and say what will be sent."""
        if self._remote is None or not items:
            return
        self._remote.check()
        for item in items:
            try:
                found, seconds = self._find(item)
                self._found[item.path] = list(found), seconds
            except Unavailable:
                raise
            except Exception:  # It is named when its turn comes.
                continue
        frames = [
            len(scene.times) + bool(scene.facts and scene.facts.views)
            for found, _ in self._found.values()
            for scene in found
        ]
        logger.info(
            "To be sent to %s at %s: at most %d requests, with %d frames in all",
            *(self.endpoint_model, self.endpoint, len(frames), sum(frames)),
        )

    def __call__(self, item: Input) -> tuple[Sequence[Event], float]:
        """The input's events and its duration."""
        found, seconds = self._found.pop(item.path) if item.path in self._found else self._find(item)
        events = []
        for event in self._captioner.caption(item.path, seconds, found, item.given is not None, item.speech):
            events.append(event)
            if self.on_event is not None:
                self.on_event(item.name, event, seconds)
        if not events:
            logger.warning("%s: nothing moves in it, so --skip-idle leaves no event", item.path)
        return events, seconds

    def _find(self, item: Input) -> tuple[Iterable[scenes.Scene], float]:
        if is_feature_file(item.path):
            raise DvcError(f"{item.path}: a feature file needs a trained model; give --model or --server")
        seconds = decode.probe(item.path).duration  # First, so that a bad file starts no download.
        spans = item.spans(seconds)
        return self._captioner.find(item.path, seconds, spans), seconds

    @functools.cached_property
    def _captioner(self) -> VideoCaptioner:
        return VideoCaptioner(self.models(), self.detail, self.skip_idle)

    def models(self) -> Models:
        """One error names everything that must be downloaded."""
        fetches = [
            lambda: encoders.find(ENCODER),
            lambda: download.find_model(detr.DEFAULT_MODEL, detr.FILES),
        ]
        name, faults = self.pretrained or local.DEFAULT_MODEL, []
        try:
            weights = [] if self._remote else find_checkpoint(name)
        except DvcError as error:
            if self.pretrained:
                raise Unavailable(str(error)) from error
            faults.append(str(error))
        for fetch in fetches:
            try:
                fetch()
            except DvcError as error:
                faults.append(str(error))
        if faults:
            raise Unavailable("\n".join(faults))
        try:
            encoder = encoders.find(ENCODER)
            encode, encode_text, detect = encoders.load(encoder), encoders.load_text(encoder), detr.Detector()
            if self._remote:
                return Models(encode, encode_text, detect, self._remote)
            model = SmolVlm(weights)
        except DvcError as error:
            raise Unavailable(str(error)) from error
        witness = Witness(Questioner(model), encode, encode_text)
        return Models(encode, encode_text, detect, local.LocalDescriber(model, self.wishes), witness)
