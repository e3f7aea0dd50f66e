"""Brings what an earlier release stored of a run forward to the present format.

A run stores every setting, so a default is no part of the format and is free to change. A new setting is:
raise FORMAT_VERSION, and add a step that gives older runs the value under which they behave as they did.
"""

import contextlib
import copy
from typing import Any

from dvc_tf.errors import DvcError

FORMAT_VERSION = 3


def _to_format_2(recipe: dict[str, Any]) -> None:
    """Format 1 lacks the settings that came after the first release, and holds two former defaults."""
    options: dict[str, dict[str, Any]] = {
        "bi_sst": {"balance": 1.0, "changes": False},
        "dbg": {"span_features": False, "changes": False, "longest": 1.0},
        "esgn": {"start": False, "scheduled_sampling": 0.0, "relative": False, "nms": 1.0},
        "tsrm_cmg": {"exact_switches": False, "swap_context": 0.0},
    }
    for role in ("proposer", "selector", "captioner"):
        if part := recipe.get(role):
            recipe[role] = options.get(part["name"], {}) | part
    recipe.setdefault("memory", None)
    recipe["decoding"] = {"recall": False, "trust": 0.6} | recipe["decoding"]
    recipe["ranking"] = {"sentence_score": False} | recipe["ranking"]

    # Where a former default had no effect it becomes the present one, so that the run still is its recipe's.
    part = recipe["captioner"]
    if part["name"] == "tsrm_cmg" and part["tsrm"] and (part["gate"] or not part["sentence_rnn"]):
        part["exact_switches"] = True
    for stage in recipe["stages"].values():
        if stage is not None:
            stage.setdefault("folds", 1)
            stage.setdefault("patience", None)
            if stage["job"] != "scst" and stage.get("reward") == {"METEOR": 1.0}:
                stage["reward"] = {"METEOR": 1.0, "CIDEr": 1.0}


def _to_format_3(recipe: dict[str, Any]) -> None:
    recipe.setdefault("jit_compile", False)


_STEPS = {1: _to_format_2, 2: _to_format_3}
"""By the format that each starts from."""


def migrate(run: dict[str, Any], source: str) -> dict[str, Any]:
    """The content of a run.json in the present format. Only `format_version` and `recipe` need be there."""
    version = run.get("format_version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise DvcError(f"{source}: run format {version} needs a newer dvc-tf")
    run = copy.deepcopy(run)
    with contextlib.suppress(KeyError, TypeError, AttributeError):  # Validation will name the damage.
        for start in range(int(version), FORMAT_VERSION):
            _STEPS[start](run["recipe"])
        run["format_version"] = run["recipe"]["format_version"] = FORMAT_VERSION
    return run
