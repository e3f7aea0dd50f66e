"""A file of labels, with what the user has said about it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import files, workbooks
from dvc_tf.formats.ids import match_ids, video_names

COLUMNS = ("video", "start", "end", "sentence", "score", "duration")
TABLES = (".csv", ".tsv", *workbooks.SUFFIXES)
MAX_TITLE_ROWS = 50
MAX_FPS = 10_000
REVIEWED = ".reviewed.json"
CORRECTS = "corrects"
"""The note in which a reviewed file names the labels that it was made from."""


@dataclass
class LabelFile:
    """Its content is read and parsed at most once, however many formats look at it."""

    path: str
    columns: Mapping[str, str] | None = None
    fps: float | None = None
    durations: Mapping[str, float] | None = None
    subset: str | None = None  # From FILE#subset
    split: str | None = None
    proposals: bool = False  # Sentences are not needed, and scores are.
    whole: bool = False  # Also what training and scores have no use for: line breaks and evidence
    video: str = ""  # For formats that name none; by default from the file's name

    def __post_init__(self) -> None:
        if self.fps is not None and not 0 < self.fps <= MAX_FPS:
            raise DvcError(f"--fps must be above 0 and at most {MAX_FPS:,}, not {self.fps:g}")
        if unknown := [name for name in self.columns or () if name not in COLUMNS]:
            raise DvcError(f"--columns: {unknown[0]!r} is none of {', '.join(COLUMNS)}")
        self.suffix = storage.suffix(self.path)
        name = os.path.basename(self.path)
        self.video = self.video or video_names([name])[name]

    @cached_property
    def text(self) -> str:
        """A workbook's is its sheet, as CSV."""
        if self.suffix in workbooks.SUFFIXES:
            return workbooks.as_csv(self.path)
        return files.read_text(self.path)

    @cached_property
    def head(self) -> list[str]:
        """The first lines, among which a table's header must be. JSON has none."""
        lines = [""] if self.is_json else self.text.split("\n", MAX_TITLE_ROWS + 1)
        return [line[:20_000] for line in lines[: MAX_TITLE_ROWS + 1]]

    @cached_property
    def is_json(self) -> bool:
        tabular = self.suffix in TABLES
        return self.suffix == ".json" or (not tabular and bool(re.match(r'\s*(\{|\[\s*[\[{"\]])', self.text)))

    @cached_property
    def json(self) -> Any:
        return files.parse_json(self.text, self.path) if self.is_json else None

    @property
    def notes(self) -> dict[str, Any] | None:
        """What stands under `dvc_tf`, in JSON that dvc-tf wrote."""
        value = self.json if self.suffix == ".json" else None
        return value.get("dvc_tf") if isinstance(value, dict) and "results" in value else None

    @property
    def corrects(self) -> str | None:
        """The name of the labels that a reviewed file says it was made from."""
        name = self.notes.get(CORRECTS) if isinstance(self.notes, dict) else None
        return name if isinstance(name, str) else None

    @cached_property
    def is_as_saved(self) -> bool:
        """Whether the editor wrote it last, so that every change by a person is marked in it."""
        real = os.path.realpath(self.path) if os.path.islink(self.path) else self.path
        return storage.is_ours(real, by_person=True)

    def duration_of(self, video: str) -> float | None:
        durations = self.durations or {}
        name = video if video in durations else match_ids([video], durations).get(video)
        return None if name is None else durations.get(name)

    def lines(self) -> list[tuple[int, str]]:
        """The number and text of each line that is not blank."""
        return [
            (number, line.strip()) for number, line in enumerate(self.text.split("\n"), 1) if line.strip()
        ]
