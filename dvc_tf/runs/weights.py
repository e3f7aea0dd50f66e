"""Weights as named NumPy arrays, in .npz files that hold no pickle."""

import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError

Arrays = dict[str, np.ndarray]


def _walk(path: str, value: Any) -> Iterator[tuple[str, keras.Variable]]:
    if isinstance(value, keras.Variable):
        yield path, value
    elif isinstance(value, keras.layers.Layer):
        for name, inner in vars(value).items():
            if not name.startswith("_"):
                yield from _walk(f"{path}/{name}", inner)
        yield from _walk(path, value.weights)  # By number, those that it keeps elsewhere, as Dense does.
    elif isinstance(value, list | tuple):
        for position, inner in enumerate(value):
            yield from _walk(f"{path}/{position}", inner)


def named_variables(parts: Mapping[str, keras.layers.Layer | None]) -> dict[str, keras.Variable]:
    """Every weight under its path of attributes. A shared one stands once, under its first path."""
    found: dict[int, tuple[str, keras.Variable]] = {}
    for role, part in parts.items():
        for path, variable in _walk(role, part):
            found.setdefault(id(variable), (path, variable))
    return dict(found.values())


def snapshot(variables: Mapping[str, keras.Variable]) -> Arrays:
    return {path: np.array(variable.numpy()) for path, variable in variables.items()}


def restore(variables: Mapping[str, keras.Variable], arrays: Mapping[str, np.ndarray], source: str) -> None:
    for path in sorted(variables.keys() | arrays.keys()):
        if path not in variables or path not in arrays or arrays[path].shape != tuple(variables[path].shape):
            raise DvcError(f"{source}: the weight {path} does not fit the model that the recipe describes")
    for path, variable in variables.items():
        variable.assign(arrays[path])


def save_arrays(path: storage.PathLike, arrays: Mapping[str, Any]) -> None:
    """Variables may stand for arrays. They are copied one at a time, which a `snapshot` is not."""
    with storage.open_write(path) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def load_arrays(path: storage.PathLike) -> Arrays:
    try:
        with storage.open_read(path) as stream, np.load(stream, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise DvcError(f"{path}: the file is damaged: {error}") from error
