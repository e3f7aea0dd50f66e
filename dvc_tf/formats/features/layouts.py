"""The table of feature formats, and each video's files in whatever layout a user holds them."""

import contextlib
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import files, values
from dvc_tf.formats.features import arrays, tables

STREAMS = (("resnet", "bn"), ("rgb", "flow"))  # Appearance comes first in a joined row.
# What the video_features tool adds to a video's name, for its features and for the files beside them.
KIND = re.compile(r"(?<=.)_(clip|vggish|r21d|s3d|i3d|timm|resnet|bn|rgb|flow)$")
_SIDE_FILE = re.compile(r"_(fps|timestamps_ms)$")
_PLAIN_NAMES = ("c3d_features", "c3d_fc7_features", "features", "feature", "feats", "feat", "arr_0")
logger = logging.getLogger(__name__)


class FeatureFormat(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[str], np.ndarray] | None  # One video's rows. None for what `arrays.Archive` opens.
    last_resort: bool = False  # Beside real arrays, a table is more likely a list of captions than a video.
    shape: Callable[[str], tuple[int, ...]] | None = None  # What `read` would give, if a header tells.


FEATURE_FORMATS = {
    ".npy": FeatureFormat((".npy",), arrays.read_npy_file, shape=arrays.npy_file_shape),
    ".npz": FeatureFormat((".npz",), None),
    "HDF5": FeatureFormat(arrays.HDF5, None),
    "CSV": FeatureFormat(tables.SUFFIXES, tables.read_table, last_resort=True),
}


def format_of(path: str) -> FeatureFormat | None:
    return next((entry for entry in FEATURE_FORMATS.values() if storage.suffix(path) in entry.suffixes), None)


class Part(NamedTuple):
    """A file, and for an archive the array in it."""

    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else self.path


@dataclass(frozen=True)
class Location:
    """Where one video's rows are, or why they cannot be had. Workers get this, not the whole listing."""

    parts: tuple[Part, ...] = ()
    meta: str | None = None
    fault: str | None = None
    joined: bool = False  # The user joined its parts, so their rates may differ.

    def duration(self) -> float | None:
        """The length that `extract` measured."""
        if self.meta is None:
            return None
        meta = files.read_json(self.meta)
        with arrays.faults_of(self.meta):
            found = meta.get("duration") if isinstance(meta, dict) else None
            return None if found is None else values.seconds(found)


def _chosen(members: dict[str, str]) -> list[str]:
    """Of one video's arrays, by their own names, those that are its features; or none, if that is unclear."""
    for pair in STREAMS:
        if all(stream in members for stream in pair):
            return [members[stream] for stream in pair]
    return [members[name] for name in _PLAIN_NAMES if name in members][:1]


def _archive_entries(path: str, stem: str, alone: bool) -> Iterable[tuple[str, Location]]:
    with contextlib.closing(arrays.Archive(path)) as archive, arrays.faults_of(path):
        members = archive.members()
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for member in members:
        group, _, name = member.rpartition("/")
        groups[group][name] = member
    one_each = len(groups) > 1 and len({name for group in groups.values() for name in group}) == 1
    one_name = len(groups) > 1 and len({group.rpartition("/")[2] for group in groups}) == 1
    for group, inside in groups.items():
        chosen = _chosen(inside)
        if not chosen and (one_each or (len(members) == 1 and not alone)):
            chosen = list(inside.values())
        if chosen:
            video = re.sub(r"/\w*feat(ure)?s?$", "", group)  # As in ID/i3d_features/rgb
            video = video.rpartition("/")[0] if one_name and "/" in video and video == group else video
            yield video or stem, Location(tuple(Part(path, member) for member in chosen))
        else:
            yield from ((member, Location((Part(path, member),))) for member in inside.values())


def _other_stream(name: str) -> list[str]:
    stem, suffix = os.path.splitext(name)
    video, _, stream = stem.rpartition("_")
    return [
        f"{video}_{other}{suffix}" for pair in STREAMS if stream in pair for other in pair if other != stream
    ]


