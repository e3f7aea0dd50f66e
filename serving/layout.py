"""TF Serving's folder layout: MODEL_BASE/<integer>/saved_model.pb."""

import os
import re

from dvc_tf import storage
from dvc_tf.errors import DvcError

GRAPH_FILE = "saved_model.pb"


def version_folders(model_base: storage.PathLike) -> dict[int, str]:
    """The folder of each version, newest first. Names that are not numbers are passed over."""
    try:
        if storage.is_remote(model_base):
            names = {name.split("/")[0] for name in storage.list_files(model_base) if "/" in name}
        else:
            with os.scandir(model_base) as entries:
                names = {entry.name for entry in entries if entry.is_dir()}
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DvcError(f"{model_base}: cannot list the model's versions: {cause}") from error
    numbered = [(int(name), name) for name in names if re.fullmatch("[0-9]{1,18}", name)]
    return {number: storage.join(model_base, name) for number, name in sorted(numbered, reverse=True)}


def is_version_folder(folder: storage.PathLike) -> bool:
    try:
        return storage.exists(storage.join(folder, GRAPH_FILE))
    except (OSError, ValueError) as error:
        raise DvcError(f"{folder}: cannot read it: {error}") from error


def require_versions(model_base: storage.PathLike) -> dict[int, str]:
    """As `version_folders`, but a folder without versions is an error that says what to do."""
    if versions := version_folders(model_base):
        return versions
    if is_version_folder(model_base):
        raise DvcError(f"{model_base}: this is one version; give the folder that holds the numbered versions")
    raise DvcError(
        f"{model_base}: no exported model here (<number>/{GRAPH_FILE}); "
        "write one with `dvc-tf export RUN --out MODEL_BASE`"
    )
