"""The chapter list that video sites take, alone or within a description.

A chapter lasts until the next, unless its line gives an end.
"""

import logging
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from dvc_tf.formats import values
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.cues import clock, cues
from dvc_tf.formats.ids import without_extension
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.timeline import Event, Timeline

SUMMARY = "chapters in a .txt: 0:00 Title, or Title 0:00"
_TIME = r"\d+(?::\d\d){1,2}(?:\.\d+)?"
_TIMES = rf"[(\[]?(?P<start>{_TIME})(?:(?: *[-–—] *|\t)(?P<end>{_TIME}))?[)\]]?"
_KEYCAP = r"\d\ufe0f?\u20e3"
# Bullets, emoji, and a number as in "1." or "Part 1:"
_LEAD = rf"(?:\W|{_KEYCAP})*?(?:(?:[^\W\d]+\.? )?\d+[^\w:]\W*?|(?:[^\W\d]+ )?\d+: \W*?)??"
_TIME_FIRST = re.compile(
    rf"{_LEAD}{_TIMES}(?:$|(?:\(http\S*\))?(?::?\s+(?:[-–—|:]\s+)?|\s*[-–—|：]|:(?!\d)|(?<=[)\]])|(?=[^\x00-\u024f]))(?P<title>.*))"
)
_TIME_LAST = re.compile(
    rf"(?:[-–—*•·]\s+|\d+[.)]\s+)?(?P<title>.+?)(?:\s*[-–—|:：,@]\s*|\s*\.{{3,}}\s*|\s+|(?=[(\[]))(?<!\d:){_TIMES}"
)
_TIME_INSIDE = re.compile(rf"(?P<before>.+?)\s{_TIMES}\s(?P<title>.+)")
_TIME_OF_DAY = re.compile(
    rf"\b(?:at|by|from|until) {_TIME}(?:$|\W)|{_TIME} ?[ap]\.?m\b(?! \w)", re.IGNORECASE
)
_LIKE_A_TIME = re.compile(r"^\W*\d+[:;.]\d|\d[:;]\d+\W*$")
_LONGEST_LINE = 1000
FEWEST_CHAPTERS, SHORTEST_SECONDS = 3, 10  # What YouTube asks of a list
logger = logging.getLogger(__name__)


class _Chapter(NamedTuple):
    line: int
    form: re.Pattern[str]
    start: float
    end: float | None
    title: str


def _timed_lines(file: LabelFile) -> dict[int, re.Match[str]]:
    """A line with a time at both ends is read in the form that most lines have."""
    fitting = {}
    for number, line in file.lines():
        if re.search(r"\d:\d\d", line):
            forms = (_TIME_FIRST, _TIME_LAST) if len(line) < _LONGEST_LINE else (_TIME_FIRST,)
            fitting[number] = [found for form in forms if (found := form.fullmatch(line))]
            if (
                not fitting[number]
                and not _TIME_OF_DAY.search(line)
                and (inside := _TIME_INSIDE.fullmatch(line))
            ):
                fitting[number] = [inside]
    counts = Counter(found.re for options in fitting.values() for found in options)
    return {n: max(options, key=lambda found: counts[found.re]) for n, options in fitting.items() if options}


def fits(file: LabelFile) -> bool:
    if file.suffix != ".txt" or file.is_json:
        return False
    # A list of ids may hold a name such as "10:30 gate.mp4".
    lines = [found for found in _timed_lines(file).values() if without_extension(found[0]) == found[0]]
    if sum(found.re is not _TIME_INSIDE and not _TIME_OF_DAY.search(found[0]) for found in lines) > 1:
        return True
    return any(
        found["title"] and (found.start("start") <= 1 or not found["start"].strip("0:.")) for found in lines
    )


def _runs(file: LabelFile) -> list[list[_Chapter]]:
    """The timed lines, in groups that stand directly under one another."""
    runs: list[list[_Chapter]] = []
    for number, found in _timed_lines(file).items():
        title = f"{found.groupdict().get('before', '')} {found['title'] or ''}".strip()
        with values.at(f"line {number}"):
            start = values.seconds(found["start"])
            end = values.seconds(found["end"]) if found["end"] else None
            chapter = _Chapter(number, found.re, start, end, values.text(title))
        if runs and start > 0 and runs[-1][-1].line == number - 1:
            runs[-1].append(chapter)
        else:
            runs.append([chapter])
    return runs


