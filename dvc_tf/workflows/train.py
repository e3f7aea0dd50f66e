"""`dvc-tf train`."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.records.reader import Records
from dvc_tf.runs.recipes import Overrides, load_recipe


def _load_row_captioner(*arguments: Any) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
    """Runs in Beam's workers."""
    runtime.load_tensorflow()
    from dvc_tf.runs.rows import load_row_captioner

    return load_row_captioner(*arguments)


def train(
    recipe: storage.PathLike,
    records: storage.PathLike,
    out: storage.PathLike,
    *,
    overrides: Overrides = (),
    max_steps: int | None = None,
    init: storage.PathLike | None = None,
    beam_args: Sequence[str] = (),
    allow_code: bool = False,
) -> dict[str, dict[str, float]]:
    """Train a recipe's stages in order. The same call again goes on where it stopped.

    Args:
        recipe: A YAML file, or the name of a shipped recipe.
        records: What `preprocess` wrote.
        out: The run's folder.
        overrides: Changes to the recipe, such as {"captioner.units": 128}.
        max_steps: The most updates, and the most validation videos, of each stage.
        init: A run to take weights and words from.
        beam_args: Beam's own flags, for the division job.
        allow_code: Import the parts that a stored run names as "module:Class": to go on with it,
            to start from it, or to train its recipe.yaml.

    Returns:
        Each stage's number of steps, and the epoch, validation loss and scores of the weights that it kept.
        The verdict is logged, and is in the run's report.html.
    """
    settings, data = load_recipe(recipe, overrides, allow_code), Records(records)
    storage.check_outputs([out], [records, *storage.as_paths(init)])
    if max_steps is not None and max_steps < 1:
        raise DvcError(f"--max-steps {max_steps}: it must be at least 1")
    if beam_args:
        from beam_jobs.options import pipeline_options

        pipeline_options(beam_args)  # A mistyped flag should not wait for the division stage.
    runtime.load_tensorflow()
    from dvc_tf.training.session import Session

    folder = os.fspath(out)

    def divide(split: str, target: str, fold_files: Sequence[str]) -> None:
        from beam_jobs.divide import divide

        # By now the folder holds this very recipe, whose code the user has named or allowed.
        load = functools.partial(_load_row_captioner, storage.absolute(folder), bool(settings.outside_code))
        loaders = [functools.partial(load, storage.absolute(file)) for file in fold_files]
        loaders = loaders or [functools.partial(load, None)]
        divide(records, split, target, loaders, beam_args, settings.features.stride)

    origin = os.fspath(init) if init else None
    return Session(settings, data, folder, max_steps, origin, divide, allow_code).run().finished_stages
