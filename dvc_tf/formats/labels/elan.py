"""ELAN's tab-delimited export: a column for each tier, or with no header a row for each annotation."""

import logging
import re
from collections import defaultdict
from dataclasses import replace

from dvc_tf.formats import values
from dvc_tf.formats.delimited import guess_delimiter, split_line
from dvc_tf.formats.ids import without_extension
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.labels import table
from dvc_tf.formats.labels.headers import find_header
from dvc_tf.timeline import Event, Timeline

SUMMARY = "ELAN's tab-delimited export"
_BEGIN = re.compile(r"begin[ _]?time[ _-]+(?=hh|ss|msec|pal|ntsc)", re.IGNORECASE)
_NO_TIER = re.compile(r"((Begin|End)[ _]?Time|Duration)[ _-].*|File( Path)?|Tier|Participant|", re.IGNORECASE)
# Tier, no participant, the begin, end and perhaps duration in each chosen form, text, perhaps the file.
_BARE_ROW = re.compile(r"[^\t]+\t\t((?:[\d:.]+\t){2,})([^\t]*)(?:\t([^\t]*\.eaf)(?:\t.*)?)?")
_RATES = {"pal": 25, "ntsc": 30000 / 1001, "pal-50fps": 50}
logger = logging.getLogger(__name__)


def fits(file: LabelFile) -> bool:
    return any(map(_BEGIN.search, file.head)) or bool(_BARE_ROW.fullmatch(file.head[0]))


def _bare_rows(file: LabelFile) -> list[tuple[str, Event]]:
    found = []
    for number, line in enumerate(file.text.split("\n"), 1):
        if line.strip():
            with values.at(f"line {number}"):
                if not (row := _BARE_ROW.fullmatch(line)):
                    raise ValueError("expected a tier, an empty cell, times and a text")
                forms = [re.sub(r"\d", "", cell) for cell in row[1].split()]
                times = [cell for cell, form in zip(row[1].split(), forms, strict=True) if form == forms[0]]
                span = [values.seconds(t, {"."}, 1 if forms[0] else 1000, file.fps) for t in times[:2]]
                found.append((row[3] or file.video, Event(*values.span(span), values.text(row[2]))))
    return found


def _tiers(file: LabelFile, line: str) -> list[tuple[str, Event]]:
    cells = split_line(line, guess_delimiter(line, line.count) or "\t")
    start = next((cell for cell in cells if _BEGIN.match(cell)), "")
    form = _BEGIN.sub("", start)
    file = replace(file, fps=_RATES.get(form.lower(), file.fps))
    tiers = [cell for cell in cells if not _NO_TIER.fullmatch(cell)]
    usual = find_header(file, file.columns or {}, ("start", "sentence"))
    read = [usual.cells[usual.columns["sentence"]]] if "sentence" in usual.columns else tiers
    if len(tiers) > 1 and "sentence" not in (file.columns or ()):
        logger.warning(
            "%s: of the tiers %s, reading %s; --columns sentence=TIER picks one", file.path, tiers, read
        )
    return [
        (video, event)
        for tier in read
        for video, found in table.read(file, start=start, end=f"End Time - {form}", sentence=tier).items()
        for event in found.events
        if event.sentence
    ]


def read(file: LabelFile) -> dict[str, Timeline]:
    header = next(filter(_BEGIN.search, file.head), None)
    videos = defaultdict(list)
    for video, event in _tiers(file, header) if header else _bare_rows(file):
        videos[without_extension(video.removesuffix(".eaf"))].append(event)
    return {video: Timeline(tuple(events)) for video, events in videos.items()}
