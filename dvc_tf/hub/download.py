"""Find a pretrained model by its Hugging Face id or in a folder. Only safetensors weights are read."""

import hashlib
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.storage import PathLike

logger = logging.getLogger("dvc_tf.hub")

CONFIG, PREPROCESSOR, TOKENIZER = "config.json", "preprocessor_config.json", "tokenizer.json"
WEIGHTS = "model.safetensors"
MODELS_VARIABLE = "DVC_TF_MODELS"


def is_hub_id(name: str) -> bool:
    return re.fullmatch(r"\w[-.\w]*/\w[-.\w]*", name) is not None and not os.path.isdir(name)


def find_model(name: PathLike, files: Sequence[str], revision: str | None = None) -> Path:
    """A local folder that holds `files` of the model `name`.

    Looks at the folder `name`, then at $DVC_TF_MODELS/<last part of name>, then in Hugging Face's cache.
    Only after those does it use the network, and it says so first.
    """
    name = os.fspath(name)
    shelf, short = os.environ.get(MODELS_VARIABLE), Path(name).name
    for folder in [Path(name).expanduser(), *([Path(shelf, short)] if shelf else [])]:
        if folder.is_dir():
            missing = [file for file in files if not (folder / file).is_file()]
            if missing:
                hint = "; only safetensors weights are read" if WEIGHTS in missing else ""
                raise DvcError(f"{folder}: the model's folder lacks {', '.join(missing)}{hint}")
            return folder
    if not is_hub_id(name):
        raise DvcError(
            f"{name}: no such model folder, and not a Hugging Face id (owner/model). If the folder has "
            f"moved, set {MODELS_VARIABLE} to the folder that now holds {short}"
        )
    return _from_hub(name, files, revision)


def _from_hub(name: str, files: Sequence[str], revision: str | None) -> Path:
    import huggingface_hub as hf
    from huggingface_hub import constants

    try:
        found = {file: hf.try_to_load_from_cache(name, file, revision=revision) for file in files}
        missing = [file for file, path in found.items() if not isinstance(path, str)]
        if missing:
            urls = [hf.hf_hub_url(name, file, revision=revision) for file in missing]
            size = sum(hf.get_hf_file_metadata(url).size or 0 for url in urls)
            if size >= 1e6:
                cache = constants.HF_HUB_CACHE
                logger.info("Downloading %s (%.0f MB) from Hugging Face into %s", name, size / 1e6, cache)
            found = {file: hf.hf_hub_download(name, file, revision=revision) for file in files}
    except Exception as error:  # The client's transport errors share no base class with its own.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        short = Path(name).name
        needed = [
            "*.json",
            WEIGHTS,
            *(file for file in files if file != WEIGHTS and not file.endswith(".json")),
        ]
        flags = " ".join(f'--include "{file}"' for file in needed) + f" --revision {revision}" * bool(
            revision
        )
        raise DvcError(
            f"{name}: not in the local cache, and the download failed: {cause}\n"
            f"If the name is right, run `hf download {name} {flags} --local-dir "
            f"models/{short}` where Hugging Face can be reached, and set {MODELS_VARIABLE} to `models`"
        ) from error
    return Path(str(found[files[0]])).parents[files[0].count("/")]


def revision_of(folder: Path) -> str | None:
    """The commit of a model that lies in Hugging Face's cache."""
    return folder.name if folder.parent.name == "snapshots" else None


def fingerprint(folder: Path, files: Sequence[str]) -> str:
    """A SHA-256 over the contents of `files`."""
    whole = hashlib.sha256()
    for file in sorted(files):
        with storage.open_read(folder / file) as stream:
            whole.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    return whole.hexdigest()
