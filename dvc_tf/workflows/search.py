"""Find the moments of an archive that fit a text."""

import contextlib
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats import places
from dvc_tf.formats.caption_files import VideoFiles
from dvc_tf.formats.features.folder import META
from dvc_tf.formats.label_file import REVIEWED, LabelFile
from dvc_tf.formats.labels import search_results
from dvc_tf.formats.pages.results import results_page
from dvc_tf.media.sources import name_files
from dvc_tf.moments import cache, handing
from dvc_tf.moments.archive import Archive, Contents, contents
from dvc_tf.moments.ranking import Moment, Ranking
from dvc_tf.moments.sentences import Store
from dvc_tf.records.origin import ORIGIN

logger = logging.getLogger("dvc_tf.search")

MAX_TOP, MAX_CHARACTERS = 1000, 1000


def search(
    text: str,
    features: storage.Paths,
    *,
    top: int = 10,
    clips: storage.PathLike | None = None,
    out: storage.PathLike | None = None,
    videos: storage.Paths | None = None,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
) -> list[Moment]:
    """The moments that fit `text`, best first, or none if nothing does. No two overlap.

    Each has `video`, `start` and `end` in seconds, and a `score` from 0 to 1. `matched` is the caption or
    speech that fits, `path` the video's file and `clip` its clip, or else None. What cannot be read is left
    out with a warning.

    Args:
        text: What can be seen or is said, in English; or exact words in any language.
        features: One path or several: videos, caption files, their folders, or folders of `extract`.
            What a search needs of videos and captions is built once, in the user's cache.
        top: The most moments to return.
        clips: A folder that gets each moment as a video.
        out: A page (.html) or a JSON file (.json) that gets the results.
        videos: Videos or their folder, to cut clips from. They are not searched.
        columns: A table's own names for video, start, end and sentence.
        fps: The rate of captions' times that are frames or timecodes.
    """
    _check(text, top, paths := storage.as_paths(features))
    given, files = [contents(path) for path in paths], VideoFiles(videos)
    inputs = [*(path for own in given for path in (*own.videos, *own.captions)), *files.data.values()]
    _check_outputs(given, clips, out, inputs)
    with opened(given, files, columns=columns, fps=fps) as archive:
        moments = handing.with_files(Ranking(archive, text).best(top), list(archive.videos), files)
    if clips is not None:
        moments = handing.write_clips(text, moments, os.fspath(clips), inputs)
    if out is not None and storage.suffix(out) == ".json":
        places.write_output(out, search_results.results_json(moments))
    elif out is not None:
        if unknown := [moment.video for moment in moments if moment.path is None]:
            logger.warning(
                "%s: %d results have no picture, such as %s; give --videos", out, len(unknown), unknown[0]
            )
        places.write_output(out, results_page(text, moments, os.fspath(out)))
    return moments


@contextlib.contextmanager
def opened(given: Sequence[Contents], files: VideoFiles, **hints: Any) -> Iterator[Archive]:
    """Builds what is new. `hints` are keywords of `read_annotations`."""
    known = name_files(storage.absolute(path) for own in given for path in own.videos) | files.data
    with cache.folder() as folder, Store(folder, known, **hints) as store:
        yield Archive(given, store, folder)


def _check(text: str, top: int, paths: Sequence[str]) -> None:
    if not 1 <= top <= MAX_TOP:
        raise DvcError(f"--top must be from 1 to {MAX_TOP:,}, not {top}")
    if not 0 < len(text.strip()) <= MAX_CHARACTERS:
        raise DvcError(f"the text must have 1 to {MAX_CHARACTERS:,} characters, not {len(text.strip()):,}")
    if text != text.encode(errors="ignore").decode():
        raise DvcError("the text is not valid UTF-8")
    if not paths:
        raise DvcError("give the videos, features or captions to search")


def _check_outputs(
    given: Sequence[Contents],
    clips: storage.PathLike | None,
    out: storage.PathLike | None,
    inputs: Sequence[str],
) -> None:
    if clips is not None:
        if os.path.exists(clips) and not os.path.isdir(clips):
            raise DvcError(f"{clips}: --clips needs a folder, and this is a file")
        for own in given:
            if os.path.join(os.path.realpath(clips), "").startswith(
                os.path.join(os.path.realpath(own.path), "")
            ):
                raise DvcError(
                    f"{clips}: the next search of {own.path} would find these clips; put them elsewhere"
                )
        storage.check_targets([storage.join(clips, "clip.mp4")], [])
    if out is not None:
        if storage.suffix(out) not in (".html", ".htm", ".json"):
            raise DvcError(f"{out}: --out takes a page (.html) or JSON (.json)")
        name = os.path.basename(places.followed(out))
        if name == ORIGIN or name.endswith((META, REVIEWED)):
            raise DvcError(f"{out}: features or corrections are kept under this name; give --out another")
        # An earlier search's results may lie in a folder that is searched.
        storage.check_targets(
            [out], [own.path for own in given if not own.is_folder] if _is_results(out) else inputs
        )


def _is_results(path: storage.PathLike) -> bool:
    with contextlib.suppress(DvcError):
        file = LabelFile(os.fspath(path))
        return file.suffix == ".json" and (file.json == [] or search_results.fits(file))
    return False
