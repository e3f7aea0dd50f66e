"""Find a pretrained model by its Hugging Face id or in a folder. Only safetensors weights are read."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike

logger = logging.getLogger("dvc_tf.hub")

CONFIG, PREPROCESSOR, TOKENIZER = "config.json", "preprocessor_config.json", "tokenizer.json"
WEIGHTS = "model.safetensors"
MODELS_VARIABLE = "DVC_TF_MODELS"
PINS = {
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "4cde9d208e19519c36917aa170fffc7e381aa0ad",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
"""The commit of each model that dvc-tf chooses, so that a change on the hub changes no result."""
_BUSY = (408, 429, 500, 502, 503, 504)


def is_hub_id(name: str) -> bool:
    return re.fullmatch(r"\w[-.\w]*/\w[-.\w]*", name) is not None and not os.path.isdir(name)


def own_folder(name: str) -> Path | None:
    """The folder `name`, or else $DVC_TF_MODELS/<last part of name>, if it is there."""
    folders = [Path(name).expanduser()]
    if shelf := os.environ.get(MODELS_VARIABLE):
        folders.append(Path(shelf, Path(name).name))
    return next((folder for folder in folders if folder.is_dir()), None)


def find_model(name: PathLike, files: Sequence[str], revision: str | None = None) -> Path:
    """A local folder that holds `files` of the model `name`, by default at its commit in `PINS`.

    Looks for the user's `own_folder`, then in Hugging Face's cache. Only after those does it use the
    network, and it says so first.
    """
    name = os.fspath(name)
    if folder := own_folder(name):
        if missing := [file for file in files if not (folder / file).is_file()]:
            hint = "; only safetensors weights are read" if WEIGHTS in missing else ""
            raise DvcError(f"{folder}: the model's folder lacks {', '.join(missing)}{hint}")
        return folder
    if not is_hub_id(name):
        raise DvcError(
            f"{name}: no such model folder, and not a Hugging Face id (owner/model). If the folder has "
            f"moved, set {MODELS_VARIABLE} to the folder that now holds {Path(name).name}"
        )
    return _from_hub(name, files, revision or PINS.get(name))


def _announce(name: str, files: Sequence[str], revision: str | None) -> None:
    """A hub that is busy ends nothing here: the download itself waits and asks again."""
    import huggingface_hub as hf
    from huggingface_hub import constants, errors

    constants.HF_HUB_DISABLE_TELEMETRY = True  # Its variable is read at import, which may precede ours.
    urls = [hf.hf_hub_url(name, file, revision=revision) for file in files]
    try:
        size = sum(hf.get_hf_file_metadata(url).size or 0 for url in urls)
    except errors.HfHubHTTPError as error:
        if error.response.status_code not in _BUSY:
            raise
        logger.info("Downloading %s from Hugging Face, which is busy, into %s", name, constants.HF_HUB_CACHE)
        return
    if size >= 1e6:
        cache = constants.HF_HUB_CACHE
        logger.info("Downloading %s (%.0f MB) from Hugging Face into %s", name, size / 1e6, cache)


def _download(name: str, file: str, revision: str | None) -> str:
    """The client never returns to the part that a killed download left of a file."""
    import huggingface_hub as hf

    path = hf.hf_hub_download(name, file, revision=revision)
    blob = Path(path).resolve()
    for part in blob.parent.glob(f"{blob.name}.*.incomplete"):
        part.unlink(missing_ok=True)
    return path


def _from_hub(name: str, files: Sequence[str], revision: str | None) -> Path:
    import huggingface_hub as hf

    try:
        found = {file: hf.try_to_load_from_cache(name, file, revision=revision) for file in files}
        if missing := [file for file, path in found.items() if not isinstance(path, str)]:
            _announce(name, missing, revision)
            found = {file: _download(name, file, revision) for file in files}
    except Exception as error:  # The client's transport errors share no base class with its own.
        fault = error.__cause__ or error  # Its own error blames the connection for a busy hub.
        cause = (str(fault).strip() or type(fault).__name__).splitlines()[0]
        short = Path(name).name
        others = [file for file in files if file != WEIGHTS and not file.endswith(".json")]
        flags = " ".join(f'--include "{file}"' for file in ["*.json", WEIGHTS, *others])
        if revision:
            flags += f" --revision {revision}"
        raise DvcError(
            f"{name}: not in the local cache, and the download failed: {cause}\n"
            f"If the name is right, run `hf download {name} {flags} --local-dir "
            f"models/{short}` where Hugging Face can be reached, and set {MODELS_VARIABLE} to `models`"
        ) from error
    return Path(str(found[files[0]])).parents[files[0].count("/")]


def revision_of(folder: Path) -> str | None:
    """The commit of a model that lies in Hugging Face's cache."""
    return folder.name if folder.parent.name == "snapshots" else None
