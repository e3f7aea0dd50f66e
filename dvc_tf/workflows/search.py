"""Find the moments of an archive that fit a description."""

import contextlib
import logging
import os

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.folder import META, ROWS, own_files, read_origin
from dvc_tf.hub import download
from dvc_tf.media import encoders
from dvc_tf.media.features import model_of
from dvc_tf.moments.ranking import Moment, ScoredVideo, best_moments
from dvc_tf.records.origin import Origin

logger = logging.getLogger("dvc_tf.search")

MAX_TOP, MAX_CHARACTERS = 1000, 1000
_ADVICE = "dvc-tf extract VIDEOS --encoder best --out NEW_FOLDER"


def search(text: str, features: storage.PathLike, *, top: int = 10) -> list[Moment]:
    """The moments that fit `text` best, best first. No two overlap.

    Each has `video`, `start` and `end` in seconds, and `score`, a cosine. A video whose rows cannot be read
    is left out with a warning.

    Args:
        text: What can be seen, in English.
        features: A folder that `extract` wrote with an encoder that has a text side, such as "best".
        top: The most moments to return.
    """
    if not 1 <= top <= MAX_TOP:
        raise DvcError(f"--top must be from 1 to {MAX_TOP:,}, not {top}")
    if not 0 < len(text.strip()) <= MAX_CHARACTERS:
        raise DvcError(f"the text must have 1 to {MAX_CHARACTERS:,} characters, not {len(text.strip()):,}")
    if text != text.encode(errors="ignore").decode():
        raise DvcError("the text is not valid UTF-8")
    folder = os.fspath(features)
    origin, names = None, set()
    if any(name.endswith(META) for name in storage.list_files(folder)) and (origin := read_origin(folder)):
        names = {name for name in own_files(folder, origin) if not os.path.basename(name).startswith("._")}
    videos = sorted(name.removesuffix(ROWS) for name in names if name.endswith(ROWS))
    if origin is None or not any(video + META in names for video in videos):
        raise DvcError(f"{folder}: not a folder of extracted features; make one with `{_ADVICE}`")
    query = text_encoder(origin, folder)(text)
    scored = []
    for video in progress.bar("Searching", len(videos), videos, unit="video", delay=2):
        try:
            if video + META not in names:
                raise DvcError(f"{storage.join(folder, video + ROWS)}: its extraction is not finished")
            scored.append(ScoredVideo(folder, video, query, origin.fps))
        except DvcError as error:
            logger.warning("%s; it is not searched", error)
    if not scored:
        raise DvcError(f"{folder}: none of its videos can be read")
    return best_moments(scored, top)


def _model(origin: Origin) -> encoders.Model | None:
    """The same commit has the same weights, and hashing them takes as long as reading 500 hours of rows."""
    if revision := origin.revision:
        with contextlib.suppress(DvcError):
            model = encoders.find(origin.encoder, revision)
            if download.revision_of(model.folder) == revision:
                return model
    return model_of(origin)


def text_encoder(origin: Origin, folder: str) -> encoders.EncodeText:
    """An encoder that is known to have no text side is refused before it would be downloaded."""
    name = origin.encoder
    known = [entry.load() for key, entry in encoders.ENCODERS.items() if name in (key, entry.source)]
    model = _model(origin) if all(hasattr(family, "texts") for family in known) else None
    if model is None or not hasattr(model.family, "texts"):
        raise DvcError(f"{folder}: its features come from {name}, which reads no text; run `{_ADVICE}`")
    return encoders.load_text(model)
