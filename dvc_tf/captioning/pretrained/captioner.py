"""The captioner that needs no training: which models it takes, and their loading."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence

from dvc_tf import storage
from dvc_tf.captioning import stamps
from dvc_tf.captioning.inputs import Input, is_feature_file
from dvc_tf.captioning.interface import VideoCaptioner
from dvc_tf.captioning.pretrained import adaptation, local, scenes
from dvc_tf.captioning.pretrained.adaptation import Adaptation
from dvc_tf.captioning.pretrained.describer import Describer, Wishes
from dvc_tf.captioning.pretrained.narrator import Models
from dvc_tf.captioning.pretrained.pipeline import Pipeline
from dvc_tf.captioning.pretrained.questions import Questioner
from dvc_tf.captioning.pretrained.scenes import Scene
from dvc_tf.captioning.pretrained.witness import Witness
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.hub import detr, download
from dvc_tf.hub.smolvlm import SmolVlm, find_checkpoint
from dvc_tf.media import decode, encoders
from dvc_tf.storage import digests
from dvc_tf.timeline import Event

logger = logging.getLogger("dvc_tf.caption")

ENCODER = str(encoders.ENCODERS[encoders.BEST].source)


class PretrainedCaptioner(VideoCaptioner):
    """The SmolVLM that `pretrained` names writes the sentences, unless there is an `other` describer.

    `adapted` is the folder of a model from `dvc-tf adapt`, which names its own SmolVLM.
    """

    reads_speech = True

    def __init__(
        self,
        pretrained: str | None,
        other: Describer | None,
        wishes: Wishes,
        detail: str,
        skip_idle: bool,
        adapted: str | None = None,
    ) -> None:
        if detail not in scenes.PRICES:
            raise DvcError(f"--detail must be one of {', '.join(scenes.PRICES)}, not {detail}")
        if other is None:
            local.check_wishes(wishes)
        self._pretrained, self._other, self._wishes = pretrained, other, wishes
        self._detail, self._skip_idle = detail, skip_idle
        self._adapted, self._adaptation = adapted, None if adapted is None else Adaptation.load(adapted)
        self._loading = threading.Lock()
        self._pipeline: Pipeline | None = None
        self._announced: dict[Input, tuple[float, Iterable[Scene]]] = {}

    def load(self) -> Pipeline:
        """The models are fetched and loaded at the first call."""
        with self._loading:
            if self._pipeline is None:
                self._pipeline = Pipeline(self._models(), self._detail, self._skip_idle, self._adaptation)
            return self._pipeline

    def _models(self) -> Models:
        if self._adapted is None or self._adaptation is None:
            return load_models(self._pretrained, self._other, self._wishes)
        base = self._adaptation.settings.base
        try:
            adaptation.check_base(self._adapted, base)
        except DvcError as error:
            raise Unavailable(str(error)) from error
        return load_models(base.name, None, self._wishes, base.revision)

    def identity(self, duration: float | None) -> object:
        names = [ENCODER, detr.DEFAULT_MODEL]
        other: list[str | None] = [None, None]
        if self._adapted is not None:
            other = [None, digests.sampled(storage.join(self._adapted, stamps.ADAPTER_FILE))]
        elif self._other is None:
            names.append(self._pretrained or local.DEFAULT_MODEL)
        else:
            other = [self._other.url, self._other.model]
        networks = [stamps.of_pretrained(name) for name in names]
        return [networks, stamps.precision(), [*other, vars(self._wishes), self._detail, self._skip_idle]]

    def announce(self, items: Sequence[Input]) -> None:
        """Where frames leave this machine, find all events first, and say what will be sent."""
        if self._other is None or self._other.url is None:
            return
        self._other.check()
        found: list[Scene] = []
        for item in items:
            try:
                duration, stream = self._find(item)
                own = list(stream)
            except Unavailable:
                raise
            except Exception:  # It is named when its turn comes.
                continue
            self._announced[item] = duration, own
            found += own
        close_ups = sum(1 for scene in found if scene.facts and scene.facts.views)
        frames = sum(len(scene.times) for scene in found) + close_ups
        message = "To be sent to %s at %s: at most %d requests, with %d frames in all"
        logger.info(message, self._other.model, self._other.url, len(found), frames)

    def read(self, item: Input) -> tuple[float, Iterator[Event]]:
        announced = self._announced.pop(item._replace(speech=None), None)
        duration, found = announced or self._find(item)
        given = item.given is not None
        return duration, self.load().caption(item.path, duration, found, given, item.speech or ())

    def _find(self, item: Input) -> tuple[float, Iterable[Scene]]:
        if is_feature_file(item.path):
            raise DvcError(f"{item.path}: a feature file needs a trained model; give --model or --server")
        duration = decode.probe(item.path).duration  # First, so that a bad file starts no download.
        spans = item.spans(duration)
        return duration, self.load().find(item.path, duration, spans)


def load_models(
    pretrained: str | None, other: Describer | None, wishes: Wishes, revision: str | None = None
) -> Models:
    """One error names everything that must be downloaded."""
    faults = []
    try:
        weights = [] if other else find_checkpoint(pretrained or local.DEFAULT_MODEL, revision)
    except DvcError as error:
        if pretrained:
            raise Unavailable(str(error)) from error
        faults.append(str(error))
    for fetch in (
        lambda: encoders.find(ENCODER),
        lambda: download.find_model(detr.DEFAULT_MODEL, detr.FILES),
    ):
        try:
            fetch()
        except DvcError as error:
            faults.append(str(error))
    if faults:
        raise Unavailable("\n".join(faults))
    try:
        encoder = encoders.find(ENCODER)
        encode, encode_text, detect = encoders.load(encoder), encoders.load_text(encoder), detr.Detector()
        if other:
            return Models(encode, encode_text, detect, other)
        model = SmolVlm(weights)
    except DvcError as error:
        raise Unavailable(str(error)) from error
    witness = Witness(Questioner(model), encode, encode_text)
    return Models(encode, encode_text, detect, local.LocalDescriber(model, wishes), witness, model)
