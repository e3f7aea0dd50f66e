"""Choose a captioner and load it. This is the one place that tells the kinds apart."""

import os

from dvc_tf import progress, storage
from dvc_tf.captioning import trained
from dvc_tf.captioning.interface import VideoCaptioner
from dvc_tf.captioning.pretrained.describer import Describer, OwnDescriber, Wishes
from dvc_tf.captioning.stamps import ADAPTER_FILE
from dvc_tf.errors import DvcError


def is_adapted(folder: storage.PathLike) -> bool:
    return storage.exists(storage.join(folder, ADAPTER_FILE))


def load(
    model: storage.Paths | None = None,
    *,
    server: str | None = None,
    name: str = "dvc",
    allow_code: bool = False,
    pretrained: storage.PathLike | None = None,
    endpoint: str | None = None,
    endpoint_model: str | None = None,
    describer: str | type[Describer] | None = None,
    context: str | None = None,
    prompt: str | None = None,
    language: str | None = None,
    detail: str = "normal",
    skip_idle: bool = False,
    lazy: bool = False,
) -> VideoCaptioner:
    """Load a model once, to caption any number of videos with its `events` method.

    With neither `model` nor `server`, pretrained models do the work, and the later arguments apply. A model
    from `adapt` takes `context`, `detail` and `skip_idle` too.

    Args:
        model: A model from `adapt`, a run, several runs (an ensemble) or an export.
        server: The http://, https:// or grpc:// address of a served export.
        name: The model's name on that server.
        allow_code: Let a run import the outside code that its recipe names.
        pretrained: A SmolVLM's Hugging Face id or folder.
        endpoint: The base of an OpenAI-compatible API that describes the frames, in place of SmolVLM.
        endpoint_model: The vision model's name there.
        describer: In place of SmolVLM, your subclass of `dvc_tf.Describer`, or its name as "module:Class".
        context: What the footage is, and its words.
        prompt: The question to ask of each event.
        language: With `endpoint` or `describer`: the language to write in.
        detail: Coarse, normal or fine events.
        skip_idle: Leave out the events in which nothing moves.
        lazy: Fetch and load the pretrained models only when the first readable video needs them.
    """
    models, wishes = storage.as_paths(model), Wishes(context, prompt, language)
    if model is not None and not models:
        raise DvcError("the list of models is empty; for the pretrained models, give None")
    if sum(kind is not None for kind in (models or None, server, pretrained, endpoint, describer)) > 1:
        raise DvcError("give only one of --model, --server, --pretrained, --endpoint and --describer")
    adapted = next((folder for folder in models if is_adapted(folder)), None)
    if adapted is not None and (len(models) > 1 or prompt is not None):
        raise DvcError(f"{adapted}: an adapted model joins no ensemble, and asks its own --prompt")
    if adapted is None and (models or server is not None):
        if wishes != Wishes() or detail != "normal" or skip_idle or endpoint_model:
            raise DvcError(
                "--context, --prompt, --language, --detail, --skip-idle and --endpoint-model are for "
                "captioning with no trained model; leave out them, or --model and --server"
            )
        backend = trained.open_backend(models, server, name, allow_code)
        return trained.TrainedCaptioner(backend, models, server and f"{server} {name}")

    # A trained model needs no ONNX Runtime.
    from dvc_tf.captioning.pretrained.captioner import PretrainedCaptioner
    from dvc_tf.captioning.pretrained.endpoint import EndpointDescriber

    if (endpoint is None) != (endpoint_model is None):
        raise DvcError("--endpoint and --endpoint-model go together")
    other: Describer | None = None
    if endpoint is not None and endpoint_model is not None:
        other = EndpointDescriber(endpoint, endpoint_model, wishes)
    elif describer is not None:
        other = OwnDescriber(describer, wishes)
    folder = None if pretrained is None else os.fspath(pretrained)
    captioner = PretrainedCaptioner(folder, other, wishes, detail, skip_idle, adapted)
    if not lazy:
        with progress.hidden():
            captioner.load()
    return captioner
