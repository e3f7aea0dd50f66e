"""CSV and TSV files with a row an event, as spreadsheets save them."""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers import values
from dvc_tf.readers.ids import short_names
from dvc_tf.timeline import Annotation, Event

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 50

# Names without case, spaces and punctuation. Where a table has several, the earlier name wins.
_COLUMNS = {
    "video": "video videoid videoname videofile videopath filename file clip clipid vid path name id",
    "start": "start starttime begin begintime tstart from",
    "end": "end endtime stop stoptime finish tend to",
    "sentence": "sentence caption sentences captions description text narration label",
    "score": "score proposalscore confidence",
    "duration": "videoduration videolength",
}
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
_TIMES = ("start", "end", "duration")
_UNITS = re.compile(r"(in)?(?:(?P<milli>ms|msec|milliseconds)|s|secs?|seconds|(h+)?m+s+)|")
logger = logging.getLogger("dvc_tf.readers")


@dataclass(frozen=True)
class _Header:
    cells: list[str]
    columns: dict[str, int]
    per_second: dict[str, int]


def split_rows(text: str, delimiter: str, quoting: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The first line's number and the cells of each row that is not blank. Raises ValueError."""
    style: Any = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True, quoting=style
    )
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line}: a quote is unclosed or misplaced, or a cell too long ({error})"
        ) from error


def _header(cells: list[str]) -> _Header:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    columns, per_second = {}, {}
    for column, aliases in _COLUMNS.items():
        for alias in reversed(aliases.split()):
            for i, name in enumerate(names):
                unit = _UNITS.fullmatch(name[len(alias) :]) if name.startswith(alias) else None
                if name == alias or (unit and column in _TIMES):
                    columns[column], per_second[column] = i, 1000 if unit and unit["milli"] else 1
    return _Header([cell.strip() for cell in cells], columns, per_second)


def _find_header(text: str, required: tuple[str, ...]) -> tuple[str, int, _Header]:
    """The delimiter, the line and the header. Rows above it are a title."""
    nearest = _Header([], {}, {})
    for line, row in enumerate(islice(io.StringIO(text), MAX_TITLE_ROWS + 1), 1):
        for delimiter in DELIMITERS:
            header = _header(next(csv.reader([row[:20_000]], delimiter=delimiter, skipinitialspace=True), []))
            if all(column in header.columns for column in required):
                for i in header.columns.values():
                    if [cell.lower() for cell in header.cells].count(header.cells[i].lower()) > 1:
                        raise ValueError(f"line {line}: two columns are named {header.cells[i]!r}")
                return delimiter, line, header
            nearest = max(nearest, header, key=lambda found: len(found.columns))
    lacking = [column for column in required if column not in nearest.columns]
    detail = f"; {nearest.cells[:12]} lacks {', '.join(lacking)}" if nearest.columns else ""
    raise ValueError(f"found no header row with the columns {', '.join(required)}{detail}")


def _body(text: str, delimiter: str, header_line: int) -> list[tuple[int, list[str]]]:
    text = "\n" * header_line + "".join(islice(io.StringIO(text), header_line, None))
    try:
        return list(split_rows(text, delimiter))
    except ValueError:
        if delimiter != "\t":
            raise
        return list(split_rows(text, delimiter, quoting=False))  # Many programs never quote in a TSV.


def _is_data(cells: list[str], header: _Header) -> bool:
    """False for a comment, and for the header again, as in files that were joined."""
    cells = [cell.strip().lstrip("\ufeff") for cell in cells]
    return cells != header.cells and not (cells[0].startswith("#") and not any(cells[1:]))


def _named_cells(header: _Header, cells: list[str]) -> dict[str, str]:
    if len(cells) == 1:
        raise ValueError(
            f"{cells[0][:40]!r} is not a row of the table; remove it, or give it its other cells"
        )
    width = max(i for i, cell in enumerate(header.cells) if cell) + 1
    if any(cell.strip() for cell in cells[width:]):
        raise ValueError("more cells than the header names; put quotes round a cell that holds the delimiter")
    return {column: cells[i].strip() if i < len(cells) else "" for column, i in header.columns.items()}


def _event(row: dict[str, str], header: _Header, marks: set[str]) -> Event:
    times = []
    for column in ("start", "end"):
        if not row[column]:
            raise ValueError(f"the {column} is empty")
        times.append(values.seconds(row[column], marks, header.per_second[column]))
    return Event(times[0], times[1], values.text(row.get("sentence", "")))


def _videos(text: str, path: storage.PathLike, proposals: bool) -> dict[str, Annotation]:
    required = ("video", "start", "end") if proposals else ("video", "start", "end", "sentence")
    delimiter, header_line, header = _find_header(text, required)
    body = [(line, cells) for line, cells in _body(text, delimiter, header_line) if _is_data(cells, header)]
    numeric = [i for column, i in header.columns.items() if column in (*_TIMES, "score")]
    marks = values.decimal_marks(cells[i] for _, cells in body for i in numeric if i < len(cells))
    at = header.columns["video"]
    ids = short_names(cells[at].strip() for _, cells in body if at < len(cells))
    events: dict[str, list[Event]] = {}
    durations: dict[str, float] = {}
    for line, cells in body:
        place = f"line {line}"
        try:
            row = _named_cells(header, cells)
            if line == body[-1][0] and events and _TOTAL.fullmatch(row["video"]) and not row.get("sentence"):
                logger.warning("%s: line %d: left out as a row of totals", path, line)
                continue
            if not row["video"]:
                raise ValueError("the video is empty; name it in every row")
            video = ids[row["video"]]
            place += f": video {video}"
            events.setdefault(video, [])
            if row.get("duration"):
                duration = values.seconds(row["duration"], marks, header.per_second["duration"])
                if durations.setdefault(video, duration) != duration:
                    raise ValueError(f"its duration is {duration} here and {durations[video]} above")
            if row["start"] or row["end"] or row.get("sentence"):
                event = _event(row, header, marks)
                if proposals and "score" in row:
                    event = Event(event.start, event.end, score=values.number(row["score"], marks))
                events[video].append(event)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from error
    return {video: Annotation(durations.get(video), tuple(found)) for video, found in events.items()}


def parse_table(text: str, path: storage.PathLike, proposals: bool = False) -> dict[str, Annotation]:
    """The videos of a table of captions, or of proposals. A row with only a video lists it as unlabelled."""
    try:
        videos = _videos(text, path, proposals)
    except ValueError as error:
        raise DvcError(f"{path}: {error}") from error
    spellings: dict[str, str] = {}
    for video in videos:
        first = spellings.setdefault(unicodedata.normalize("NFKC", video).casefold().rstrip("."), video)
        if first != video:
            logger.warning("%s: %r and %r look alike, but are read as two videos", path, first, video)
    return videos
