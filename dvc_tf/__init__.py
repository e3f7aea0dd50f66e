"""Dense video captioning: find the events in a video and write a sentence for each.

`load` gives a model to caption videos with, and each command of `dvc-tf` is a function here. They are
imported on first use, so `import dvc_tf` is instant.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from dvc_tf.errors import DvcError

if TYPE_CHECKING:
    from dvc_tf.captioning.pretrained.describer import Describer
    from dvc_tf.workflows.adapt import adapt
    from dvc_tf.workflows.caption import caption
    from dvc_tf.workflows.convert import convert
    from dvc_tf.workflows.demo import demo
    from dvc_tf.workflows.evaluate import evaluate
    from dvc_tf.workflows.export import export
    from dvc_tf.workflows.extract import extract
    from dvc_tf.workflows.load import load
    from dvc_tf.workflows.predict import predict
    from dvc_tf.workflows.preprocess import preprocess
    from dvc_tf.workflows.reproduce import reproduce
    from dvc_tf.workflows.review import review
    from dvc_tf.workflows.search import search
    from dvc_tf.workflows.serve import serve
    from dvc_tf.workflows.train import train

__all__ = [
    "Describer",
    "DvcError",
    "adapt",
    "caption",
    "convert",
    "demo",
    "evaluate",
    "export",
    "extract",
    "load",
    "predict",
    "preprocess",
    "reproduce",
    "review",
    "search",
    "serve",
    "train",
]

# Each library reads its switch as it loads. Every command, program and Beam worker passes here first.
_NO_TELEMETRY = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ENABLE_RUNTIME_UPTIME_TELEMETRY": "0",  # TensorFlow
}
os.environ.update({name: os.environ.get(name) or off for name, off in _NO_TELEMETRY.items()})


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "captioning.pretrained.describer" if name == "Describer" else f"workflows.{name}"
    return getattr(importlib.import_module(f"dvc_tf.{module}"), name)
