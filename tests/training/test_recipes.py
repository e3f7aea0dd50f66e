import functools
import re
from pathlib import Path

import pytest

from dvc_tf import DvcError
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.runs import catalog, config
from dvc_tf.runs.recipes import load_recipe, shipped
from dvc_tf.runs.system import System
from tests.models.sweeps import sweep

DOCS = Path(__file__).parents[2] / "docs"


@functools.cache
def build(settings):
    return System(config.Recipe.model_validate_json(settings), Vocabulary.build(["a b"]), 256)


@pytest.mark.parametrize("name", shipped())
def test_every_recipes_options_are_its_parts_own(name):
    assert catalog.with_defaults(load_recipe(name)).stages


@pytest.mark.parametrize("name", sweep(shipped(), "das", "tsrm-cmg", "bi-afcg", "closed-set"))
def test_every_recipe_builds_and_trains_every_part(name):
    recipe = load_recipe(name, {"units": 16})
    system = build(recipe.model_dump_json(include={"units", "features", *config.PARTS}))
    learning = {
        role for role in config.PARTS if getattr(system, role) and getattr(system, role).trainable_weights
    }
    assert learning == {stage.part for stage in recipe.stages.values()}


def test_das_has_the_papers_defaults():
    recipe = catalog.with_defaults(load_recipe("das"))
    stage, options = recipe.stages["summarizer"], recipe.captioner.options
    assert (options["units"], options["segments"], options["discriminative_weight"]) == (512, 20, 0.1)
    assert (stage.learning_rate, 1 / stage.decay, stage.decay_every, stage.batch_size) == (3e-4, 1.25, 3, 32)
    assert recipe.text.max_words == 25


def test_only_the_papers_rows_reward_meteor_alone():
    def rewards(name, *changes):
        return [stage.reward for stage in load_recipe(name, changes).stages.values() if stage.job == "scst"]

    for name in ("das", "tsrm-cmg"):
        assert rewards(name) == [{"METEOR": 1, "CIDEr": 1}]
    assert rewards("demo", "stages.mine.job=scst") == [{"METEOR": 1, "CIDEr": 1}]
    published = [reward for name in shipped() if name.startswith("paper/") for reward in rewards(name)]
    assert len(published) == 5 and all(reward == {"METEOR": 1} for reward in published)


def test_only_closed_set_remembers_sentences():
    assert [name for name in shipped() if load_recipe(name).memory] == ["closed-set"]


def test_bases_and_overrides(tmp_path):
    (tmp_path / "first.yaml").write_text(
        "base: das\ncaptioner: {units: 64}\nstages: {scst: {reward: {CIDEr: 2}}}"
    )
    (tmp_path / "second.yaml").write_bytes(
        b"\xef\xbb\xbfbase: first.yaml\r\nstages:\r\n  proposer:\r\nproposer:\r\n"
    )
    changes = ["stages.*.learning_rate=1e-2", "stages.scst.reward.Bleu_4=0.5", "captioner.name=das"]
    recipe = load_recipe(tmp_path / "second.yaml", changes)
    assert list(recipe.stages) == ["segment_captioner", "division", "summarizer", "scst"]
    assert (recipe.captioner.options["units"], recipe.captioner.options["segments"]) == (64, 20)
    assert recipe.stages["scst"].reward == {"CIDEr": 2, "Bleu_4": 0.5}
    assert {stage.learning_rate for stage in recipe.stages.values()} == {0.01}
    assert load_recipe("das", ["captioner.name=ta"]).captioner.options == {}


def test_a_parts_own_override_wins_over_the_shared_units():
    recipe = catalog.with_defaults(load_recipe("demo", ["captioner.units=8"]))
    assert (recipe.captioner.options["units"], recipe.proposer.options["units"]) == (8, 64)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("captioner.unit=3", "captioner.unit: no such setting .das takes units"),
        ("captioner.dropout=1.5", "captioner.dropout: Input should be less than 1"),
        ("captioner.name=gpt", "no captioner is named 'gpt'"),
        ("stages.sumarizer.epochs=3", "stages.sumarizer.job: Field required"),
        ("proposer=null", "set stages.proposer=null"),
        ("stages.scst.baseline=leave_one_out", "samples of 2"),
        ("stages.scst.reward={SPICE: 1}", "stages.scst.reward.SPICE"),
        ("units", "expected KEY=VALUE"),
        ("units=[", "not valid YAML"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(DvcError, match=message):
        catalog.with_defaults(load_recipe("das", [change]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: own.yaml", "loop"),
        ("base: dass", "try das"),
        ("- 1", "a mapping"),
        ("base: das\nseed: 1\nseed: 2", "'seed' is given twice"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("a: " + "[" * 5000, "deep"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("#" * 200_000, "too large"),
    ],
    ids=range(8),
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(DvcError, match=message):
        load_recipe(tmp_path / "own.yaml")


def test_the_docs_name_every_setting_and_paper_recipe():
    text = "".join((DOCS / page).read_text() for page in ("recipes.md", "papers.md", "tables.md"))
    words = set(re.findall(r"[\w/.-]+", text))
    words |= {part for word in words for part in word.split(".")}
    classes = (
        config.Recipe,
        config.Data,
        config.Text,
        config.Features,
        config.Memory,
        config.Decoding,
        config.Ranking,
        config.Stage,
    )
    names = {name for kind in classes for name in kind.model_fields} | {
        n for part in catalog.CATALOG.values() for n in part
    }
    names.remove("format_version")  # Only a run writes it.
    assert (names | {name for name in shipped() if name.startswith("paper/")}) - words == set()
