"""A video's feature rows, and the origin that says how to make them again."""

import functools
import os

import numpy as np

from dvc_tf import progress
from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.media import decode, encoders
from dvc_tf.records.origin import FORMAT_VERSION, Origin, check_fps
from dvc_tf.storage import PathLike

DEFAULT_FPS = 1.0
KEPT_ENCODERS = 4
MAX_FEATURE_BYTES = 2**31


def make_origin(encoder: PathLike = "best", fps: float = DEFAULT_FPS) -> Origin:
    """Describe a way of extracting, fetching the encoder if need be.

    `encoder` is "best", a name in the table of encoders, a Hugging Face id or a folder.
    """
    check_fps(fps)
    name = encoders.BEST if encoder == "best" else os.fspath(encoder)
    if entry := encoders.ENCODERS.get(name):
        if entry.source is None:
            return Origin(FORMAT_VERSION, name, float(fps), entry.load().WIDTH)
        name = entry.source
    if os.path.isdir(os.path.expanduser(name)):
        name = os.path.abspath(os.path.expanduser(name))
    elif os.path.basename(name) == name:
        known = ", ".join(encoders.ENCODERS)
        raise DvcError(f"{name}: no such encoder; give best, one of {known}, a Hugging Face id or a folder")
    model = encoders.find(name)
    revision, precision = download.revision_of(model.folder), encoders.precision_of(model)
    return Origin(FORMAT_VERSION, name, float(fps), model.width, model.fingerprint, revision, precision)


def extract_features(
    path: PathLike, origin: Origin | None, watch: decode.Watch | None = None
) -> tuple[np.ndarray, float]:
    """A video's rows, float32 [T, D] and spread evenly over it, and its duration in seconds.

    `watch` is shown every frame of the video.
    """
    if origin is None:
        raise DvcError(
            f"{path}: the model's features were not made by `dvc-tf extract`, so it cannot read a video; "
            "give it a feature file that was made as its training features were"
        )
    origin.check()
    duration = decode.probe(path).duration
    times = decode.row_times(duration, origin.fps)
    if len(times) * origin.width * 4 > MAX_FEATURE_BYTES:
        raise DvcError(
            f"{path}: its {len(times):,} rows would exceed 2 GiB; lower the rate or split the video"
        )
    rows = load_encoder(origin)(frame for _, frame in decode.frames_at(path, times, watch))
    name = os.path.basename(path)
    with progress.bar(name, len(times), rows, unit="frame", delay=2) as shown:
        features = np.fromiter(shown, np.dtype((np.float32, (origin.width,))))
    if not np.isfinite(features).all():
        raise DvcError(f"{path}: the encoder {origin.encoder} gave values that are not finite")
    return features, duration


def load_encoder(origin: Origin) -> encoders.Encode:
    """The origin's encoder, checked against its fingerprint. The latest few stay loaded."""
    if (model := model_of(origin)) is None:
        module = encoders.ENCODERS[origin.encoder].load()
        width, encode = module.WIDTH, module.encode
    else:
        width, encode = model.width, _loaded(model, model.fingerprint, origin.precision)
    if width != origin.width:
        raise DvcError(f"{origin.encoder}: it gives {width} channels, but the origin says {origin.width}")
    return encode


def model_of(origin: Origin) -> encoders.Model | None:
    """The pretrained model that made these features, if one did."""
    entry = encoders.ENCODERS.get(origin.encoder)
    if entry and entry.source is None:
        return None
    return _pinned(origin.encoder, origin.revision, origin.fingerprint)


@functools.lru_cache(maxsize=KEPT_ENCODERS)
def _loaded(model: encoders.Model, fingerprint: str, precision: str | None) -> encoders.Encode:
    return encoders.load(model, precision)


@functools.lru_cache(maxsize=KEPT_ENCODERS)
def _pinned(name: str, revision: str | None, fingerprint: str | None) -> encoders.Model:
    try:
        model = encoders.find(name, revision)
    except DvcError as error:
        if revision is None:
            raise
        try:  # A mirror or a cache may hold the same files under a later commit.
            model = encoders.find(name)
        except DvcError:
            raise error from None
    if model.fingerprint != fingerprint:
        raise DvcError(
            f"{model.folder}: this is not the {name} that made the features: its weights or settings differ. "
            f"Put the original in a folder of its name below ${download.MODELS_VARIABLE}"
        )
    return model
