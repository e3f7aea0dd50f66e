"""A header, then a row an event, as spreadsheets save them. We write it under `OUR_HEADER`.

Title rows, blank rows, `#` comments and a last row of totals are skipped, and other columns are ignored. Only
under exactly `OUR_HEADER` do the columns `labelled_by` and `checked` count.
"""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

from dvc_tf.formats import values
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.delimited import Row, split_rows
from dvc_tf.formats.ids import short_names
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.labels.headers import TIMES, Header, find_header, plain
from dvc_tf.timeline import Event, Timeline

SUMMARY = "a CSV, TSV or .xlsx table with video, start, end and sentence (EPIC-KITCHENS too)"
OUR_HEADER = ["video", "start", "end", "sentence", "score", "labelled_by", "checked"]
# A spreadsheet would run a cell that starts so. We put an apostrophe before it, and take that off again.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GUARDED = re.compile(rf"^'(?={_FORMULA.pattern}|'*\n)")  # A carriage return is read as a line feed.
_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_CHECKED = dict.fromkeys(("true", "yes", "1", "x"), True) | dict.fromkeys(("false", "no", "0", ""), False)
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
logger = logging.getLogger(__name__)


def _header(file: LabelFile, names: Mapping[str, str]) -> tuple[Header, list[str]]:
    """The header, and the columns that it lacks. Where columns are named, the file may be of one video."""
    chosen = {**names, **(file.columns or {})}
    required: tuple[str, ...] = ("start", "end") if chosen else ("video", "start", "end")
    if not file.proposals:
        required += ("sentence",)
    header = find_header(file, chosen, required)
    if file.proposals and not chosen and len(header.columns) == len(header.cells):  # Bare spans, of one video
        required = ("start", "end")
    return header, [column for column in required if column not in header.columns]


def fits(file: LabelFile) -> bool:
    return not _header(file, {})[1]


def why_not(file: LabelFile) -> str:
    header, lacking = _header(file, {})
    found = f"{header.cells[:12]} lacks" if header.columns else "no header row has"
    return (
        f"{found} {', '.join(lacking)}. For a table, name its columns with --columns "
        "start=NAME,end=NAME,sentence=NAME,video=NAME, and give --fps if its times are frames"
    )


def _body(text: str, header: Header) -> list[Row]:
    """Without comments, and without the header again, as in files that were joined."""
    try:
        rows = list(split_rows(text, header.delimiter, header.line))
    except ValueError:
        if header.delimiter != "\t":
            raise
        rows = list(split_rows(text, "\t", header.line, quoting=False))  # Many programs never quote a TSV.
    kept = []
    for line, cells in rows:
        bare = [cell.strip().lstrip("\ufeff") for cell in cells]
        is_comment = bare[0].startswith("#") and not any(bare[1:])
        if bare != header.cells and not is_comment:
            kept.append((line, cells))
    return kept


def _named_cells(header: Header, cells: list[str]) -> dict[str, str]:
    if len(cells) == 1:
        raise ValueError(
            f"{cells[0][:40]!r} is not a row of the table; remove it, or give it its other cells"
        )
    width = max(i for i, cell in enumerate(header.cells) if cell) + 1
    if any(cell.strip() for cell in cells[width:]):
        raise ValueError("more cells than the header names; put quotes round a cell that holds the delimiter")
    row = {column: cells[i].strip() if i < len(cells) else "" for column, i in header.columns.items()}
    return {k: _GUARDED.sub("", cell) for k, cell in row.items()} if header.cells == OUR_HEADER else row


def _per_second(file: LabelFile, header: Header, cells: Mapping[str, list[str]]) -> dict[str, float]:
    """How many of each time column's units make a second."""
    units = {column: header.unit(column) for column in TIMES if column in header.columns}
    whole = all(cell.isdigit() for column in ("start", "end") for cell in cells[column] if cell)
    if file.fps and whole and not (units["start"] or units["end"] or header.cells == OUR_HEADER):
        logger.warning("%s: its times are whole numbers, so with --fps they are read as frames", file.path)
        units |= {"start": "frames", "end": "frames"}
    rates: dict[str, float] = {column: 1000 if unit == "ms" else 1 for column, unit in units.items()}
    return rates | {column: values.frame_rate(file.fps) for column, unit in units.items() if unit == "frames"}


def _typed_minutes(cells: Iterable[str]) -> dict[str, str]:
    """The cells that a spreadsheet changed, and what was typed.

    It takes 24:30 for hours and minutes, and from 24:00 on it saves them with seconds: 24:30:00.
    """
    clocks = [found for cell in cells if (found := _CLOCK.fullmatch(cell))]
    with_seconds = [found for found in clocks if found[3] and found[3].strip("0.,")]
    late = [found for found in clocks if found[3] and int(found[1]) >= 24]
    if not late or any(int(found[1]) >= 10 for found in with_seconds):  # A day of footage
        return {}
    if all(found[3] for found in clocks):
        raise ValueError(
            f"{late[0][0]} is {late[0][1]} hours, or minutes and seconds that a spreadsheet took for hours; "
            "write the times in seconds, or type them as 0:MM:SS"
        )
    return {found[0]: f"{found[1]}:{found[2]}" for found in late}


