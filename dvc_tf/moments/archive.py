"""What some paths hold of each video: its file, its features and its captions, joined by its name."""

import contextlib
import functools
import logging
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.formats.corrections import corrections_of, is_our_json
from dvc_tf.formats.features.folder import META, ROWS, own_files, read_origin
from dvc_tf.formats.ids import match_ids, short_names
from dvc_tf.formats.label_file import REVIEWED
from dvc_tf.formats.label_folder import LABEL_SUFFIXES, reviewed_path
from dvc_tf.media import sources
from dvc_tf.media.container import VIDEO_EXTENSIONS
from dvc_tf.moments import pictures
from dvc_tf.moments.rows import Rows
from dvc_tf.moments.sentences import Store, Track
from dvc_tf.records.origin import ORIGIN, Origin
from dvc_tf.storage import digests

logger = logging.getLogger("dvc_tf.search")


class Contents(NamedTuple):
    """What is at one of the paths that are searched. `features` are folders."""

    path: str
    is_folder: bool
    videos: list[str]
    features: list[str]
    captions: list[str]


def contents(path: str) -> Contents:
    names = None if ".json#" in path.lower() else sources.folder_files(path)
    if names is None:
        if storage.suffix(path) == ROWS:
            raise DvcError(f"{path}: give the folder of these features")
        is_video = storage.suffix(path) in VIDEO_EXTENSIONS
        return Contents(path, False, [path] * is_video, [], [path] * (not is_video))
    places = {posixpath.dirname(name) for name in names if posixpath.basename(name) == ORIGIN}
    places &= {posixpath.dirname(name) for name in names if name.endswith(META)}
    topmost = sorted(place for place in places if not any(place.startswith(f"{other}/") for other in places))
    features = [path] if "" in places else [storage.join(path, place) for place in topmost]
    others = [
        name for name in names if not name.endswith((ROWS, META)) and posixpath.basename(name) != ORIGIN
    ]
    videos = [storage.join(path, name) for name in sources.videos_among(others)]
    captions = [storage.join(path, name) for name in others if storage.suffix(name) in LABEL_SUFFIXES]
    if not (videos or features or captions):
        raise DvcError(
            f"{path}: not a folder of extracted features, of videos or of captions; "
            f"make features with `{pictures.ADVICE}`"
        )
    return Contents(path, True, videos, features, captions)


@dataclass
class Video:
    name: str
    path: str | None = None
    rows: Rows | None = None
    tracks: list[Track] = field(default_factory=list)

    def _source(self) -> str | None:
        """The file that the rows were made from, if it is there. Local features lead to no object store."""
        source = self.rows.meta.get("source") if self.rows and self.rows.digest else None
        if self.rows is None or not isinstance(source, str):
            return None
        if storage.is_remote(source):
            return source if storage.is_remote(self.rows.stem) and storage.exists(source) else None
        return source if os.path.isfile(source) and os.access(source, os.R_OK) else None

    @functools.cached_property
    def _is_replaced(self) -> bool:
        source = None if self.path else self._source()
        return bool(source and self.rows and digests.at_a_glance(source) != self.rows.digest)

    def check_rows(self) -> None:
        if self.rows and self._is_replaced:
            raise DvcError(
                f"{self.rows.stem + ROWS}: {self._source()} has changed since, so extract it again"
            )

    @property
    def file(self) -> str | None:
        return None if self._is_replaced else self.path or self._source()


