"""`dvc-tf reproduce`."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pydantic

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.metrics.dense import needs_unicode
from dvc_tf.metrics.table import mean_scores
from dvc_tf.records.reader import Records
from dvc_tf.runs import catalog
from dvc_tf.runs.recipes import Overrides, pairs
from dvc_tf.workflows.evaluate import evaluate
from dvc_tf.workflows.predict import Source, predict
from dvc_tf.workflows.tables import disk, earlier
from dvc_tf.workflows.tables.plan import Plan, make_plan
from dvc_tf.workflows.train import train

if TYPE_CHECKING:
    from dvc_tf.workflows.tables.published import Published

logger = logging.getLogger(__name__)
TABLE_FILE, RECORDS_FOLDER = "table.json", "records"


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


def _file_name(recipe: str, seed: int) -> str:
    return re.sub(r"[^\w.+-]+", "_", recipe.removesuffix(".yaml")).strip("._") + f"-seed{seed}"


def _scores(reports: Sequence[dict[str, Any]], enlarged: bool) -> dict[str, Any]:
    """The mean over seeds. Where videos lack features, it is also given without them."""
    if not (missing := reports[0]["coverage"]["missing"]) or "scores_on_predicted" not in reports[0]:
        return {"scores": mean_scores([report["scores"] for report in reports])}
    without = mean_scores([report["scores_on_predicted"] for report in reports])
    if enlarged:  # The videos held out were drawn from those with features. All the others would swamp them.
        return {"scores": without}
    scores = mean_scores([report["scores"] for report in reports])
    return {"scores": scores, "missing": missing, "scores_on_predicted": without}


def _departures(plan: Plan, changes: dict[str, Any], max_steps: int | None) -> dict[str, Any]:
    """What makes a row's figures other than those of its recipe as it stands."""
    overrides = [f"{key}={value}" for key, value in changes.items()]
    given = {"overrides": overrides, "max_steps": max_steps, "seeds": plan.seeds > 1 and plan.seeds}
    return {name: value for name, value in given.items() if value}


def _predict(runs: Sequence[str], records: str, split: str, events: Source, path: str) -> dict[str, Any]:
    """Write the predictions unless they are there, since they take hours, and return their notes."""
    made_from = earlier.origin(runs, records, split, events)
    if document := earlier.predictions(path, made_from):
        logger.info("%s is already predicted", path)
        return document["dvc_tf"]
    storage.check_targets([path], [*runs, records])
    # `train` has just found that these runs hold the user's own recipes.
    document = predict(runs, records, split, events=events, allow_code=True)
    document["dvc_tf"]["stamp"] = earlier.stamp(document, made_from)
    storage.write_json(path, document)
    return document["dvc_tf"]


def _fill_table(
    plan: Plan, records: str, out: storage.PathLike, changes: dict[str, Any], **training: Any
) -> list[dict[str, Any]]:
    references = Records(records).split(plan.split).references()
    table, table_file, truth = [], storage.join(out, TABLE_FILE), f"{records}#{plan.split}"
    departures = _departures(plan, changes, training["max_steps"])
    for members in plan.rows:
        label = "+".join(members)
        reports = defaultdict(list)
        for repeat in range(plan.seeds):
            runs, seeded = [], plan.runs(members, repeat)
            for member, seed in seeded:
                runs.append(storage.join(out, _file_name(member, seed)))
                logger.info("%s, seed %d", member, seed)
                train(member, records, runs[-1], overrides={**changes, "seed": seed}, **training)
            for events in plan.events(members):
                kind = events if plan.split == "val" else f"{plan.split}-{events}"
                path = storage.join(out, f"{_file_name(label, seeded[0][1])}-{kind}.json")
                seen = set(_predict(runs, records, plan.split, events, path).get("trained_on", ()))
                unicode = needs_unicode([{k: v for k, v in references[0].items() if k not in seen}])
                report = evaluate(path, truth, protocol=plan.protocol, unicode=unicode, exclude_trained=True)
                reports[events].append(report)
        protocol = f"{plan.protocol}+unicode" if plan.protocol != "coco" and unicode else plan.protocol
        for events, own in reports.items():
            row = {"recipe": label, "events": events, "protocol": protocol, "split": plan.split}
            table.append(row | departures | _scores(own, plan.is_enlarged(members)))
        storage.write_json(table_file, _merged(table_file, table))
    return table