def _marked(event: Event, row: Mapping[str, str]) -> Event:
    author, checked = row["labelled_by"].lower(), row["checked"].lower()
    if author not in ("", *values.AUTHORS):
        raise ValueError(f"labelled_by is {author[:40]!r}, not model, person or empty")
    if checked not in _CHECKED:
        raise ValueError(f"checked is {checked[:40]!r}, not true, false or empty")
    return replace(event, labelled_by=values.AUTHORS.get(author), checked=_CHECKED[checked])


def _check_header(file: LabelFile, header: Header) -> None:
    for i in header.columns.values():
        if [cell.lower() for cell in header.cells].count(header.cells[i].lower()) > 1:
            raise ValueError(f"line {header.line}: two columns are named {header.cells[i]!r}")
    for column, name in (file.columns or {}).items():
        if plain(name) not in map(plain, header.cells):
            logger.warning("%s: no column is named %r, so --columns %s is not used", file.path, name, column)


def _warn_of_look_alikes(path: str, videos: Mapping[str, object]) -> None:
    spellings: dict[str, str] = {}
    for video in videos:
        first = spellings.setdefault(unicodedata.normalize("NFKC", video).casefold().rstrip("."), video)
        if first != video:
            logger.warning("%s: %r and %r look alike, but are read as two videos", path, first, video)


def read(file: LabelFile, **names: str) -> dict[str, Timeline]:
    """`names` are a layout's own for some columns. A row with only a video lists it as unlabelled."""
    header, lacking = _header(file, names)
    if lacking:
        raise ValueError(why_not(file))
    _check_header(file, header)
    if ours := header.cells == OUR_HEADER:
        header.columns.update(labelled_by=5, checked=6)
    body = _body(file.text, header)
    cells = {k: [row[i].strip() for _, row in body if i < len(row)] for k, i in header.columns.items()}
    marks = values.decimal_marks(cell for column in (*TIMES, "score") for cell in cells.get(column, ()))
    typed = _typed_minutes(cell for column in TIMES for cell in cells.get(column, ()))
    rates = _per_second(file, header, cells)
    ids = short_names(_GUARDED.sub("", v) if ours else v for v in cells.get("video", [file.video]))

    def time(column: str) -> float:
        if not row[column]:
            raise ValueError(f"the {column} is empty")
        return values.seconds(typed.get(row[column], row[column]), marks, rates[column], file.fps)

    events: dict[str, list[Event]] = {}
    durations: dict[str, float] = {}
    for line, written in body:
        place = f"line {line}"
        try:
            row = {"video": file.video} | _named_cells(header, written)
            if line == body[-1][0] and events and _TOTAL.fullmatch(row["video"]) and not row.get("sentence"):
                logger.warning("%s: line %d: left out as a row of totals", file.path, line)
                continue
            if not row["video"]:
                raise ValueError("the video is empty; name it in every row")
            video = ids[row["video"]]
            place += f": video {video}"
            events.setdefault(video, [])
            if row.get("duration") and durations.setdefault(video, time("duration")) != time("duration"):
                raise ValueError(f"its duration is {time('duration')} here and {durations[video]} above")
            if row["start"] or row["end"] or row.get("sentence"):
                event = Event(time("start"), time("end"), values.text(row.get("sentence", "")))
                if (ours and row["score"]) or (file.proposals and "score" in row and not ours):
                    event = replace(event, score=values.number(row["score"], marks))
                events[video].append(_marked(event, row) if ours else event)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from error
    _warn_of_look_alikes(file.path, events)
    return {video: Timeline(tuple(found), durations.get(video)) for video, found in events.items()}


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def table(captions: Captions) -> str:
    """Events keep their order and exact times. A video without events has a row with only its name."""
    file = io.StringIO()
    file.write("\ufeff")  # Without this mark, Excel reads UTF-8 in the local code page.
    # With all text in quotes, a spreadsheet that also splits at semicolons finds no formula after one.
    rows = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(file).writerow(OUR_HEADER)
    for name, video in captions.videos.items():
        if not video.events:
            rows.writerow([_as_text(name), *[""] * (len(OUR_HEADER) - 1)])
        for event in video.events:
            times = float(event.start), float(event.end)
            review = event.labelled_by or "", str(event.checked).lower()
            rows.writerow([_as_text(name), *times, _as_text(event.sentence), float(event.score), *review])
    return file.getvalue()
