"""Every setting of a stored run comes from its files or from a migration, and never from a default."""

import json
import zipfile
from pathlib import Path

import pytest
import yaml

from dvc_tf import DvcError
from dvc_tf.runs import catalog
from dvc_tf.runs.config import Recipe
from dvc_tf.runs.migrations import FORMAT_VERSION, migrate
from dvc_tf.runs.recipes import load_recipe
from dvc_tf.runs.run import RunInfo

RELEASED = Path(__file__).parents[1] / "endtoend/released"
RUNS = {
    "format-1": ["das", "tsrm-cmg", "bi-afcg", "small-data"],
    "second-release": ["small-data"],
    "second-release-runs": ["das", "tsrm-cmg", "bi-afcg", "switches", "stopped"],
}
every_run = pytest.mark.parametrize(("archive", "name"), [(a, name) for a in RUNS for name in RUNS[a]])


def unpacked(archive, name, folder):
    with zipfile.ZipFile(RELEASED / f"{archive}.zip") as files:
        files.extractall(folder, [f"{name}/run.json", f"{name}/recipe.yaml"])
    return folder / name


def assert_leaves_nothing_to_a_default(run):
    recipe = migrate(run, "run.json")["recipe"]
    spelt = catalog.with_defaults(Recipe.model_validate(recipe)).model_dump()
    assert recipe == spelt, "a new setting needs a step in dvc_tf/runs/migrations.py"


@every_run
def test_a_released_run_gains_every_later_setting(archive, name, tmp_path):
    run = unpacked(archive, name, tmp_path)
    assert_leaves_nothing_to_a_default(json.loads((run / "run.json").read_text()))
    info = RunInfo.load(run)
    assert load_recipe(run / "recipe.yaml") == info.recipe
    info.save(run)  # As a run that goes on does: its recipe.yaml stays the old one.
    assert json.loads((run / "run.json").read_text())["format_version"] == FORMAT_VERSION
    assert load_recipe(run / "recipe.yaml") == RunInfo.load(run).recipe == info.recipe


def test_no_setting_is_added_without_a_migration():
    """settings.yaml has each part as the format that brought it stored it. Add to it, and change nothing."""
    seen = set()
    for entry in yaml.safe_load_all((RELEASED / "settings.yaml").read_text()):
        recipe = entry["recipe"]
        for role, parts in entry["parts"].items():
            for part in parts:
                assert_leaves_nothing_to_a_default(
                    {"format_version": recipe["format_version"], "recipe": recipe | {role: part}}
                )
                seen.add(part["name"])
    assert seen == {name for table in catalog.CATALOG.values() for name in table}


def test_old_runs_keep_the_former_defaults_that_shaped_them(tmp_path):
    selector = RunInfo.load(unpacked("format-1", "tsrm-cmg", tmp_path)).recipe.selector.options
    assert (selector["start"], selector["scheduled_sampling"]) == (False, 0)
    captioner = RunInfo.load(unpacked("second-release-runs", "switches", tmp_path)).recipe.captioner.options
    assert captioner["exact_switches"] is False
    stages = RunInfo.load(unpacked("format-1", "das", tmp_path)).recipe.stages
    assert stages["scst"].reward == {"METEOR": 1}


def test_a_former_default_without_effect_makes_no_other_run(tmp_path):
    stored = RunInfo.load(unpacked("second-release", "small-data", tmp_path)).recipe
    changes = [
        "units=8",
        "proposer.units=8",
        "captioner.heads=2",
        "stages.*.epochs=2",
        "stages.*.min_steps=60",
    ]
    changes += ["stages.*.learning_rate=0.02", "stages.*.validate_every=100"]
    changes += ["precision=float32", "jit_compile=false"]  # A run that goes on keeps these by itself.
    assert stored == catalog.with_defaults(load_recipe("closed-set", changes))


def test_a_run_has_the_digest_that_its_release_gave_it(tmp_path):
    """Runs that were fine-tuned from it hold this value."""
    assert RunInfo.load(unpacked("format-1", "tsrm-cmg", tmp_path)).fingerprint == "e9ee6c6f3bd5d64b"


def test_a_recipe_of_ones_own_gets_the_present_defaults_even_in_an_old_run(tmp_path):
    run = unpacked("format-1", "tsrm-cmg", tmp_path)
    (run / "recipe.yaml").write_text("base: tsrm-cmg")
    assert catalog.with_defaults(load_recipe(run / "recipe.yaml")).selector.options["start"] is True


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    (tmp_path / "copy.yaml").write_text(f"format_version: {FORMAT_VERSION + 1}")
    with pytest.raises(DvcError, match=rf"run\.json: run format {FORMAT_VERSION + 1} needs a newer dvc-tf"):
        RunInfo.load(tmp_path)
    with pytest.raises(DvcError, match=r"copy\.yaml: .* needs a newer dvc-tf"):
        load_recipe(tmp_path / "copy.yaml")


@pytest.mark.parametrize("recipe", [None, [], {}, {"captioner": 3}, {"proposer": {"units": 3}}])
def test_a_damaged_old_run_is_named(recipe, tmp_path):
    run = unpacked("format-1", "das", tmp_path)
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | {"recipe": recipe}))
    with pytest.raises(DvcError, match=r"run\.json: the file is damaged: recipe"):
        RunInfo.load(run)