def _chapters(file: LabelFile, duration: float | None) -> list[_Chapter]:
    """The list starts at 0:00, if anything does. A line on its own is prose unless it carries that on."""
    runs, lines = _runs(file), dict(file.lines())
    from_zero = [run for run in runs if run[0].start == 0]
    first = (from_zero or [run for run in runs if len(run) > 1] or runs)[0]
    chapters: list[_Chapter] = []
    for run in runs:
        chapter = run[0]
        if run is not first and len(run) == 1:
            if chapter.form is not first[0].form or (
                chapter.form is _TIME_LAST and _TIME_OF_DAY.search(lines[chapter.line])
            ):
                continue
            if chapter.line < first[0].line:
                if chapter.start >= first[0].start:
                    continue
            elif any(n in lines for n in range(chapters[-1].line + 1, chapter.line)) and (
                chapter.start < chapters[-1].start or (duration is not None and chapter.start >= duration)
            ):
                continue
        chapters += run
    return chapters


def _check(file: LabelFile, chapters: list[_Chapter]) -> None:
    """Text around the chapters is left out, but not what may be one of them, mistyped."""
    taken = {chapter.line for chapter in chapters}
    others = {number: line for number, line in file.lines() if number not in taken}
    for number, line in others.items():
        among = chapters[0].line < number < chapters[-1].line
        beside = number - 1 in taken or (number + 1 in taken and chapters[0].start > 0)
        if (among and re.search(_TIME, line)) or ((among or beside) and _LIKE_A_TIME.search(line)):
            raise ValueError(f"line {number}: expected a chapter, as in 1:30 Title")
    for index, chapter in enumerate(chapters):
        if not chapter.title and others.keys() & {chapter.line - 1, chapter.line + 1}:
            raise ValueError(f"line {chapter.line}: put the title on the line of its time, as in 1:30 Title")
        if index and chapter.start < chapters[index - 1].start and chapters[index - 1].end is None:
            raise ValueError(f"line {chapter.line}: this chapter starts before the one above")
    if others:
        logger.warning(
            "%s: lines that are no chapters are left out: %s", file.path, ", ".join(map(str, others))
        )


def read(file: LabelFile) -> dict[str, Timeline]:
    video = file.video.removesuffix(".chapters")
    duration = file.duration_of(video)
    chapters = _chapters(file, duration)
    _check(file, chapters)
    # On an editor's clock the video starts at a whole hour, and the events are moved back later.
    zero = chapters[0].start if chapters[0].start % 3600 == 0 and chapters[-1].start > (duration or 0) else 0
    if chapters[-1].end is None and (duration is None or zero + duration < chapters[-1].start):
        known = (
            "which is not known here" if duration is None else f"but that is {duration:g} s, before it starts"
        )
        raise ValueError(
            f"video {video}: the last chapter ends at the video's duration, {known}; "
            "give its line an end, as in 9:30 - 12:00 Title"
        )
    ends = [*(chapter.start for chapter in chapters[1:]), zero + (duration or 0.0)]
    events = (
        Event(chapter.start, following if chapter.end is None else chapter.end, chapter.title)
        for chapter, following in zip(chapters, ends, strict=True)
    )
    return {video: Timeline(tuple(events), duration)}


def chapters(captions: Captions) -> str:
    """The first chapter starts at 0:00, as the sites demand. Events that start in one second share a line."""
    name, video = captions.only()
    titles: dict[int, list[str]] = {}
    for cue in cues(video.events):
        if cue.sentence:
            titles.setdefault(int(cue.start), []).append(cue.sentence.replace("\n", " "))
    starts = [0, *list(titles)[1:]] if titles else []
    edges = [*starts, video.duration] if video.duration else starts
    if len(starts) < FEWEST_CHAPTERS or any(b - a < SHORTEST_SECONDS for a, b in pairwise(edges)):
        message = "video %s: YouTube shows chapters only if there are %d or more, each of at least %d s"
        logger.warning(message, name, FEWEST_CHAPTERS, SHORTEST_SECONDS)
    return "".join(
        f"{clock(start)} {' / '.join(words)}\n" for start, words in zip(starts, titles.values(), strict=True)
    )
