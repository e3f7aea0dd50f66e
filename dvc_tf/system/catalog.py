"""Names to classes: the one place that lists the models."""

import inspect
import typing
from typing import Any

import pydantic

from dvc_tf.captioners.bi_afcg import BiAFCG
from dvc_tf.captioners.das import DaS
from dvc_tf.captioners.show_and_tell import ShowAndTell
from dvc_tf.captioners.ta import TemporalAttention
from dvc_tf.captioners.tsrm_cmg import TSRMCMG
from dvc_tf.errors import DvcError
from dvc_tf.proposals.best_sequence import BestSequence
from dvc_tf.proposals.bi_sst import BiSST
from dvc_tf.proposals.change_points import ChangePoints
from dvc_tf.proposals.dbg import DBG
from dvc_tf.proposals.esgn import ESGN
from dvc_tf.proposals.span_map import SpanMap
from dvc_tf.proposals.top_k import TopK
from dvc_tf.recipes.config import Recipe, Settings
from dvc_tf.recipes.recipes import explain

CAPTIONERS: dict[str, type] = {
    "show_and_tell": ShowAndTell,
    "ta": TemporalAttention,
    "das": DaS,
    "tsrm_cmg": TSRMCMG,
    "bi_afcg": BiAFCG,
}
PROPOSERS: dict[str, type] = {"bi_sst": BiSST, "dbg": DBG, "span_map": SpanMap, "change_points": ChangePoints}
SELECTORS: dict[str, type] = {"top_k": TopK, "esgn": ESGN, "best_sequence": BestSequence}
CATALOG: dict[str, dict[str, type]] = {
    "proposer": PROPOSERS,
    "selector": SELECTORS,
    "segment_captioner": {"show_and_tell": ShowAndTell},
    "captioner": CAPTIONERS,
}


def _options(recipe: Recipe, role: str) -> dict[str, Any]:
    """All of a part's options, checked against its constructor's annotations."""
    part = getattr(recipe, role)
    if part.name not in CATALOG[role]:
        raise DvcError(
            f"{role}.name: no {role} is named {part.name!r}; choose from {', '.join(CATALOG[role])}"
        )
    constructor = inspect.getattr_static(CATALOG[role][part.name], "__init__")
    hints = typing.get_type_hints(constructor, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints[name], parameter.default)
        for name, parameter in inspect.signature(constructor).parameters.items()
        if parameter.default is not inspect.Parameter.empty
    }
    shared = {"units": recipe.units} if recipe.units and "units" in fields else {}
    try:
        return dict(
            pydantic.create_model(part.name, __base__=Settings, **fields)(**{**shared, **part.options})
        )
    except pydantic.ValidationError as error:
        raise DvcError(f"{explain(error, role)} ({part.name} takes {', '.join(fields)})") from error


def with_defaults(recipe: Recipe) -> Recipe:
    """The recipe with every option spelt out, so that a stored run does not depend on later defaults."""
    parts = {role: part for role in CATALOG if (part := getattr(recipe, role))}
    if recipe.units and all(
        "units" in part.options for role, part in parts.items() if "units" in _options(recipe, role)
    ):
        raise DvcError("units: every part of this recipe gives its own; set captioner.units and the like")
    settings = {**recipe.model_dump(), "units": None}
    for role, part in parts.items():
        settings[role] = {"name": part.name, **_options(recipe, role)}
    return Recipe.model_validate(settings)


def create(recipe: Recipe, role: str, *arguments: int) -> Any:
    """The recipe's part for `role`, or None. A captioner's `arguments` are V and the most words."""
    part = getattr(recipe, role)
    if part is None:
        return None
    try:
        return CATALOG[role].get(part.name, object)(*arguments, **_options(recipe, role))
    except ValueError as error:
        raise DvcError(f"{role} ({part.name}): {error}") from error
