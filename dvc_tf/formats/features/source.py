"""Reads users' feature files."""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import files
from dvc_tf.formats.features import arrays
from dvc_tf.formats.features.layouts import KIND, Location, Part, find_videos, format_of
from dvc_tf.formats.ids import match_ids
from dvc_tf.records.origin import ORIGIN, Origin

MAX_ROW_DIFFERENCE = 2
_OPEN_ARCHIVES = 16
T = TypeVar("T")


def _of_each_part(video_id: str, location: Location, read: Callable[[Part], T]) -> list[T]:
    if location.fault:
        raise DvcError(location.fault)
    found = []
    for part in location.parts:
        with arrays.faults_of(f"{part}: video {video_id}"):
            found.append(read(part))
    return found


def _joined_rows(video_id: str, location: Location, counts: Sequence[int]) -> int:
    if max(counts) - min(counts) > MAX_ROW_DIFFERENCE and not location.joined:
        raise DvcError(
            f"{location.parts[0]}: video {video_id}: {counts[0]} rows, "
            f"but {location.parts[1]} has {counts[1]}"
        )
    return max(counts)


class FeatureReader:
    """Reads locations, and keeps the last few archives open between reads."""

    def __init__(self) -> None:
        self._open: dict[str, arrays.Archive] = {}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _archive(self, path: str) -> arrays.Archive:
        if path not in self._open:
            if len(self._open) == _OPEN_ARCHIVES:
                self._open.pop(next(iter(self._open))).close()
            self._open[path] = arrays.Archive(path)
        return self._open[path]

    def _array(self, part: Part) -> np.ndarray:
        if (entry := format_of(part.path)) and entry.read:
            return entry.read(part.path)
        return self._archive(part.path).read(part.member)

    def _shape(self, part: Part) -> tuple[int, ...]:
        if (entry := format_of(part.path)) and entry.read:
            return entry.shape(part.path) if entry.shape else entry.read(part.path).shape
        return self._archive(part.path).shape(part.member)

    def read(self, video_id: str, location: Location) -> np.ndarray:
        streams = _of_each_part(video_id, location, lambda part: arrays.as_rows(self._array(part)))
        if len(streams) == 1:
            return streams[0]
        count = _joined_rows(video_id, location, [len(rows) for rows in streams])
        # Flow is often a row short. Rows are spread evenly over the video, so stretch it.
        return np.hstack([rows[np.arange(count) * len(rows) // count] for rows in streams])

    def shape(self, video_id: str, location: Location) -> tuple[int, int]:
        """That of `read`, from the files' headers. It finds the same faults, but for those in the values."""
        shapes = _of_each_part(video_id, location, lambda part: arrays.rows_and_width(self._shape(part)))
        return _joined_rows(video_id, location, [rows for rows, _ in shapes]), sum(w for _, w in shapes)


class _Durations(Mapping[str, float]):
    """The lengths that `extract` measured, each read when it is asked for."""

    def __init__(self, locations: Mapping[str, Location]) -> None:
        self._locations = locations

    def __getitem__(self, video: str) -> float:
        if (seconds := self._locations[video].duration()) is None:
            raise KeyError(video)
        return seconds

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)


def _side_by_side(sources: Sequence["FeatureSource"]) -> dict[str, Location]:
    ids: list[str] = []
    for source in sources:
        named = set(source.match(ids).values())
        ids += [video for video in source.ids() if video not in named]
    located = [source.locate(ids) for source in sources]
    return {
        video: Location(
            tuple(part for found in located for part in found[video].parts),
            next((found[video].meta for found in located if found[video].meta), None),
            next((found[video].fault for found in located if found[video].fault), None),
            joined=True,
        )
        for video in sorted(ids)
    }


class FeatureSource:
    """The videos in some folders or files of features. With `join`, each holds a part of every row."""

    def __init__(self, paths: Sequence[storage.PathLike], join: bool = False) -> None:
        places = [storage.absolute(path) for path in paths]
        self.name = ", ".join(os.fspath(path) for path in paths)
        if join and len(paths) < 2:
            raise DvcError("--join-features needs --features twice or more")
        self._locations: dict[str, Location] = (
            _side_by_side([FeatureSource([path]) for path in paths]) if join else find_videos(places)
        )
        origins = [None if join else _origin(place) for place in places]
        # Subfolders may come from different runs of `extract`.
        metas = {os.path.dirname(at.meta): at.meta for at in self._locations.values() if at.meta and not join}
        known = {
            repr(origin): Origin.of(origin) for origin in [*origins, *map(_origin, metas.values())] if origin
        }
        alike = all(one.fits(other) for one, other in itertools.combinations(known.values(), 2))
        if not alike or any(origins) != all(origins):
            raise DvcError(
                f"{self.name}: these features were not all extracted the same way (see origin.json); "
                "--join-features puts different features of the same videos side by side"
            )
        self.origin: dict[str, Any] | None = origins[0]
        self.durations: Mapping[str, float] = _Durations(self._locations)

    def ids(self) -> list[str]:
        """A name that only stands for several videos in different folders is not among them."""
        shared = {video.rpartition("/")[2] for video in self._locations if "/" in video}
        return [video for video, at in self._locations.items() if not (at.fault and video in shared)]

    def match(self, video_ids: Iterable[str]) -> dict[str, str]:
        """As `match_ids`. Failing that, an id may differ by a kind, as in `ID_clip`, on either side."""
        wanted = list(video_ids)
        matches = match_ids(wanted, self._locations)
        taken, aliases = set(matches.values()), defaultdict(list)
        for video, location in self._locations.items():
            if video not in taken and location.parts and not location.meta:
                stem = os.path.splitext(os.path.basename(location.parts[0].path))[0]
                if KIND.search(stem) and not location.parts[0].member:
                    aliases[KIND.sub("", stem) if stem == video else stem].append(video)
        rest = match_ids((video for video in wanted if video not in matches), aliases)
        return matches | {video: aliases[name][0] for video, name in rest.items() if len(aliases[name]) == 1}

    def locate(self, video_ids: Iterable[str]) -> dict[str, Location]:
        """A location for every id. One that has no features carries that as its fault."""
        wanted = list(video_ids)
        matches = self.match(wanted)
        example = f"; its ids look like {', '.join(self.ids()[:2])}" if not matches else ""
        return {
            video: self._locations[matches[video]]
            if video in matches
            else Location(fault=f"{self.name}: video {video}: no features (such as {video}.npy){example}")
            for video in wanted
        }

    def _location(self, video_id: str) -> Location:
        return self._locations.get(video_id) or self.locate([video_id])[video_id]

    def read(self, video_id: str) -> np.ndarray:
        """Finite float32 [T, D]."""
        with contextlib.closing(FeatureReader()) as reader:
            return np.require(reader.read(video_id, self._location(video_id)), requirements="W")

    def duration(self, video_id: str) -> float | None:
        return self._location(video_id).duration()


def _origin(place: str) -> dict[str, Any] | None:
    path = storage.join(place if storage.is_folder(place) else os.path.dirname(place), ORIGIN)
    if not storage.exists(path):
        return None
    if not isinstance(origin := files.read_json(path), dict):
        raise DvcError(f"{path}: not the origin.json that `dvc-tf extract` writes")
    return origin


def open_features(path: storage.PathLike | Sequence[storage.PathLike], join: bool = False) -> FeatureSource:
    """Open a folder (with its subfolders), an .npz or HDF5 file, one video's file, or several of these."""
    return FeatureSource([path] if isinstance(path, str | os.PathLike) else path, join)


def read_feature_file(path: storage.PathLike) -> np.ndarray:
    """The float32 [T, D] rows of a file that holds one video, joined to its other stream if it has one."""
    source = open_features(path)
    if len(ids := source.ids()) != 1:
        raise DvcError(f"{path}: it holds {len(ids)} videos, not one")
    return source.read(ids[0])
