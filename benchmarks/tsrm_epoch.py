"""The stages of the `tsrm-cmg` recipe, step by step."""

from collections.abc import Callable


def step(folder: str, stage_name: str) -> tuple[Callable[[], object], int]:
    """A function for one step of a stage, as `dvc-tf train` runs it, and the steps in an epoch."""
    from dvc_tf.records.reader import Records
    from dvc_tf.runs.recipes import load_recipe
    from dvc_tf.runs.system import System
    from dvc_tf.training import start
    from dvc_tf.training.cluster import find_cluster
    from dvc_tf.training.stage import create_trainer, stage_batches

    recipe, records = load_recipe("tsrm-cmg"), Records(folder)
    stage, strategy = recipe.stages[stage_name], find_cluster().strategy
    sources, _ = start.choose_videos(recipe, records)
    with strategy.scope():
        system = System(recipe, start.first_vocabulary(recipe, records, None), records.manifest.feature_width)
        start.adapt(system, sources[0], set())
        batches = stage_batches(system, stage, records, sources, 0)
        trainer = create_trainer(system, stage, sources, 0, len(batches), len(batches))
    iterator = iter(batches.dataset())
    return lambda: trainer.train_function(iterator), len(batches)
