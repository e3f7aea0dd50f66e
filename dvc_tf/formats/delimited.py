"""Lines of cells, as in CSV and TSV files."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator
from typing import Any

Row = tuple[int, list[str]]  # The number of its first line, and its cells


def split_line(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def guess_delimiter(line: str, merit: Callable[[str], Any] = bool, among: str = "\t;|,") -> str | None:
    """Of the delimiters in the line, the first with most merit. Commas are last: numbers hold them too."""
    return max((mark for mark in among if mark in line), key=merit, default=None)


def split_rows(text: str, delimiter: str, skip: int = 0, quoting: bool = True) -> Iterator[Row]:
    """Each row that is not blank, below the first `skip` lines. Raises ValueError."""
    style: Any = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    lines = itertools.islice(io.StringIO(text), skip, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True, quoting=style)
    line = skip + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line}: a quote is unclosed or misplaced, or a cell too long ({error})"
        ) from error
