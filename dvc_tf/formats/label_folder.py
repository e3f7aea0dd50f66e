"""Which file of a folder gives each video its labels. Corrected ones win, and any other clash is refused."""

import logging
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from dvc_tf import storage
from dvc_tf.formats import files, workbooks
from dvc_tf.formats.ids import short_names, video_names
from dvc_tf.formats.label_file import REVIEWED, TABLES, LabelFile
from dvc_tf.formats.labels import fitting_layout, subtitles
from dvc_tf.formats.labels.headers import find_header
from dvc_tf.timeline import Timeline

LABEL_SUFFIXES = (*subtitles.SUFFIXES, ".json", ".jsonl", *TABLES, ".txt")
_TWO_TIMES = re.compile(r"(?:^|[,;\t|])\W?\d[\d:.]*\W?[,;\t|]\W?\d[\d:.]*\W?(?:$|[,;\t|])")
logger = logging.getLogger(__name__)


class Source(NamedTuple):
    """A file's labels for one video, which that file calls `name`."""

    file: LabelFile
    name: str
    labels: Timeline

    @property
    def corrected(self) -> bool:
        return is_corrected(self.labels)


def is_corrected(video: Timeline) -> bool:
    return video.corrected or any(e.checked or e.labelled_by == "person" for e in video.events)


def reviewed_path(labels: str) -> str:
    """Where `review` keeps the corrections to a local file or folder that it does not change."""
    return (os.path.abspath(labels) if os.path.isdir(labels) else os.path.splitext(labels)[0]) + REVIEWED


def _is_video_entry(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) and item.keys() & {"timestamp", "segment"} for item in value)
    return isinstance(value, dict) and bool(value.keys() & {"timestamps", "sentences", "annotations"})


def has_events(file: LabelFile) -> bool:
    """Whether it is meant as labels, even if unreadable. Notes, metadata and a search's results are not."""
    if file.suffix == ".txt":
        try:
            opens_as_json = re.match(r"\s*[\[{]", file.text)
        except files.NotTextError:
            return False
        if opens_as_json:
            return not file.is_json or bool(re.search(r'"(timestamps?|segment|relevant_windows)"', file.text))
    layout = fitting_layout(file)
    if layout == "activitynet":
        entries = file.json if isinstance(file.json, dict) else {}
        wrapped = any(isinstance(entries.get(key), dict) for key in ("results", "database"))
        return wrapped or any(map(_is_video_entry, entries.values()))
    if layout is None and file.is_json:
        return _is_video_entry(file.json)
    if layout is None:
        named = find_header(file, {}, ("start", "end")).columns.keys() >= {"start", "end"}
        return named or (file.suffix in TABLES and any(map(_TWO_TIMES.search, file.head)))
    return layout not in ("id_list", "search_results")


def _corrected_name(name: str, file: LabelFile) -> str | None:
    """The name in its folder of what a reviewed file says it corrects."""
    source = file.corrects if name.endswith(REVIEWED) else None
    return None if source is None else posixpath.join(posixpath.dirname(name), source)


def _is_exported(name: str, names: list[str]) -> bool:
    """Whether this is a workbook that we cannot read, beside the table that was saved from it."""
    stem = os.path.splitext(name)[0]
    return storage.suffix(name) in workbooks.UNREADABLE and any(
        stem + kind in names for kind in (".csv", ".tsv", ".xlsx")
    )


