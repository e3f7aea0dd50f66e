"""The runs and predictions that a table is made of."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.metrics.dense import PROTOCOLS
from dvc_tf.runs.config import Recipe
from dvc_tf.runs.recipes import Overrides, load_recipe, pairs, shipped
from dvc_tf.workflows.predict import Source


def _rows(recipes: Sequence[storage.PathLike]) -> list[list[str]]:
    """The members of each row. A shipped folder stands for its recipes, and A+B for an ensemble."""
    rows = []
    for name in (os.fspath(recipe) for recipe in recipes):
        inside = [[known] for known in shipped() if known.startswith(name.rstrip("/") + "/")]
        members = [name] if os.path.isfile(name) else name.split("+")
        rows += inside or [members]
    return rows


@dataclass(frozen=True)
class Plan:
    """`rows` names each row's members, and `recipes` has their settings. The rest is as for `reproduce`."""

    rows: list[list[str]]
    recipes: dict[str, Recipe]
    split: str
    seeds: int
    protocol: str

    def runs(self, members: Sequence[str], repeat: int) -> list[tuple[str, int]]:
        """Each member with its seed, for one of a row's `seeds`."""
        return [(member, self.recipes[member].seed + repeat * len(members)) for member in members]

    def events(self, members: Sequence[str]) -> tuple[Source, ...]:
        finds = self.protocol != "coco" and self.recipes[members[0]].proposer
        return ("truth", "learnt") if finds else ("truth",)

    def is_enlarged(self, members: Sequence[str]) -> bool:
        """Whether the row trains on a share of the split that is scored."""
        settings = (self.recipes[member].data for member in members)
        return any(data.enlarge and data.validation == self.split for data in settings)


def make_plan(
    recipes: Sequence[storage.PathLike],
    overrides: Overrides,
    allow_code: bool,
    split: str,
    seeds: int,
    protocol: str,
) -> Plan:
    changes, rows = dict(pairs(overrides)), _rows(recipes)
    settings = {member: load_recipe(member, changes, allow_code) for members in rows for member in members}
    if seeds < 1:
        raise DvcError(f"--seeds {seeds}: it must be at least 1")
    if "seed" in changes and any(len(members) > 1 for members in rows):
        raise DvcError("--set seed would make an ensemble's members alike; give each its seed in its recipe")
    if str(protocol) not in (*PROTOCOLS, "coco"):
        raise DvcError(f"unknown protocol {protocol!r}; choose {' or '.join(PROTOCOLS)}, or coco")
    return Plan(rows, settings, split, seeds, protocol)
