"""The table of output formats. A writer's module is imported when it is first used."""

import os
import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dvc_tf.errors import DvcError

if TYPE_CHECKING:
    from dvc_tf.formats.captions import Captions


@dataclass(frozen=True)
class Format:
    """`writer` names a function from `Captions` to the file's text, as "module:function"."""

    extension: str
    writer: str
    one_video: bool = False


FORMATS = {
    "text": Format(".txt", "dvc_tf.formats.labels.transcript:text"),
    "json": Format(".json", "dvc_tf.formats.labels.activitynet:caption_json"),
    "csv": Format(".csv", "dvc_tf.formats.labels.table:table"),
    "srt": Format(".srt", "dvc_tf.formats.labels.subtitles:srt", one_video=True),
    "vtt": Format(".vtt", "dvc_tf.formats.labels.subtitles:vtt", one_video=True),
    "chapters": Format(".chapters.txt", "dvc_tf.formats.labels.chapters:chapters", one_video=True),
    "html": Format(".html", "dvc_tf.formats.pages.page:page", one_video=True),
}


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise DvcError(f"{format}: no such format; give one of {', '.join(FORMATS)}")


def format_of(path: str | os.PathLike[str] | None) -> str | None:
    """The format with the longest extension that `path` ends in."""
    name = os.fspath(path or "").lower()
    fitting = (format for format, entry in FORMATS.items() if name.endswith(entry.extension))
    return max(fitting, key=lambda format: len(FORMATS[format].extension), default=None)


def render(captions: "Captions", format: str) -> str:
    check_format(format)
    if FORMATS[format].one_video and len(captions.videos) != 1:
        raise DvcError(f"{format} holds one video, and there are {len(captions.videos)}")
    return pkgutil.resolve_name(FORMATS[format].writer)(captions)
