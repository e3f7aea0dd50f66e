"""SubRip and WebVTT files as annotations: a file is a video, and a cue is an event."""

import html
import logging
import os
import re

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.readers import files, values
from dvc_tf.readers.ids import short_names
from dvc_tf.timeline import Annotation, Event

SUFFIXES = (".srt", ".vtt")
_TIMING = re.compile(r"(-?\d[\d:.,]*)\s*(?:-{1,2}>|[\u2013\u2014]>)\s*(\S+)(\s.*)?")
_LIKE_TIMING = re.compile(r"\d+:\d\d[:.,]\d[\d:.,]*\W+\d+:\d\d[\d:.,]*")
_MARKUP = re.compile(
    r"</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]{9,}>|\{\\[^{}]*\}", re.IGNORECASE
)
_COMMENT = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_LANGUAGE = re.compile(r"\.[a-z]{2}(-[A-Za-z]{2,4})?$")
logger = logging.getLogger("dvc_tf.readers")


def _timing(line: str) -> re.Match[str] | None:
    found = _TIMING.fullmatch(line)
    return found if found and ":" in found[1] else None


def _cues(lines: list[str], vtt: bool) -> list[Event]:
    cues: list[tuple[int, re.Match[str], list[str]]] = []
    in_comment = vtt  # WebVTT opens with a header block.
    for i, line in enumerate(lines):
        opens_block = i == 0 or not lines[i - 1]
        names_next_cue = (
            i + 1 < len(lines) and _timing(lines[i + 1]) and (line.isdigit() or (vtt and opens_block))
        )
        if timing := _timing(line):
            cues.append((i + 1, timing, []))
            in_comment = False
        elif not line:
            in_comment = False
        elif in_comment or (vtt and opens_block and _COMMENT.match(line)):
            in_comment = True
        elif names_next_cue:
            continue
        elif _LIKE_TIMING.fullmatch(line) or not cues or (opens_block and (vtt or line.isdigit())):
            raise ValueError(f"line {i + 1}: expected a cue with times like 00:00:01,000 --> 00:00:02,500")
        else:
            cues[-1][2].append(line)
    events = []
    for number, timing, text in cues:
        try:
            sentence = _MARKUP.sub("", values.text(" ".join(text))).replace("\u2060", "").strip()
            start, end = values.seconds(timing[1]), values.seconds(timing[2])
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
        events.append(Event(start, end, html.unescape(sentence) if vtt else sentence))
    return events


def _read_file(path: storage.PathLike) -> Annotation:
    text = files.read_text(path).strip("\n")
    if not text.strip():
        logger.warning("%s: the file is empty, so its video has no events", path)
    lines = [line.strip() for line in text.split("\n")]
    if len(lines) > 2 and not any(lines[1::2]):  # CRLF converted twice doubles every line end.
        lines = lines[::2]
    try:
        return Annotation(None, tuple(_cues(lines, vtt=lines[0].upper().startswith("WEBVTT"))))
    except ValueError as error:
        raise DvcError(f"{path}: {error}") from error


def read_subtitles(path: storage.PathLike) -> dict[str, Annotation]:
    """One subtitle file, or all below a folder. `clip.srt`, `clip.mp4.srt` and `clip.en.srt` name `clip`."""
    if files.is_folder(path):
        names = [name for name in files.visible_files(path) if files.suffix(name) in SUFFIXES]
        paths = [storage.join(path, name) for name in names]
        if not names:
            raise DvcError(f"{path}: the folder holds no .srt or .vtt file")
    else:
        names, paths = [os.path.basename(path)], [os.fspath(path)]
    stems = [os.path.splitext(name)[0] for name in names]
    if len(set(bases := [stem.rpartition("/")[2] for stem in stems])) == len(set(stems)):
        stems = bases
    languages = {found[0] if (found := _LANGUAGE.search(stem)) else "" for stem in stems}
    if len(languages) == 1:
        stems = [stem.removesuffix(*languages) for stem in stems]
    ids = short_names(stems)
    sources: dict[str, str] = {}
    for stem, file in zip(stems, paths, strict=True):
        if sources.setdefault(ids[stem], file) != file:
            raise DvcError(
                f"{path}: video {ids[stem]}: both {sources[ids[stem]]} and {file} caption it; keep one"
            )
    return {video: _read_file(file) for video, file in sources.items()}
