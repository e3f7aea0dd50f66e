"""`dvc-tf reproduce`."""

import logging
import os
import re
from collections.abc import Sequence
from typing import Any

import pydantic

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.metrics.dense import needs_unicode
from dvc_tf.metrics.table import mean_scores
from dvc_tf.records.reader import Records
from dvc_tf.runs.recipes import Overrides, load_recipe, pairs, shipped
from dvc_tf.workflows.evaluate import evaluate
from dvc_tf.workflows.predict import predict
from dvc_tf.workflows.train import train

logger = logging.getLogger(__name__)


class _Row(pydantic.BaseModel, extra="allow"):
    """A row of table.json. One that names no split is taken to be of the default one."""

    recipe: str
    events: str
    protocol: str
    split: str = "val"
    scores: dict[str, float]


def _merged(path: str, new: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of the table at `path`. Each of `new` replaces its earlier figures, or comes last."""
    try:
        rows = pydantic.TypeAdapter(list[_Row]).validate_json(
            storage.read_bytes(path) if storage.exists(path) else "[]"
        )
    except pydantic.ValidationError:  # Someone else's file, which gets a backup when the table is written.
        rows = []
    rows += [_Row(**row) for row in new]
    latest = {(row.recipe, row.events, row.protocol, row.split): row for row in rows}
    return [row.model_dump(exclude_unset=True) for row in latest.values()]


def _rows(recipes: Sequence[storage.PathLike]) -> list[list[str]]:
    """The members of each row. A shipped folder stands for its recipes, and A+B for an ensemble."""
    rows = []
    for name in (os.fspath(recipe) for recipe in recipes):
        inside = [[known] for known in shipped() if known.startswith(name.rstrip("/") + "/")]
        members = [name] if os.path.isfile(name) else name.split("+")
        rows += inside or [members]
    return rows


def _file_name(recipe: str, seed: int) -> str:
    return re.sub(r"[^\w.+-]+", "_", recipe.removesuffix(".yaml")).strip("._") + f"-seed{seed}"


def reproduce(
    recipes: Sequence[storage.PathLike],
    records: storage.PathLike,
    out: storage.PathLike,
    *,
    split: str = "val",
    seeds: int = 1,
    protocol: str = "2018",
    overrides: Overrides = (),
    max_steps: int | None = None,
    allow_code: bool = False,
) -> list[dict[str, Any]]:
    """Train, predict and score each recipe. The same call again goes on where it stopped.

    Args:
        recipes: Recipes, shipped folders of them such as "paper/das", or ensembles written "A+B".
        records: What `preprocess` wrote.
        out: The folder for the runs, their predictions and table.json, which keeps earlier calls' rows.
        split: The split to score.
        seeds: Each row is the mean over this many seeds, counting up from the recipe's.
        protocol: "2018" or "2021"; or "coco", which scores the true events only.
        overrides: Changes to every recipe.
        max_steps: As for `train`.
        allow_code: As for `train`.

    Returns:
        A row with `recipe`, `events`, `protocol`, `split` and `scores` for the true events and, where the
        recipe has a proposer, another for the learnt ones.
    """
    changes, rows = dict(pairs(overrides)), _rows(recipes)
    settings = {member: load_recipe(member, changes, allow_code) for members in rows for member in members}
    references = Records(records).split(split).references()
    if not references:
        raise DvcError(f"{records}: split {split} has no captions to score against")
    if seeds < 1:
        raise DvcError(f"--seeds {seeds}: it must be at least 1")
    if "seed" in changes and any(len(members) > 1 for members in rows):
        raise DvcError("--set seed would make an ensemble's members alike; give each its seed in its recipe")
    table_file = storage.join(out, "table.json")
    storage.check_outputs([out, table_file], [records, *settings])
    timed, table = protocol != "coco", []
    truth = f"{os.fspath(records)}#{split}"
    for members in rows:
        label = "+".join(members)
        scores: dict[str, list[dict[str, float]]] = {"truth": []}
        for repeat in range(seeds):
            runs = []
            for member in members:
                seed = settings[member].seed + repeat * len(members)
                runs.append(storage.join(out, _file_name(member, seed)))
                logger.info("%s, seed %d", member, seed)
                seeded = {**changes, "seed": seed}
                train(member, records, runs[-1], overrides=seeded, max_steps=max_steps, allow_code=allow_code)
            for events in ("truth", "learnt") if timed and settings[members[0]].proposer else ("truth",):
                name = _file_name(label, settings[members[0]].seed + repeat * len(members))
                path = storage.join(out, f"{name}-{events}.json")
                # `train` has just found that these runs hold the user's own recipes.
                notes = predict(runs, records, split, path, events=events, allow_code=True)["dvc_tf"]
                seen = set(notes.get("trained_on", ()))
                unicode = needs_unicode([{k: v for k, v in references[0].items() if k not in seen}])
                report = evaluate(path, truth, protocol=protocol, unicode=unicode, exclude_trained=True)
                scores.setdefault(events, []).append(report["scores"])
        scoring = {"protocol": f"{protocol}+unicode" if timed and unicode else protocol, "split": split}
        for events, own in scores.items():
            table.append({"recipe": label, "events": events, **scoring, "scores": mean_scores(own)})
        storage.write_json(table_file, _merged(table_file, table))
    return table
