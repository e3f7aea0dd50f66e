"""One video goes by several names: with or without `v_`, a folder or a file extension.

Ids are text, are case-sensitive, and are never cut to a fixed length.
"""

import functools
import locale
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

_EXTENSION = re.compile(
    r"(?<=.)\.(3gp|asf|avi|flv|gif|h264|m2ts|m4v|mkv|mov|mp4|mpe?g|mts|mxf|ogv|ts|vob|webm|wmv|y4m"
    r"|264|265|3g2|avc|dav|divx|dv|f4v|h265|hevc|m2t|m2v|mjpe?g|ogm|qt|rm|rmvb|wtv)$",
    re.IGNORECASE,
)
_MOST_PARTS = 16
_LANGUAGE = re.compile(r"(?<=.)\.([a-z]{2,3})([-_][\w-]+)?$")
_LANGUAGES = {name.partition("_")[0] for name in locale.locale_alias if "_" in name} | {"eng"}


def without_extension(name: str) -> str:
    return _EXTENSION.sub("", name)


def _plain(name: str) -> str:
    return without_extension(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _base(name: str) -> str:
    return _plain(name).rpartition("/")[2]


def _prefixed(name: str) -> str:
    return "v_" + _base(name)


def _tail(name: str, parts: int) -> str:
    return "/".join(_plain(name).split("/")[-parts:])


def _steps(names: Iterable[str]) -> list[tuple[Callable[[str], str], Callable[[str], str]]]:
    """Pairs of keys, of a wanted and of an available name, from the strictest match to the loosest."""
    depth = 1 + max((name.count("/") + name.count("\\") for name in names), default=0)
    tails = [functools.partial(_tail, parts=parts) for parts in range(min(depth, _MOST_PARTS), 0, -1)]
    return [(_plain, _plain), *((tail, tail) for tail in tails), (_prefixed, _base), (_base, _prefixed)]


def _groups(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def _conflict(first: str, second: str) -> bool:
    """Whether both names give a folder, and neither path is the end of the other."""
    a, b = "/" + _plain(first).removeprefix("./"), "/" + _plain(second).removeprefix("./")
    return a.count("/") > 1 and b.count("/") > 1 and not (a.endswith(b) or b.endswith(a))


def match_ids(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """Map each wanted id that has a match to its available id, one to one and in `wanted`'s order.

    Exact matches come first. An id that fits two others equally well is left out.
    """
    order, free = list(dict.fromkeys(wanted)), set(available)
    matches = {name: name for name in order if name in free}
    free -= matches.keys()
    for wanted_key, available_key in _steps([*order, *free]):
        if len(matches) == len(order):
            break
        offers = _groups(free, available_key)
        for key, names in _groups((name for name in order if name not in matches), wanted_key).items():
            if len(names) == 1 and len(offers.get(key, ())) == 1 and not _conflict(names[0], offers[key][0]):
                matches[names[0]] = offers[key][0]
                free.remove(offers[key][0])
    return {name: matches[name] for name in order if name in matches}


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name without its video extension, unless only extensions tell two videos apart."""
    composed = {name: unicodedata.normalize("NFC", name) for name in names}
    short = {
        name: stem if sum(other != stem for other in group) < 2 else name
        for stem, group in _groups(set(composed.values()), without_extension).items()
        for name in group
    }
    return {name: short[spelling] for name, spelling in composed.items()}


def video_names(names: Sequence[str]) -> dict[str, str]:
    """The video that each file is named after. Folders and language tags stay only to tell files apart."""
    stems = [os.path.splitext(name)[0] for name in names]
    if len(set(bases := [stem.rpartition("/")[2] for stem in stems])) == len(set(stems)):
        stems = bases
    tags = {
        stem: _LANGUAGE.search(stem) if name.lower().endswith((".srt", ".vtt")) else None
        for name, stem in zip(names, stems, strict=True)
    }
    shared = len({tag[0] if tag else None for tag in tags.values()}) == 1
    bare = {
        stem: stem[: tag.start()] if tag and (tag[1] in _LANGUAGES or (shared and len(tag[1]) == 2)) else stem
        for stem, tag in tags.items()
    }
    counts = Counter(bare.values())
    stems = [bare[stem] if counts[bare[stem]] == 1 else stem for stem in stems]
    ids = short_names(stems)
    return {name: ids[stem] for name, stem in zip(names, stems, strict=True)}
