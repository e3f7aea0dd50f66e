"""Finds a table's header, and what each column holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from dvc_tf.formats.delimited import guess_delimiter, split_line
from dvc_tf.formats.label_file import LabelFile

# Names without case, spaces and punctuation. Where a table has several, the earlier name wins.
_ALIASES = {
    "video": "video videoid videoname videofile videopath filename file clip clipid vid path name id",
    "start": "start starttime begin begintime tstart from starttimestamp startframe",
    "end": "end endtime stop stoptime finish tend to endtimestamp stoptimestamp endframe stopframe",
    "sentence": "sentence caption sentences captions description text narration label",
    "score": "score proposalscore confidence",
    "duration": "videoduration videolength",
}
TIMES = ("start", "end", "duration")
_UNIT = r"((in)?(ms|msec|milliseconds|s|secs?|seconds|h*m+s+))?"
_MILLI = "(in)?(ms|msec|milliseconds)"


def plain(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    columns: dict[str, int]

    def unit(self, column: str) -> str | None:
        """The unit that the column's name gives: "ms", "frames" or "s"."""
        cell = self.cells[self.columns[column]]
        usual = re.fullmatch(f"({_ALIASES[column].replace(' ', '|')}){_MILLI}", plain(cell))
        if usual or re.search(rf"((?<!ss\.)\b|_){_MILLI}\W*$", cell.lower()) or cell.endswith("Ms"):
            return "ms"
        if "frame" in cell.lower():
            return "frames"
        return "s" if re.search(r"time|sec|ss|(\b|_)s\W*$", cell.lower()) else None


def _columns(cells: list[str], chosen: Mapping[str, str]) -> dict[str, int]:
    names = [plain(cell) for cell in cells]
    columns = {
        column: cells.index(name) if name in cells else names.index(plain(name))
        for column, name in chosen.items()
        if name in cells or (plain(name) and plain(name) in names)
    }
    free = [(i, name) for i, name in enumerate(names) if i not in columns.values()][::-1]
    for column, aliases in _ALIASES.items():
        unit = _UNIT if column in TIMES else ""
        patterns = (re.compile(alias + unit) for alias in aliases.split())
        for place in (i for pattern in patterns for i, name in free if pattern.fullmatch(name)):
            columns.setdefault(column, place)
    return columns


def find_header(file: LabelFile, chosen: Mapping[str, str], required: tuple[str, ...]) -> Header:
    """The first row with the required columns, or else the nearest. `chosen` names come before usual ones."""
    nearest = Header(0, ",", [], {})
    for number, line in enumerate(file.head, 1):
        delimiter = guess_delimiter(line, lambda mark: len(_columns(split_line(line, mark), chosen)))  # noqa: B023
        cells = split_line(line, delimiter or ",")
        header = Header(number, delimiter or ",", cells, _columns(cells, chosen))
        if header.columns.keys() >= set(required):
            return header
        nearest = max(nearest, header, key=lambda found: len(found.columns))
    return nearest


def has_header(file: LabelFile, *names: str) -> bool:
    """Whether one of the first rows has cells of all these names."""
    rows = (split_line(line, guess_delimiter(line, line.count) or ",") for line in file.head)
    return any({*map(plain, names)} <= {*map(plain, cells)} for cells in rows)
