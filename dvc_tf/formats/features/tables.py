"""One video's feature rows as a CSV or TSV file, with or without a header."""

import re

import numpy as np

from dvc_tf import storage
from dvc_tf.formats import files, values
from dvc_tf.formats.delimited import Row, guess_delimiter, split_rows
from dvc_tf.formats.label_file import MAX_TITLE_ROWS

SUFFIXES = (".csv", ".tsv")
_ROW_LABELS = ("", "unnamed: 0", "index", "frame", "time", "timestamp")
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")
_NUMERIC = re.compile(r"[-+\u2212]?(?:[\d.,][-+\d.,e' \u00a0\u202f]*|nan|inf)", re.IGNORECASE)


def _rows(text: str) -> list[Row]:
    last = text.rstrip(" \n\t,;|").rpartition("\n")[2]  # Unlike the first line, it is never a title.
    delimiter = guess_delimiter(last) or " "
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in split_rows(text, delimiter)]
    for _, cells in rows:
        while not cells[-1]:
            cells.pop()
    return rows


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The column names, if there are any, and the rows below them."""
    for start, (_, cells) in enumerate(rows[: MAX_TITLE_ROWS + 2]):
        names = cells[1:] if not cells[0] else cells
        # pandas names columns 0, 1, 2. Among whole numbers, that may as well be a row.
        counts_up = len(cells) > 1 and names == [str(i) for i in range(len(names))]
        if counts_up and rows[start + 1 :] and not all(cell.isdigit() for _, row in rows for cell in row):
            return cells, rows[start + 1 :]
        if 2 * sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells) >= len(cells):
            above = rows[start - 1][1] if start else []
            return above if len(above) > 1 and not above[0].startswith("#") else [], rows[start:]
    raise ValueError("it holds no rows of numbers")


def _columns(header: list[str]) -> list[int]:
    """Where the features are: f0, f1, ... in that order if most are named so, else all but a row label."""
    numbered = {i: found for i, name in enumerate(header) if (found := _NUMBERED.fullmatch(name.lower()))}
    if 2 * len(numbered) > len(header) and len({found[1] for found in numbered.values()}) == 1:
        return sorted(numbered, key=lambda i: int(numbered[i][2]))
    first = 1 if header[0].lower() in _ROW_LABELS else 0
    return list(range(first, len(header)))


def read_table(path: storage.PathLike) -> np.ndarray:
    """The table's numbers. Raises ValueError with the line and the cause."""
    header, rows = _split_header(_rows(files.read_text(path)))
    width = len(header or rows[0][1])
    columns = _columns(header) if header else range(width)
    needed = max(columns) + 1
    for line, cells in rows:
        if not needed <= len(cells) <= width:
            raise ValueError(f"line {line}: {len(cells)} values, not {width} as above")
    table = [[cells[i] for i in columns] for _, cells in rows]
    try:
        return np.array(table, np.float64)
    except ValueError:
        marks = values.decimal_marks(cell for cells in table for cell in cells)
    numbers = []
    for (line, _), cells in zip(rows, table, strict=True):
        with values.at(f"line {line}"):
            numbers.append([values.number(cell, marks) for cell in cells])
    return np.array(numbers)
