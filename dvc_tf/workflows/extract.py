"""From videos to a folder of features."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError
from dvc_tf.records.origin import Origin
from dvc_tf.storage import PathLike

logger = logging.getLogger("dvc_tf.extract")


@dataclass(frozen=True)
class Extraction:
    """The ids extracted now, the ids that an earlier run had finished, and how their features are made."""

    extracted: tuple[str, ...]
    skipped: tuple[str, ...]
    origin: dict[str, Any]


def extract(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    encoder: PathLike | None = None,
    fps: float | None = None,
    beam_args: Sequence[str] = (),
) -> Extraction:
    """Write the features of the videos in `inputs` (files or folders) into the folder `out`.

    `encoder` and `fps` default to those that `out` was begun with, and else to the best encoder at one frame
    a second. Finished videos are skipped. If some videos cannot be read, all others are extracted, and then
    a DvcError names each with its cause.
    """
    from beam_jobs.extract import extract_videos
    from beam_jobs.options import pipeline_options
    from dvc_tf.formats.features import folder, placing
    from dvc_tf.media import sources

    options = pipeline_options(beam_args)
    videos = sources.find_videos(storage.as_paths(inputs))
    storage.check_outputs([out], videos.values())
    out = storage.absolute(out)
    origin = _origin(folder.read_origin(out), encoder, fps)
    with storage.locked(out):
        folder.write_origin(out, origin)
        placed, failed = placing.place(out, origin, videos)
        pending, skipped = {}, []
        present = set(storage.list_files(out))  # An object store lists a thousand names for one request.
        for video_id, source in progress.bar("Checking", len(placed), placed.items(), delay=2):
            try:
                sources.check_name(source)
                if video_id + folder.META in present and folder.is_finished(out, video_id, source):
                    skipped.append(video_id)
                else:
                    pending[video_id] = source
            except DvcError as error:
                failed[video_id] = str(error)
        if pending:
            logger.info("Encoding with %s at %g fps", origin.encoder, origin.fps)
            folder.write_origin(out, origin, pending)
            failed |= extract_videos(pending, origin, out, options)
            for place in {os.path.dirname(storage.join(out, video_id)) for video_id in pending}:
                storage.remove_temporaries(place)
    if failed:
        summary = f"{len(failed)} of {len(videos)} videos failed"
        if len(failed) != len(videos):
            summary += f"; the rest are in {out}"
        raise DvcError("\n  ".join([summary, *failed.values()]))
    return Extraction(tuple(pending), tuple(skipped), origin.to_json())


def _origin(stored: Origin | None, encoder: PathLike | None, fps: float | None) -> Origin:
    from dvc_tf.hub.sessions import PRECISION_VARIABLE
    from dvc_tf.media import features

    if stored is None:
        return features.make_origin(
            "best" if encoder is None else encoder, features.DEFAULT_FPS if fps is None else fps
        )
    fps = stored.fps if fps is None else fps
    origin = replace(stored, fps=fps) if encoder is None else features.make_origin(encoder, fps)
    # The folder's precision holds on any machine, and one that is unknown stays so.
    if stored.precision is None:
        return replace(origin, precision=None)
    return replace(origin, precision=os.environ.get(PRECISION_VARIABLE) or stored.precision)