def _label_files(folder: LabelFile) -> list[LabelFile]:
    names = [name for name in storage.visible_files(folder.path) if storage.suffix(name) in LABEL_SUFFIXES]
    names = [name for name in names if not name.rpartition("/")[2].startswith("~$")]  # Excel's lock files
    if not names:
        raise ValueError(f"the folder holds no file of labels ({' '.join(LABEL_SUFFIXES)})")
    inside = {name: replace(folder, path=storage.join(folder.path, name), video="") for name in names}
    # With no events anywhere, they are lists of ids, or each has its fault to tell.
    labels = {
        name: file for name, file in inside.items() if not _is_exported(name, names) and has_events(file)
    }
    if len(labels) > 1:  # The review of a search's results must not win over a video's own labels.
        no_labels = {name for name in inside.keys() - labels if storage.suffix(name) == ".json"}
        labels = {name: file for name, file in labels.items() if _corrected_name(name, file) not in no_labels}
    labels = labels or inside
    if others := [name for name in names if name not in labels]:
        message = "%s: left out %d files that hold no captions: %s"
        logger.warning(message, folder.path, len(others), ", ".join(others[:10]))
    # Subtitles apart, or a.json would keep a.en.srt from being named a.
    cues = [name for name in labels if storage.suffix(name) in subtitles.SUFFIXES]
    for kind in (cues, sorted(labels.keys() - cues)):
        for name, video in video_names(kind).items():
            labels[name].video = video
    beside = [] if storage.is_remote(folder.path) else [reviewed_path(folder.path)]
    reviews = [LabelFile(path) for path in beside if os.path.isfile(path)]
    return [*labels.values(), *(review for review in reviews if not _corrects_a_file(review))]


def _corrects_a_file(review: LabelFile) -> bool:
    """big.reviewed.json may belong to a big.csv that lies beside the folder big."""
    name = review.corrects
    return name is not None and os.path.isfile(os.path.join(os.path.dirname(review.path), name))


def _by_video(sources: list[Source]) -> dict[str, list[Source]]:
    """Where folders or languages tell a.srt from another, the JSON of `a` beside it is of the same video."""

    def place(source: Source, name: str) -> tuple[str, str]:
        path = source.file.path.removesuffix(REVIEWED)
        return os.path.splitext(path)[0] if storage.suffix(path) in LABEL_SUFFIXES else path, name

    longer = {
        place(source, LabelFile(source.file.path).video): source.name
        for source in sources
        if source.file.notes is None and source.name == source.file.video
    }
    names = [longer.get(place(source, source.name), source.name) for source in sources]
    short = short_names(names)
    groups = defaultdict(list)
    for name, source in zip(names, sources, strict=True):
        groups[short[name]].append(source)
    return {group[0].name if len(group) == 1 else name: group for name, group in groups.items()}


def _content(source: Source) -> list[tuple[float, float, list[str]]]:
    return [(round(e.start, 3), round(e.end, 3), e.sentence.split()) for e in source.labels.events]


def _is_made_from(review: Source, source: Source, folder: str) -> bool:
    reviews = (reviewed_path(source.file.path), source.file.path + REVIEWED, reviewed_path(folder))
    return review is not source and source.file.notes is None and review.file.path in reviews


def _replaces(review: Source, source: Source, folder: str) -> bool:
    """Whether `review` was made from `source`, and is either corrected or still a plain copy."""
    return _is_made_from(review, source, folder) and (
        review.corrected or _content(review) == _content(source)
    )


def _is_outdated(review: Source, source: Source, folder: str) -> bool:
    """Whether `review` is a plain copy of what `source` said before it was made again."""
    if review.corrected or not _is_made_from(review, source, folder):
        return False
    return _content(review) != _content(source) and review.file.is_as_saved


def _winner(video: str, sources: list[Source], folder: str) -> Source:
    sources = [one for one in sources if not any(_is_outdated(one, other, folder) for other in sources)]
    left = [source for source in sources if not any(_replaces(other, source, folder) for other in sources)]
    corrected = sorted((source for source in left if source.corrected), key=lambda s: s.file.notes is None)
    first, *rivals = corrected or left
    if corrected:  # A copy of the corrections in another format is no rival.
        rivals = [rival for rival in rivals if _content(rival) != _content(first)]
    if rivals:
        raise ValueError(
            f"video {video}: both {first.file.path} and {rivals[0].file.path} caption it, and "
            f"{'both are' if corrected else 'neither is marked as'} corrected; keep one"
        )
    return first


def choose_sources(folder: LabelFile, read: Callable[[LabelFile], dict[str, Source]]) -> dict[str, Source]:
    sources = [source for file in _label_files(folder) for source in read(file).values()]
    groups = _by_video(sources)
    chosen = {video: _winner(video, group, folder.path) for video, group in groups.items()}
    if won := [source for video, source in chosen.items() if len(groups[video]) > 1 and source.corrected]:
        message = "%s: %d videos are read from their corrections, such as %s from %s"
        logger.info(message, folder.path, len(won), won[0].name, won[0].file.path)
    return chosen
