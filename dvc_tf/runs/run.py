"""The folder that holds a trained system. docs/training.md gives its layout."""

import os
from typing import Any

import pydantic

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.records.origin import Origin
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.runs import recipes
from dvc_tf.runs.config import Recipe, Settings
from dvc_tf.runs.migrations import FORMAT_VERSION, migrate
from dvc_tf.runs.recipes import RUN_FILE
from dvc_tf.runs.system import System
from dvc_tf.runs.weights import load_arrays, restore
from dvc_tf.serving import execution
from dvc_tf.storage import digests

VOCABULARY_FILE = "vocabulary.json"
_INFERENCE_SETTINGS = ("decoding", "ranking", "selector", "proposer")


def _describe(width: int, origin: dict[str, Any] | None) -> str:
    return f"width {width}" + (f" from {Origin.of(origin)}" if origin else "")


class Extent(Settings):
    """The largest training video, and the typical time between its rows."""

    seconds: float
    rows: int
    events: int
    seconds_per_row: float


class RunInfo(Settings):
    """The content of run.json."""

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    max_steps: int | None
    records_fingerprint: str
    init_fingerprint: str | None
    feature_width: int
    feature_origin: dict[str, Any] | None
    extent: Extent
    enlarged_with: list[str]
    """The videos of other splits that were trained on."""
    weights_file: str
    finished_stages: dict[str, dict[str, float]]
    """Each finished stage's steps and validation scores."""
    _as_read: str = ""

    @property
    def unfinished_stages(self) -> list[str]:
        return [name for name in self.recipe.stages if name not in self.finished_stages]

    def check_features(self, folder: str, width: int, origin: dict[str, Any] | None, source: str) -> None:
        """Refuse the features of `source` if this run, in `folder`, was trained on others."""
        ours = self.feature_origin
        alike = origin is None or ours is None or Origin.of(origin).fits(Origin.of(ours))
        if width != self.feature_width or not alike:
            theirs, own = _describe(width, origin), _describe(self.feature_width, self.feature_origin)
            raise DvcError(f"{source}: its features differ from those of {folder} ({theirs}, against {own})")

    @property
    def fingerprint(self) -> str:
        """Of a loaded run as its file holds it, unmigrated: a fine-tuned run knows its --init by that."""
        return digests.short(self._as_read.encode())

    def save(self, folder: storage.PathLike) -> None:
        storage.write_json(storage.join(folder, RUN_FILE), self.model_dump())

    @classmethod
    def load(cls, folder: storage.PathLike) -> "RunInfo":
        path = storage.join(folder, RUN_FILE)
        if not storage.exists(path):
            raise DvcError(f"{folder}: not a run, since it has no {RUN_FILE}; `dvc-tf train` makes one")
        stored = storage.read_json(path)
        try:
            info = cls.model_validate(migrate(stored, path) if isinstance(stored, dict) else stored)
        except pydantic.ValidationError as error:
            raise DvcError(f"{path}: the file is damaged: {recipes.explain(error)}") from error
        stored["finished_stages"] = info.finished_stages  # With its counts as floats.
        info._as_read = pydantic.TypeAdapter(dict).dump_json(stored).decode()
        return info


class Run:
    """A trained system, loaded from its folder.

    Args:
        folder: What `train` wrote.
        overrides: Changes to the settings of decoding, ranking, the selector or the proposer.
        unfinished: Accept a run that has stages left.
        allow_code: Import the parts that the run names as "module:Class".
    """

    def __init__(
        self,
        folder: storage.PathLike,
        overrides: recipes.Overrides = (),
        unfinished: bool = False,
        allow_code: bool = False,
    ) -> None:
        self.folder = os.fspath(folder)
        self.info = RunInfo.load(folder)
        self.info.recipe.check_code(folder, allow_code)
        if self.info.unfinished_stages and not unfinished:
            raise DvcError(
                f"{folder}: training stopped at stage {self.info.unfinished_stages[0]}; "
                "the same train command will finish it"
            )
        changes = dict(recipes.pairs(overrides))
        for key in changes:
            if key.split(".")[0] not in _INFERENCE_SETTINGS:
                raise DvcError(
                    f"--set {key}: after training, only {', '.join(_INFERENCE_SETTINGS)} can change"
                )
        recipe = recipes.resolve(self.info.recipe.model_dump(), changes, self.folder)
        vocabulary = Vocabulary.load(storage.join(folder, VOCABULARY_FILE))
        with execution.one_off_ops():
            self.system = System(recipe, vocabulary, self.info.feature_width)

        path = storage.join(folder, self.info.weights_file)
        # A part may be swapped for one that has no weights, such as ESGN for top-k.
        roles = {name.split("/")[0] for name in self.system.variables}
        arrays = {name: array for name, array in load_arrays(path).items() if name.split("/")[0] in roles}
        restore(self.system.variables, arrays, path)
