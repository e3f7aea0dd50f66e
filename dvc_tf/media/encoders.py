"""The table of frame encoders, and how to run one.

An entry with no `source` needs no weights: its module has `WIDTH` and `encode(frames)`. Any other names a
module that describes a family of networks (see `dvc_tf.hub.xclip`):

    KINDS                            the `model_type` or `architecture` values of config.json that it takes
    describe(config, preprocessor)   the width of a row, and the `View` of a frame
    pictures(graph, config, view)    the graph from images to rows
    texts(graph, config, tokens)     optional, with TEXT_TOKENS: the graph from texts to rows
    INT8, HAS_PREPROCESSOR           optional: False and True
"""

import functools
import importlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download
from dvc_tf.hub.download import CONFIG, PREPROCESSOR, TOKENIZER, WEIGHTS
from dvc_tf.storage import digests

if TYPE_CHECKING:
    from dvc_tf.hub.view import View


class Entry(NamedTuple):
    module: str
    source: str | None = None

    def load(self) -> ModuleType:
        return importlib.import_module(self.module)


ENCODERS = {
    "xclip": Entry("dvc_tf.hub.xclip", "microsoft/xclip-base-patch32"),
    "siglip": Entry("dvc_tf.hub.siglip", "google/siglip-base-patch16-224"),
    "dinov2": Entry("dvc_tf.hub.dinov2", "facebook/dinov2-small"),
    "resnet18": Entry("dvc_tf.hub.resnet", "timm/resnet18.a1_in1k"),
    "resnet50": Entry("dvc_tf.hub.resnet", "timm/resnet50.a1_in1k"),
    "pixels": Entry("dvc_tf.media.pixels"),
}
BEST = "xclip"
WEAKER = ("dinov2", "resnet18", "resnet50", "pixels")
"""They have learnt from no text, so a captioner may do better with BEST. SigLIP is as good as that."""
BATCH = 8

Encode = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]
EncodeText = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Model:
    """A pretrained encoder on disk."""

    name: str
    folder: Path
    kind: str
    family: ModuleType
    files: tuple[str, ...]
    width: int
    view: "View"

    @functools.cached_property
    def fingerprint(self) -> str:
        return digests.of_files(self.folder / file for file in sorted(self.files))


def is_weaker(name: object) -> bool:
    """Whether the encoder that some features' origin names is one of WEAKER."""
    return any(name in (key, ENCODERS[key].source or key) for key in WEAKER)


def find(name: str, revision: str | None = None) -> Model:
    """Fetch and describe an encoder. An unknown kind is refused before its weights come."""
    config = storage.read_json(download.find_model(name, [CONFIG], revision) / CONFIG)
    kind = str(config.get("architecture") or config.get("model_type") if isinstance(config, dict) else None)
    modules = [entry.load() for entry in ENCODERS.values() if entry.source]
    families = {known: module for module in modules for known in module.KINDS}
    if kind not in families:
        raise DvcError(f"{name}: a model of kind {kind}; the known kinds are {', '.join(families)}")
    family = families[kind]
    has_preprocessor = getattr(family, "HAS_PREPROCESSOR", True)
    files = (CONFIG, WEIGHTS, PREPROCESSOR) if has_preprocessor else (CONFIG, WEIGHTS)
    folder = download.find_model(name, files, revision)
    preprocessor = storage.read_json(folder / PREPROCESSOR) if has_preprocessor else {}
    try:
        return Model(name, folder, kind, family, files, *family.describe(config, preprocessor))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DvcError(f"{folder}: the model's settings are not those of a {kind}: {error!r}") from error


def precision_of(model: Model) -> str:
    """int8 or float32: what this machine runs the model in, unless an origin says otherwise."""
    from dvc_tf.hub import sessions

    return sessions.choose_precision(getattr(model.family, "INT8", False))


def load(model: Model, precision: str | None = None) -> Encode:
    """A function from RGB frames to one float32 [width] row for each."""
    from dvc_tf.hub import sessions

    config = storage.read_json(model.folder / CONFIG)
    session = sessions.load(
        [model.folder / WEIGHTS],
        f"{model.kind} picture encoder",
        lambda graph: [model.family.pictures(graph, config, model.view)],
        precision=precision or precision_of(model),
    )

    def encode(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        images = map(model.view, frames)
        while batch := list(itertools.islice(images, BATCH)):
            yield from session.run(None, {"images": np.stack(batch)})[0]

    return encode


def load_text(model: Model) -> EncodeText:
    """A function from an English text to a row of unit length, to compare with the frames' rows."""
    from dvc_tf.hub import files, graph, sessions

    family = model.family
    if not hasattr(family, "texts"):
        raise DvcError(f"{model.name} has no text side")
    tokenizer = files.read_tokenizer(
        download.find_model(model.name, [TOKENIZER], download.revision_of(model.folder))
    )
    config = storage.read_json(model.folder / CONFIG)
    session = sessions.load(
        [model.folder / WEIGHTS],
        f"{model.kind} text encoder",
        lambda net: [family.texts(net, config, net.input("tokens", graph.INTEGER, [1, "L"]))],
        getattr(family, "INT8", False),
    )

    def encode(text: str) -> np.ndarray:
        tokens = list(tokenizer.encode(text).ids)
        if len(tokens) > family.TEXT_TOKENS:
            raise DvcError(f"the text has {len(tokens)} tokens, and {model.name} reads {family.TEXT_TOKENS}")
        if hasattr(family, "PADDING_TOKEN"):
            tokens += [family.PADDING_TOKEN] * (family.TEXT_TOKENS - len(tokens))
        [[row]] = session.run(None, {"tokens": np.array([tokens], np.int64)})
        return row / np.linalg.norm(row)

    return encode
