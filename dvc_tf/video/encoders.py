"""Pretrained frame encoders: which files they need, how they see a frame, and how to run them."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download

SHORT_NAMES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2": "facebook/dinov2-small",
    "siglip": "google/siglip-base-patch16-224",
}
RESNET_WIDTHS = {"resnet18": 512, "resnet34": 512, "resnet50": 2048, "resnet101": 2048, "resnet152": 2048}
CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
BATCH = 8

Encode = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]


@dataclass(frozen=True)
class View:
    """The publisher's preparation of an image.

    The shorter side is scaled to `shorter` and the middle `side` x `side` is cut out. Without `shorter`,
    the whole image is squeezed into that square.
    """

    side: int
    shorter: int | None
    resample: Image.Resampling
    mean: tuple[float, ...]
    std: tuple[float, ...]
    round_offset: bool = False  # timm rounds an odd margin to even, and transformers rounds it down.

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        image = Image.fromarray(frame)
        if self.shorter is None:
            image = image.resize((self.side, self.side), self.resample)
        else:
            width, height = (self.shorter * length // min(image.size) for length in image.size)
            margins = (width - self.side) / 2, (height - self.side) / 2
            left, top = (round(margin) if self.round_offset else int(margin) for margin in margins)
            image = image.resize((width, height), self.resample)
            image = image.crop((left, top, left + self.side, top + self.side))
        mean, std = np.array([self.mean, self.std], np.float32)
        return (np.asarray(image, np.float32) / 255 - mean) / std


@dataclass(frozen=True)
class Model:
    """A pretrained encoder on disk. `heads` and `epsilon` belong to transformers."""

    folder: Path
    family: str
    width: int
    view: View
    fingerprint: str
    heads: int = 0
    epsilon: float = 1e-6


def find(name: str, revision: str | None = None) -> Model:
    """Fetch and describe an encoder, without TensorFlow. An unknown kind is refused before its weights."""
    path = download.find_model(name, [CONFIG], revision) / CONFIG
    config = storage.read_json(path)
    kind = str(config.get("architecture") or config.get("model_type")) if isinstance(config, dict) else None
    if kind not in (*RESNET_WIDTHS, "dinov2", "siglip"):
        known = ", ".join(RESNET_WIDTHS)
        raise DvcError(
            f"{name}: a model of kind {kind}; the known kinds are timm's {known}, DINOv2 and SigLIP"
        )
    files = [CONFIG, download.WEIGHTS, *([] if kind in RESNET_WIDTHS else [PREPROCESSOR])]
    folder = download.find_model(name, files, revision)
    try:
        return _describe(folder, kind, config, download.fingerprint(folder, files))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DvcError(f"{folder}: the model's settings are not those of a {kind}: {error!r}") from error


def _describe(folder: Path, kind: str, config: dict[str, Any], fingerprint: str) -> Model:
    if kind in RESNET_WIDTHS:
        timm = config["pretrained_cfg"]
        side, resample = timm["input_size"][-1], Image.Resampling[timm["interpolation"].upper()]
        view = View(
            side, int(side / timm["crop_pct"]), resample, tuple(timm["mean"]), tuple(timm["std"]), True
        )
        return Model(folder, "resnet", RESNET_WIDTHS[kind], view, fingerprint)
    image = storage.read_json(folder / PREPROCESSOR)
    if kind == "dinov2":
        side, shorter = image["crop_size"]["height"], image["size"]["shortest_edge"]
    else:
        side, shorter, config = image["size"]["height"], None, config.get("vision_config", {})
    resample = Image.Resampling(image["resample"])
    view = View(side, shorter, resample, tuple(image["image_mean"]), tuple(image["image_std"]))
    width, heads = config.get("hidden_size", 768), config.get("num_attention_heads", 12)
    return Model(folder, kind, width, view, fingerprint, heads, config.get("layer_norm_eps", 1e-6))


@functools.lru_cache(maxsize=1)
def load(model: Model) -> Encode:
    """A function from RGB frames to one float32 [width] row for each."""
    runtime.load_tensorflow()
    import tensorflow as tf

    from dvc_tf.hub import resnet, vit

    weights = download.read_weights(model.folder, lambda name: not name.startswith("text_model."))
    side = model.view.side
    try:
        if model.family == "resnet":
            network = resnet.resnet(weights)
        else:
            build = vit.dinov2 if model.family == "dinov2" else vit.siglip
            network = build(weights, side, model.heads, model.epsilon)
        run = tf.function(network, autograph=False).get_concrete_function(
            tf.TensorSpec([None, side, side, 3])
        )
    except (KeyError, ValueError) as error:
        cause = repr(error)[:200]
        raise DvcError(f"{model.folder}: the weights do not fit a plain {model.family}: {cause}") from error

    def encode(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        images = map(model.view, frames)
        while batch := list(itertools.islice(images, BATCH)):
            yield from run(tf.constant(np.stack(batch))).numpy()

    return encode
