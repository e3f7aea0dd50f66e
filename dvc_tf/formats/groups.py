"""Reads the label or the number by which each video is put in a group."""

import bisect
import contextlib
import itertools
import json
import math
import reprlib
import statistics
from collections.abc import Collection, Sequence
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import files, values
from dvc_tf.formats.delimited import guess_delimiter, split_rows
from dvc_tf.formats.ids import match_ids

UNGROUPED = "(no group)"
_META = ".meta.json"


def _shot_counts(folder: storage.PathLike) -> dict[str, Any]:
    counts = {}
    for name in storage.visible_files(folder):
        if name.endswith(_META):
            meta = files.read_json(storage.join(folder, name))
            counts[name.removesuffix(_META)] = meta.get("shots") if isinstance(meta, dict) else None
    if not counts:
        raise DvcError(f"{folder}: it has no <id>{_META} files; give a folder that `dvc-tf extract` wrote")
    return counts


def _table(text: str, path: storage.PathLike) -> dict[str, Any]:
    """A header needs no special care: it reads as a video that is not scored."""
    first_line = text.lstrip().partition("\n")[0]
    cells: dict[str, str] = {}
    with values.in_file(path):
        for line, row in split_rows(text, guess_delimiter(first_line, among="\t;,|") or ","):
            if len(row) != 2:
                raise ValueError(f"line {line}: expected two cells: a video, and its label or number")
            video, cell = row[0].strip(), row[1].strip()
            if cells.setdefault(video, cell) != cell:
                raise ValueError(f"line {line}: video {video[:200]} has another value above")
    return cells


def _read(path: storage.PathLike) -> dict[str, Any]:
    if storage.is_folder(path):
        return _shot_counts(path)
    text = files.read_text(path)
    if storage.suffix(path) != ".json" and not text.lstrip().startswith("{"):
        return _table(text, path)
    if not isinstance(value := files.parse_json(text, path), dict):
        raise DvcError(f"{path}: expected an object that gives each video a label or a number")
    return value


def _by_number(numbers: dict[str, float], split_at: Sequence[float]) -> dict[str, list[str]]:
    median = statistics.median(numbers.values())
    if median == min(numbers.values()):  # Nothing would lie below it.
        median = min((number for number in numbers.values() if number > median), default=median)
    cuts = sorted(set(split_at)) or [median]
    marks = [f"{cut:.15g}" for cut in cuts]
    names = [f"< {marks[0]}", *(f"{a} to < {b}" for a, b in itertools.pairwise(marks)), f">= {marks[-1]}"]
    groups: dict[str, list[str]] = {name: [] for name in names}
    for video, number in numbers.items():
        groups[names[bisect.bisect_right(cuts, number)]].append(video)
    return groups


def read_groups(
    path: storage.PathLike, videos: Collection[str], split_at: Sequence[float] = ()
) -> dict[str, list[str]]:
    """Put each of `videos` in one group. Numbers are cut at `split_at`, or else at their median.

    `path` is a JSON object, a table of two columns, or a folder from `extract` with its shot counts.
    """
    if not all(map(math.isfinite, split_at)):
        raise DvcError(f"--split-at needs finite numbers, not {list(split_at)}")
    written = _read(path)
    given = {
        v: written[name] for v, name in match_ids(videos, written).items() if written[name] not in (None, "")
    }
    if not given:
        raise DvcError(
            f"{path}: no scored video has a value; it has ids such as {next(reversed(written), None)!r}, "
            f"and the references have ids such as {next(iter(videos))!r}"
        )
    numbers, marks = {}, values.decimal_marks(map(str, given.values()))
    for video, value in given.items():
        with contextlib.suppress(ValueError):
            numbers[video] = values.number(value, marks)
        if video not in numbers and (split_at or not isinstance(value, str | bool)):
            wanted = "a number to split on" if split_at else "a label or a finite number"
            raise DvcError(f"{path}: video {video}: {reprlib.repr(value)} is not {wanted}")
    if len(numbers) == len(given):
        groups = _by_number(numbers, split_at)
    else:
        labels = {video: v if isinstance(v, str) else json.dumps(v) for video, v in given.items()}
        groups = {label: [] for label in sorted(set(labels.values()))}
        for video, label in labels.items():
            groups[label].append(video)
    groups.setdefault(UNGROUPED, []).extend(video for video in videos if video not in given)
    return {name: members for name, members in groups.items() if members}
