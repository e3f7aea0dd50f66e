"""The frame encoder's part in a search: rows for videos that have none, and a text's rows to compare with."""

import contextlib
import io
import logging
import math
import os
from collections.abc import Callable, Mapping

import numpy as np

from dvc_tf import progress, storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.features import arrays, folder
from dvc_tf.hub import download
from dvc_tf.media import encoders, features, sources
from dvc_tf.media.container import probe
from dvc_tf.media.shots import ShotCounter
from dvc_tf.moments.rows import Rows
from dvc_tf.moments.words import everyday_sentences
from dvc_tf.records.origin import ORIGIN, Origin
from dvc_tf.storage import digests

logger = logging.getLogger("dvc_tf.search")

PART_WORDS, MOST_PARTS = 6, 8
FEW_WORDS, OPENING = 2, "a video of"
"""The encoder has learnt from sentences. Without an opening, "a man" fits a shop worse than "a dog" does."""
ADVICE = "dvc-tf extract VIDEOS --encoder best --out NEW_FOLDER"


def _model(origin: Origin) -> encoders.Model | None:
    """The same commit has the same weights, and hashing them takes as long as reading 500 hours of rows."""
    if revision := origin.revision:
        with contextlib.suppress(DvcError):
            model = encoders.find(origin.encoder, revision)
            if download.revision_of(model.folder) == revision:
                return model
    return features.model_of(origin)


def text_encoder(origin: Origin, place: str) -> encoders.EncodeText:
    """An encoder that is known to have no text side is refused before it would be downloaded."""
    name = origin.encoder
    known = [entry.load() for key, entry in encoders.ENCODERS.items() if name in (key, entry.source)]
    model = _model(origin) if all(hasattr(family, "texts") for family in known) else None
    if model is None or not hasattr(model.family, "texts"):
        raise DvcError(f"{place}: its features come from {name}, which reads no text; run `{ADVICE}`")
    return encoders.load_text(model)


def parts(text: str) -> list[str]:
    """Overlapping runs of a few words. The encoder attends to little of a long text."""
    words = text.split()
    count = min(MOST_PARTS, 1 + math.ceil(max(0, len(words) - PART_WORDS) / (PART_WORDS / 2)))
    size = min(len(words), max(PART_WORDS, math.ceil(len(words) / count)))
    return [
        " ".join(words[at : at + size]) for at in np.linspace(0, len(words) - size, count).round().astype(int)
    ]


def _everyday_row(encode: encoders.EncodeText, origin: Origin, cache: str) -> np.ndarray:
    sentences = everyday_sentences()
    name = digests.short(repr((origin.fingerprint or origin.encoder, origin.width, sentences)).encode())
    path = os.path.join(cache, f"everyday-{name}.npy")
    with contextlib.suppress(DvcError, ValueError):
        return arrays.read_npy_file(path)
    row = np.mean([encode(text) for text in progress.bar("Preparing", iterable=sentences, delay=2)], 0)
    np.save(data := io.BytesIO(), row)
    storage.write_bytes(path, data.getvalue())
    return row


def query_maker(origin: Origin, place: str, cache: str) -> Callable[[str], np.ndarray]:
    """A function from a text to rows [1 + parts, D] of unit length: the whole, then its `parts`.

    Some pictures lie near every text. Each row has what all texts share taken out, so that these win nothing.
    """
    encode = text_encoder(origin, place)
    everyday = _everyday_row(encode, origin, cache)

    def queries(text: str) -> np.ndarray:
        if len(text.split()) <= FEW_WORDS:
            text = f"{OPENING} {text}"
        own = [encode(part) for part in parts(text)]
        whole = np.mean(own, 0)
        if len(own) > 1:
            with contextlib.suppress(DvcError):  # It is longer than the encoder reads.
                whole = encode(text)
        rows = np.array([whole, *own], np.float32) - everyday
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-6))

    return queries


def _is_built(place: str, digest: str) -> bool:
    stem = os.path.join(place, digest)
    rows = stem + folder.ROWS
    return os.path.exists(stem + folder.META) and os.path.exists(rows) and arrays.is_whole_npy(rows)


def _forget_earlier(place: str, videos: Mapping[str, str]) -> None:
    """Remove the rows of what stood at these videos' paths before."""
    paths, current = set(videos), set(videos.values())
    for name in os.listdir(place):
        digest = name.removesuffix(folder.META)
        if (
            digest != name
            and digest not in current
            and folder.read_meta(place, digest).get("source") in paths
        ):
            for ending in (folder.META, folder.ROWS):
                storage.discard(os.path.join(place, digest + ending))


def _build(place: str, origin: Origin, videos: Mapping[str, str], fault: Callable[[DvcError], None]) -> None:
    seconds = {}
    for path, digest in progress.bar("Checking", len(videos), videos.items(), unit="video", delay=2):
        try:
            if not _is_built(place, digest):
                sources.check_name(path)
                seconds[path] = probe(path).duration
        except DvcError as error:
            fault(error)
    if not seconds:
        return
    logger.info("Reading %d new video%s, once, into %s", len(seconds), "s" * (len(seconds) > 1), place)
    features.load_encoder(origin)
    _forget_earlier(place, videos)
    with progress.bar("Reading", sum(seconds.values()), bar_format=progress.SHARE) as bar:
        for path, duration in seconds.items():
            if not _is_built(place, videos[path]):  # It may be a copy of the one before.
                try:
                    rows, _ = features.extract_features(path, origin, counter := ShotCounter())
                except DvcError as error:
                    fault(error)
                else:
                    folder.write_video(place, videos[path], path, rows, duration, counter.shots)
            bar.update(duration)


def rows_of(videos: Mapping[str, str], cache: str, fault: Callable[[DvcError], None]) -> dict[str, Rows]:
    """The rows of each readable video, given the digest of each path.

    They are kept under that digest, so a video that has moved keeps them and one that is replaced does not.
    """
    model = encoders.find(str(encoders.ENCODERS[encoders.BEST].source))
    place = os.path.join(cache, f"pictures-{(download.revision_of(model.folder) or model.fingerprint)[:16]}")
    os.makedirs(place, exist_ok=True)
    if not os.path.exists(note := os.path.join(place, ORIGIN)):
        storage.write_json(note, features.make_origin().to_json())
    origin = Origin.of(storage.read_json(note) | {"encoder": model.name})
    lacking = {path for path, digest in videos.items() if not _is_built(place, digest)}
    if lacking:
        with storage.taking_turns(note):
            storage.remove_temporaries(place)
            _build(place, origin, videos, fault)
    failed = {path for path in lacking if not _is_built(place, videos[path])}
    return {path: Rows(os.path.join(place, videos[path]), origin) for path in videos if path not in failed}