class Archive:
    """What cannot be read is left out with a warning, unless it is a caption file that was given by name."""

    def __init__(self, given: Sequence[Contents], store: Store, cache: str) -> None:
        self.store, self._cache = store, cache
        self.queries: dict[Origin, Callable[[str], np.ndarray]] = {}
        """For the features of each origin, the function from a text to its rows."""
        files = sources.name_files(storage.absolute(path) for own in given for path in own.videos)
        self.videos = {name: Video(name, path) for name, path in files.items()}
        self._add_pictures(given)
        for own in given:
            self._add_captions(own)

    def _read_features(self, place: str) -> list[tuple[str, Rows]]:
        if (origin := read_origin(place)) is None:
            raise DvcError(f"{place}: not a folder of extracted features; make one with `{pictures.ADVICE}`")
        self._prepare(origin, place)
        names = {name for name in own_files(place, origin) if not posixpath.basename(name).startswith("._")}
        found = []
        for name in sorted(name.removesuffix(ROWS) for name in names if name.endswith(ROWS)):
            if name + META in names:
                found.append((name, Rows(storage.join(place, name), origin)))
            else:
                leave_out(DvcError(f"{storage.join(place, name + ROWS)}: its extraction is not finished"))
        return found

    def _prepare(self, origin: Origin, place: str) -> None:
        if origin not in self.queries:
            self.queries[origin] = pictures.query_maker(origin, place, self._cache)

    def _add_pictures(self, given: Sequence[Contents]) -> None:
        places, found = [place for own in given for place in own.features], []
        for place in places:
            try:
                found += self._read_features(place)
            except DvcError as error:
                if len(places) == 1 and not any(own.videos or own.captions for own in given):
                    raise
                leave_out(error)
        extracted, files = _one_each(found), {}
        for video in progress.bar("Checking", iterable=self.videos.values(), unit="video", delay=2):
            try:
                files[video.name] = digests.at_a_glance(str(video.path))
            except DvcError as error:
                leave_out(error)
        owners = match_ids(extracted, self.videos)
        for name, rows in extracted.items():
            if name not in owners:
                self.videos[name] = Video(name, rows=rows)
            elif rows.digest in (None, files.get(owners[name])):
                self.videos[owners[name]].rows = rows
            else:
                leave_out(
                    DvcError(f"{rows.stem + ROWS}: not made from today's {self.videos[owners[name]].path}")
                )
        if lacking := [self.videos[name] for name in files if self.videos[name].rows is None]:
            built = pictures.rows_of({str(v.path): files[v.name] for v in lacking}, self._cache, leave_out)
            for video in lacking:
                if (own := built.get(str(video.path))) is not None:
                    self._prepare(own.origin, own.stem)
                    video.rows = own

    def _review_of(self, path: str, present: Container[str]) -> str | None:
        if not storage.is_remote(path):
            with contextlib.suppress(DvcError):  # A damaged file is reported when it is read.
                return corrections_of(path, self.store.hints)
        beside = path + REVIEWED, reviewed_path(path)
        return next((review for review in beside if review in present or os.path.isfile(review)), None)

    def _reviews(self, given: Contents) -> dict[str, str]:
        """For each caption file that has corrections from `review`, the file that holds them."""
        reviews, present = {}, set(given.captions)
        of_folder = self._review_of(given.path, ()) if given.is_folder else None
        for path in given.captions:
            if own := self._review_of(path, present):
                reviews[path] = own
            elif of_folder:
                with contextlib.suppress(DvcError):
                    if not is_our_json(path):
                        reviews[path] = of_folder
        return reviews

    def _read_captions(self, given: Contents, reviews: Mapping[str, str]) -> dict[str, list[Track]]:
        """Each file's tracks, with those of the reviews."""
        paths, found = list(dict.fromkeys([*given.captions, *reviews.values()])), {}
        for path in progress.bar("Reading captions", iterable=paths, unit="file", delay=2):
            try:
                found[path] = self.store.tracks(path, given.is_folder)
            except DvcError as error:
                if isinstance(error, Unavailable) or not given.is_folder:
                    raise
                leave_out(error)
        if given.is_folder and paths:
            self.store.forget_removed(given.path, paths)
        of_captions = {review for path, review in reviews.items() if found.get(path) != []}
        of_no_captions = set(reviews.values()) - of_captions
        return {path: tracks for path, tracks in found.items() if path not in of_no_captions}

    def _add_captions(self, given: Contents) -> None:
        files = self._read_captions(given, reviews := self._reviews(given))
        found = [(path, track) for path, tracks in files.items() for track in tracks]
        names = _told_apart([(path, track.name) for path, track in found])
        owners = match_ids(names, self.videos)
        # Files of one name, such as each day's 00001.mp4, are known by their folders.
        lone = {
            _placed(path, t.name): n for (path, t), n in zip(found, names, strict=True) if n not in owners
        }
        owners |= {lone[placed]: name for placed, name in match_ids(lone, self.videos).items()}
        by_video = defaultdict(list)
        for (path, track), name in zip(found, names, strict=True):
            by_video[owners.get(name, name)].append((path, track))
        for name, tracks in by_video.items():
            video = self.videos.setdefault(name, Video(name))
            for track in _current(tracks, reviews):
                if all(track.key != other.key for other in video.tracks):
                    video.tracks.append(track)


def _current(tracks: Sequence[tuple[str, Track]], reviews: Mapping[str, str]) -> list[Track]:
    """Of one video's (file, track). A correction replaces what it was made from, and a plain copy yields."""
    corrected = {path for path, track in tracks if track.corrected}
    has_original = any(not path.endswith(REVIEWED) or track.corrected for path, track in tracks)
    return [
        track
        for path, track in tracks
        if reviews.get(path) not in corrected
        and (track.corrected or not (has_original and path.endswith(REVIEWED)))
    ]


def leave_out(error: DvcError) -> None:
    logger.warning("%s; it is not searched", error)


def _one_each(found: Sequence[tuple[str, Rows]]) -> dict[str, Rows]:
    """Features of one name in several folders are one video's, or else they get their folders' names."""
    groups = defaultdict(list)
    named: dict[str, Rows] = {}
    for name, rows in found:
        groups[name].append(rows)
    for name, group in groups.items():
        if len(group) > 1:
            group = list({rows.digest or os.path.realpath(rows.stem): rows for rows in group}.values())
        names = sources.tell_apart([rows.stem + ROWS for rows in group]) if len(group) > 1 else {}
        named |= {names.get(rows.stem + ROWS, name): rows for rows in group}
    return named


def _placed(path: str, name: str) -> str:
    return "/".join([*sources.path_parts(path)[:-1], name])


def _told_apart(found: Sequence[tuple[str, str]]) -> list[str]:
    """The name of each (file, video). Files of one kind in several folders mean several videos."""
    short, files = short_names(name for _, name in found), defaultdict(list)
    names: dict[tuple[str, str], str] = {}
    for path, name in found:
        files[short[name]].append(path)
    for name, paths in files.items():
        folders = {path: sources.path_parts(path)[:-1] for path in paths} if len(paths) > 1 else {}
        kinds = {path: (storage.suffix(path), path.endswith(REVIEWED)) for path in folders}
        if len({(kinds[path], *own) for path, own in folders.items()}) > len(set(kinds.values())):
            shared = len(os.path.commonprefix(list(folders.values())))  # noqa: RUF071  Lists of names
            names |= {(path, name): "/".join([*own[shared:], name]) for path, own in folders.items()}
    return [names.get((path, short[name]), short[name]) for path, name in found]
