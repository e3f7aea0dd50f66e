"""Names to classes: the one place that lists the models. It imports a model only when that is asked for."""

import inspect
import pkgutil
import typing
from typing import Any

import pydantic

from dvc_tf import runtime
from dvc_tf.errors import DvcError
from dvc_tf.runs.config import Recipe, Settings
from dvc_tf.runs.recipes import explain

CAPTIONERS = {
    "show_and_tell": "dvc_tf.models.captioners.show_and_tell:ShowAndTell",
    "ta": "dvc_tf.models.captioners.ta:TemporalAttention",
    "das": "dvc_tf.models.captioners.das:DaS",
    "tsrm_cmg": "dvc_tf.models.captioners.tsrm_cmg:TSRMCMG",
    "bi_afcg": "dvc_tf.models.captioners.bi_afcg:BiAFCG",
}
PROPOSERS = {
    "bi_sst": "dvc_tf.models.proposals.bi_sst:BiSST",
    "dbg": "dvc_tf.models.proposals.dbg:DBG",
    "span_map": "dvc_tf.models.proposals.span_map:SpanMap",
    "change_points": "dvc_tf.models.proposals.change_points:ChangePoints",
}
SELECTORS = {
    "top_k": "dvc_tf.models.proposals.top_k:TopK",
    "fitted_top_k": "dvc_tf.models.proposals.fitted_top_k:FittedTopK",
    "esgn": "dvc_tf.models.proposals.esgn:ESGN",
    "best_sequence": "dvc_tf.models.proposals.best_sequence:BestSequence",
}
CATALOG = {
    "proposer": PROPOSERS,
    "selector": SELECTORS,
    "segment_captioner": {"show_and_tell": CAPTIONERS["show_and_tell"]},
    "captioner": CAPTIONERS,
}
_BASES = {
    "proposer": "dvc_tf.models.proposals.base:Proposer",
    "selector": "dvc_tf.models.proposals.base:Selector",
}
_NOT_OPTIONS = ("name", "dtype", "trainable", "autocast", "activity_regularizer")
"""Keras's own arguments."""


def find(role: str, name: str) -> type:
    """The class of a name in the catalog, or of "module:Class", whose module may be in the working folder."""
    if ":" not in name and name not in CATALOG[role]:
        raise DvcError(
            f"{role}.name: no {role} is named {name!r}; choose from {', '.join(CATALOG[role])}, "
            "or name your own as my_module:MyClass"
        )
    if ":" in name:
        kind = runtime.find_class(name, f"{role}.name")
    else:
        kind = pkgutil.resolve_name(CATALOG[role][name])
    base = pkgutil.resolve_name(_BASES.get(role, "dvc_tf.models.decoding.captioner:Captioner"))
    if not issubclass(kind, base):
        raise DvcError(f"{role}.name: {name} must be a subclass of dvc_tf.training.{base.__name__}")
    return kind


def _options(recipe: Recipe, role: str) -> pydantic.BaseModel:
    """All of a part's options, checked against its constructor's annotations."""
    part = getattr(recipe, role)
    constructor = inspect.getattr_static(find(role, part.name), "__init__")
    hints = typing.get_type_hints(constructor, include_extras=True)
    given = 1 if role in _BASES else 3  # self, and a captioner's V and most words.
    fields: dict[str, Any] = {
        x.name: (hints.get(x.name, Any), ... if x.default is x.empty else x.default)
        for x in list(inspect.signature(constructor).parameters.values())[given:]
        if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD) and x.name not in _NOT_OPTIONS
    }
    shared = {"units": recipe.units} if recipe.units and "units" in fields else {}
    try:
        return pydantic.create_model(role, __base__=Settings, **fields)(**{**shared, **part.options})
    except pydantic.ValidationError as error:
        raise DvcError(f"{explain(error, role)} ({part.name} takes {', '.join(fields)})") from error


def with_defaults(recipe: Recipe) -> Recipe:
    """The recipe with every option spelt out, so that a stored run does not depend on later defaults."""
    parts = {role: part for role in CATALOG if (part := getattr(recipe, role))}
    options = {role: _options(recipe, role).model_dump(mode="json") for role in parts}
    if recipe.units and all("units" in parts[role].options for role in parts if "units" in options[role]):
        raise DvcError("units: every part of this recipe gives its own; set captioner.units and the like")
    spelt = {role: {"name": part.name, **options[role]} for role, part in parts.items()}
    return Recipe.model_validate({**recipe.model_dump(), "units": None, **spelt})


def create(recipe: Recipe, role: str, *arguments: int) -> Any:
    """The recipe's part for `role`, or None. A captioner's `arguments` are V and the most words."""
    part = getattr(recipe, role)
    if part is None:
        return None
    try:
        return find(role, part.name)(*arguments, **dict(_options(recipe, role)))
    except ValueError as error:
        raise DvcError(f"{role} ({part.name}): {error}") from error
