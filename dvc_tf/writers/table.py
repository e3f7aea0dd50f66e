"""Events as CSV for a spreadsheet, a row each."""

import csv
import io
import re

from dvc_tf.writers.captions import Captions

COLUMNS = ("video", "start", "end", "sentence", "score", "labelled_by", "checked")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell. The reader takes one off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def table(captions: Captions) -> str:
    """Events keep their order and exact times. A video without events has a row with only its name."""
    file = io.StringIO()
    file.write("\ufeff")  # Without this mark, Excel reads UTF-8 in the local code page.
    # With all text in quotes, a spreadsheet that also splits at semicolons finds no formula after one.
    rows = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(file).writerow(COLUMNS)
    for name, video in captions.videos.items():
        if not video.events:
            rows.writerow([_as_text(name), *[""] * (len(COLUMNS) - 1)])
        for event in video.events:
            times = float(event.start), float(event.end)
            review = event.labelled_by or "", str(event.checked).lower()
            rows.writerow([_as_text(name), *times, _as_text(event.sentence), float(event.score), *review])
    return file.getvalue()
