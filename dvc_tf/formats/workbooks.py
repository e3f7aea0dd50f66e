"""A workbook's sheet as the CSV text that the table readers take."""

import csv
import datetime
import io
import logging
import zipfile
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import files

UNREADABLE = (".xls", ".ods", ".numbers")
SUFFIXES = (".xlsx", ".xlsm", *UNREADABLE)
logger = logging.getLogger(__name__)


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if not isinstance(value, datetime.timedelta):
        return value
    minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
    # A spreadsheet takes a typed 1:15 for hours and minutes, and from 24:00 on it shows seconds too.
    if "s" not in cell.number_format.lower():
        return "{:.0f}:{:02.0f}".format(*divmod(minutes, 60))
    if cell.number_format == "[h]:mm:ss" and minutes >= 24 * 60 and not seconds:
        raise ValueError(f"cell {cell.coordinate} holds {minutes / 60:.0f} hours; type the time as 0:MM:SS")
    return f"{minutes:.0f}:{seconds:06.3f}"


def as_csv(path: str) -> str:
    """The first visible sheet that holds anything, with formulas as their last results."""
    if storage.suffix(path) in UNREADABLE:
        raise DvcError(f"{path}: cannot read this kind of workbook; save its sheet as .xlsx or CSV")
    try:
        import openpyxl
    except ImportError as error:
        raise DvcError(f"{path}: workbooks need an extra: pip install 'dvc-tf[xlsx]'") from error
    text = io.StringIO()
    with storage.open_read(path) as stream:
        try:
            if sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) > files.MAX_TEXT_BYTES:
                raise ValueError(f"unpacked, it is beyond the limit of {files.MAX_TEXT_BYTES >> 20} MiB")
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs state a wrong size.
                if not any(value is not None for row in sheet.values for value in row):
                    continue
                if text.tell():
                    logger.warning("%s: only the first sheet is read, not %r", path, sheet.title)
                else:
                    csv.writer(text, lineterminator="\n").writerows(map(_shown, row) for row in sheet.rows)
        except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
            raise DvcError(f"{path}: cannot read the workbook: {error}") from error
    return text.getvalue().replace("\r\n", "\n").replace("\r", "\n")