def _open_published(
    plan: Plan, features: storage.Paths, annotations: storage.PathLike, text_rules: str | None, skip_bad: bool
) -> "Published":
    from dvc_tf.workflows.tables import published

    if plan.split not in published.ANNOTATIONS:
        raise DvcError(f"--split {plan.split}: --annotations gives {' and '.join(published.ANNOTATIONS)}")
    rules = text_rules or published.text_rules_of(plan)
    data = published.Published(features, annotations, rules, skip_bad)
    published.compare_with_papers(plan, data.width, data.videos[plan.split].values())
    return data


def _check_options(plan: Plan) -> None:
    """A slip in the last row should not wait for the first to be trained."""
    runtime.load_tensorflow()
    for name, recipe in plan.recipes.items():
        try:
            catalog.with_defaults(recipe)
        except DvcError as error:
            raise DvcError(f"{name}: {error}") from error


def reproduce(
    recipes: Sequence[storage.PathLike],
    records: storage.PathLike | None = None,
    out: storage.PathLike | None = None,
    *,
    features: storage.Paths | None = None,
    annotations: storage.PathLike | None = None,
    text_rules: str | None = None,
    skip_bad: bool = False,
    rehearse: bool = False,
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
        records: What `preprocess` wrote. Or else give `features` and `annotations`.
        out: The folder for the runs, their predictions and table.json, which keeps earlier calls' rows.
        features: ActivityNet's features, as for `preprocess`. Their records are written to `out`.
        annotations: The folder with ActivityNet Captions' train.json, val_1.json and val_2.json.
        text_rules: As for `preprocess`. By default "tsrm" for the captioner tsrm_cmg, and else "das".
        skip_bad: Go on without the videos whose features are missing or bad.
        rehearse: Check the files and settings, run every stage briefly, and keep nothing.
        split: The split to score.
        seeds: Each row is the mean over this many seeds, counting up from the recipe's.
        protocol: "2018" or "2021"; or "coco", which scores the true events only.
        overrides: Changes to every recipe.
        max_steps: As for `train`.
        allow_code: As for `train`.

    Returns:
        A row with `recipe`, `events`, `protocol`, `split` and `scores` for the true events and, where the
        recipe has a proposer, another for the learnt ones. Videos without features score 0; a row then has
        their number, `missing`, and the `scores_on_predicted` without them. A row also notes any
        `overrides`, `max_steps` and `seeds` that it was made with.

        A rehearsal returns no scores, but what each `recipe` will need: the least and most `seconds`, their
        parts in `work`, and the bytes of `memory`, `gpu_memory`, `disk` and, for a time, `working_disk`.
    """
    if out is None:
        raise DvcError("give --out, the folder for the runs and the table")
    if records is not None and (features or annotations or text_rules or skip_bad):
        raise DvcError("--records are made already, so --features and its options do not go with them")
    if rehearse and max_steps is not None:
        raise DvcError("--rehearse estimates the whole, so it takes no --max-steps")
    changes = dict(pairs(overrides))
    plan = make_plan(recipes, changes, allow_code, split, seeds, protocol)
    inputs = [*storage.as_paths(records), *storage.as_paths(features), *storage.as_paths(annotations)]
    storage.check_outputs([out, storage.join(out, TABLE_FILE)], [*inputs, *plan.recipes])

    data: Records | Published
    if records is not None:
        data, folder = Records(records), os.fspath(records)
        if not data.split(split).references():
            raise DvcError(f"{records}: split {split} has no captions to score against")
    elif features and annotations:
        data = _open_published(plan, features, annotations, text_rules, skip_bad)
        folder = storage.join(out, RECORDS_FOLDER)
        data.check_replacing(folder, out)
        if short := disk.shortage(folder, data.record_bytes):
            if not rehearse:
                raise DvcError(f"{short}; choose another --out")
            logger.warning("%s", short)
    else:
        raise DvcError("give --records, or else --features and --annotations")

    if rehearse:
        storage.check_targets([storage.join(out, TABLE_FILE)], [])
        runtime.load_tensorflow()
        from dvc_tf.workflows.tables import rehearsal

        return rehearsal.rehearse(plan, data, out)
    _check_options(plan)
    if not isinstance(data, Records):
        data.write(folder)
    del data  # Its labels need not stay in memory for days.
    return _fill_table(plan, folder, out, changes, max_steps=max_steps, allow_code=allow_code)