def _entries(path: str) -> Iterable[tuple[str, Location]]:
    """Each video of a file or folder, under its path inside that."""
    if alone := not storage.is_folder(path):
        storage.open_read(path).close()
        folder, name = os.path.split(path)
        beside = [*_other_stream(name), os.path.splitext(name)[0] + ".meta.json"]
        names = [name, *(other for other in beside if storage.exists(storage.join(folder, other)))]
    else:
        folder, names = path, storage.visible_files(path)
    present = set(names)
    formats = {name: entry for name in names if (entry := format_of(name))}
    usable = [name for name, entry in formats.items() if not entry.last_resort] or list(formats)
    if not usable:
        if pickles := [name for name in names if storage.suffix(name) in arrays.PICKLES]:
            raise arrays.pickle_error(storage.join(folder, pickles[0]))
        raise DvcError(
            f"{path}: no features here ({', '.join(FEATURE_FORMATS)}); "
            "`dvc-tf extract` makes them from videos"
        )
    for name in usable:
        file, stem = storage.join(folder, name), os.path.splitext(name)[0]
        if formats[name].read:
            meta = storage.join(folder, f"{stem}.meta.json") if f"{stem}.meta.json" in present else None
            yield stem, Location((Part(file),), meta)
            continue
        try:
            yield from _archive_entries(file, stem, alone)
        except DvcError as error:
            if alone:
                raise
            logger.warning("%s", error)  # It may hold many videos, which will only seem to be missing.
            yield stem, Location(fault=str(error))


def _join_streams(found: dict[str, Location]) -> None:
    for first, second in STREAMS:
        stems = [
            {name.removesuffix(f"_{stream}") for name in found if name.endswith(f"_{stream}")}
            for stream in (first, second)
        ]
        paired = stems[0] & stems[1]
        for stem in sorted((stems[0] | stems[1]) - found.keys()):
            a, b = f"{stem}_{first}", f"{stem}_{second}"
            if stem in paired:
                one, other = found.pop(a), found.pop(b)
                found[stem] = Location(one.parts + other.parts, one.meta, one.fault or other.fault)
            elif paired:
                has, lacks = (a, b) if a in found else (b, a)
                place = found[has].parts[0] if found[has].parts else has
                found[stem] = Location(fault=f"{place}: video {stem}: its other stream, {lacks}, is missing")


def _shorten(found: dict[str, Location]) -> dict[str, Location]:
    """Drop side files, and the kind that ends every name. What `extract` wrote is named after its video."""
    if any(location.meta for location in found.values()):
        return found
    videos = {KIND.sub("", name) for name in found}
    kept = {
        n: at for n, at in found.items() if not (_SIDE_FILE.search(n) and _SIDE_FILE.sub("", n) in videos)
    }
    kinds = {kind[0] if (kind := KIND.search(name)) else "" for name in kept}
    if len(found) > 1 and len(kinds) == 1:
        return {KIND.sub("", name): location for name, location in kept.items()}
    return kept


def find_videos(paths: Sequence[str]) -> dict[str, Location]:
    """Every video in these folders and files, by id."""
    by_base: dict[str, list[tuple[str, Location]]] = defaultdict(list)
    for path in paths:
        for name, location in _entries(path):
            by_base[name.rpartition("/")[2]].append((name, location))
    found: dict[str, Location] = {}
    for base, entries in by_base.items():
        found[base] = entries[0][1]
        if len(entries) > 1:
            places = [str(location.parts[0] if location.parts else name) for name, location in entries[:2]]
            apart, advice = dict(entries), "keep one"
            if len(apart) == len(entries):
                found.update(apart)
                if base in apart and all(location.meta for location in apart.values()):
                    continue  # `extract` gave one of them this very name.
                advice = f"name its folder in the labels, as in {max(apart, key=len)}, {advice}"
            found[base] = Location(
                fault=f"{places[0]}: video {base}: {places[1]} has features for it too; {advice}, "
                "or give each folder its own --features and pass --join-features"
            )
    _join_streams(found)
    return dict(sorted(_shorten(found).items()))
