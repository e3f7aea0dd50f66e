"""Fetch the two pretrained models of the no-training mode, and put them together."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.hub.download import CONFIG, PREPROCESSOR, TOKENIZER
from dvc_tf.storage import PathLike
from dvc_tf.video import features

if TYPE_CHECKING:
    from dvc_tf.pretrained.captioner import VideoCaptioner

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
ENCODER = "resnet18"
INDEX = "model.safetensors.index.json"
_SETTINGS = [CONFIG, PREPROCESSOR, TOKENIZER]


def load_captioner(name: PathLike | None = None) -> "VideoCaptioner":
    """The captioner for a SmolVLM model's id or folder. One error names everything that is missing."""
    name = DEFAULT_MODEL if name is None else os.fspath(name)
    faults = []
    try:
        folder, shards = find_checkpoint(name)
    except DvcError as error:
        if name != DEFAULT_MODEL:
            raise
        faults.append(str(error))
    try:
        origin = features.make_origin(ENCODER)
    except DvcError as error:
        faults.append(str(error))
    if faults:
        raise DvcError("\n".join(faults))

    from dvc_tf.pretrained.captioner import VideoCaptioner  # After the checks: TensorFlow takes seconds.
    from dvc_tf.pretrained.smolvlm import SmolVlm

    return VideoCaptioner(features.load_encoder(origin), SmolVlm(folder, shards))


def find_checkpoint(name: str) -> tuple[Path, list[str]]:
    """The model's folder and its weight files. Another kind of model is refused before its weights come."""
    try:
        config = storage.read_json(download.find_model(name, [CONFIG]) / CONFIG)
    except DvcError:
        # The same fault, with every file in its message.
        download.find_model(name, [*_SETTINGS, download.WEIGHTS])
        raise
    _check_kind(name, config)
    try:
        return download.find_model(name, [*_SETTINGS, download.WEIGHTS]), [download.WEIGHTS]
    except DvcError as error:
        try:
            index = download.find_model(name, [INDEX]) / INDEX
        except DvcError:
            raise error from None
    try:
        shards = sorted({os.path.basename(file) for file in storage.read_json(index)["weight_map"].values()})
    except (KeyError, TypeError, AttributeError) as error:
        raise DvcError(f"{index}: it does not list the model's weight files") from error
    return download.find_model(name, [*_SETTINGS, INDEX, *shards]), shards


def _check_kind(name: str, config: Any) -> None:
    kind = config.get("model_type") if isinstance(config, dict) else None
    if kind not in ("smolvlm", "idefics3"):
        raise DvcError(f"{name}: a model of kind {kind}; the frame captioner must be a SmolVLM or SmolVLM2")
    text = config.get("text_config") or {}
    rope = text.get("rope_scaling") or text.get("rope_parameters") or {}
    plain_rope = rope.get("rope_type", rope.get("type", "default")) == "default"
    if text.get("model_type", "llama") != "llama" or not plain_rope or "quantization_config" in config:
        raise DvcError(f"{name}: only unquantized models with a plain Llama decoder can be run")
