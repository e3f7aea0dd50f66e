"""Finds a recipe, lays it over its base, and applies overrides."""

import copy
import difflib
import os
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import pydantic
import yaml

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.runs.config import MIXES, Recipe
from dvc_tf.runs.limits import check_limits
from dvc_tf.runs.migrations import migrate

Overrides = Mapping[str, Any] | Iterable[str]
"""Dotted keys to values, or "KEY=VALUE" strings whose values are YAML."""

MAX_BYTES = 100_000
MAX_DEPTH = 20
RUN_FILE, RECIPE_FILE = "run.json", "recipe.yaml"


def _shipped_folder() -> Path:
    return Path(str(resources.files("dvc_tf.configs")))


def shipped() -> list[str]:
    """The names of the recipes that come with dvc-tf."""
    folder = _shipped_folder()
    return sorted(path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.yaml"))


def _parse(text: str | bytes, source: str) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise DvcError(f"{source}: a recipe may not use YAML aliases, or nest over {MAX_DEPTH} deep")
        pending = [yaml.compose(text, yaml.SafeLoader)]
        while pending:
            if isinstance(node := pending.pop(), yaml.MappingNode):
                keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
                if twice := [key for key in keys if keys.count(key) > 1]:
                    raise DvcError(f"{source}: the key {twice[0]!r} is given twice")
                pending += [value for _, value in node.value]
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise DvcError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from error


def _find(name: str, beside: str | None) -> str:
    local = name if beside is None or os.path.isabs(name) else storage.join(os.path.dirname(beside), name)
    if storage.exists(local) and not os.path.isdir(local):
        return local
    if (short := name.removesuffix(".yaml").removeprefix("configs/")) in shipped():
        return str(_shipped_folder() / f"{short}.yaml")
    near = difflib.get_close_matches(name, shipped(), 3) or [known for known in shipped() if "/" not in known]
    raise DvcError(f"{name}: neither a file nor a shipped recipe; try {', '.join(near)}")


def _merge(base: Any, change: Any) -> Any:
    """Mappings merge key by key, but a part with another name, or a stage with another job, starts afresh."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return copy.deepcopy(change)
    if any(key in change and change[key] != base.get(key) for key in ("name", "job")):
        return copy.deepcopy(change)
    merged = {k: v if k in MIXES else _merge(base.get(k), v) for k, v in change.items()}
    return {**base, **merged}


def _read(name: str, allow_code: bool, chain: tuple[str, ...] = ()) -> dict[str, Any]:
    path = _find(name, chain[-1] if chain else None)
    if len(chain) > MAX_DEPTH:
        raise DvcError(f"{chain[0]}: its bases form a loop")
    with storage.open_read(path) as stream:
        text = stream.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise DvcError(f"{path}: over {MAX_BYTES:,} bytes, which is too large for a recipe")
    settings = _parse(text, path)
    if not isinstance(settings, dict):
        raise DvcError(f"{path}: a recipe is a mapping of settings")
    base = settings.pop("base", None)
    of_run = os.path.basename(path) == RECIPE_FILE and storage.exists(
        path.removesuffix(RECIPE_FILE) + RUN_FILE
    )
    if "format_version" in settings or (of_run and base is None):
        stored = {"format_version": settings.get("format_version", 1), "recipe": settings}
        settings = migrate(stored, path)["recipe"]
    if base is not None:
        settings = _merge(_read(str(base), allow_code, (*chain, path)), settings)
    if of_run:
        resolve(settings, (), path).check_code(path, allow_code)
    return settings


def pairs(overrides: Overrides) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    found = []
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise DvcError(f"--set {override}: expected KEY=VALUE, such as captioner.units=128")
        found.append((key.strip(), _parse(value, f"--set {key}")))
    return found


def _override(settings: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    first, *rest = key.split(".")
    if first == "stages" and rest[:1] == ["*"]:
        for name in [name for name, stage in (settings.get("stages") or {}).items() if stage]:
            settings = _override(settings, ".".join([first, name, *rest[1:]]), value)
        return settings
    if len(rest) == 3 and rest[1] in MIXES:  # One weight of a mix keeps the others.
        stage = (settings.get("stages") or {}).get(rest[0]) or {}
        value = {**stage.get(rest[1], MIXES[rest[1]]), rest.pop(): value}
    for name in reversed([first, *rest]):
        value = {name: value}
    return _merge(settings, value)


def explain(error: pydantic.ValidationError, *within: str) -> str:
    """The faults in some settings, on one line. `within` are the keys that lead to those settings."""
    faults = []
    for fault in error.errors():
        place = ".".join(map(str, [*within, *fault["loc"]]))
        cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        cause = cause.removeprefix("Value error, ")
        faults.append(f"{place}: {cause}" if place else cause)
    return "; ".join(faults)


def _validate(settings: dict[str, Any], overrides: Overrides, source: str) -> Recipe:
    for key, value in pairs(overrides):
        settings = _override(settings, key, value)
    stages = settings.get("stages") or {}
    if isinstance(stages, dict):
        settings = settings | {"stages": {name: stage for name, stage in stages.items() if stage is not None}}
    try:
        return Recipe.model_validate(settings)
    except pydantic.ValidationError as error:
        raise DvcError(f"{source}: {explain(error)}") from error


def resolve(settings: dict[str, Any], overrides: Overrides, source: str) -> Recipe:
    """A stored run's recipe with some changes. Only those must keep to the limits."""
    recipe = _validate(settings, overrides, source)
    check_limits(recipe, source, _validate(settings, (), source))
    return recipe


def load_recipe(recipe: storage.PathLike, overrides: Overrides = (), allow_code: bool = False) -> Recipe:
    """Read a YAML file, or the shipped recipe of that name. A run's own needs `allow_code` to name code."""
    loaded = _validate(_read(os.fspath(recipe), allow_code), overrides, os.fspath(recipe))
    check_limits(loaded, os.fspath(recipe))
    return loaded
