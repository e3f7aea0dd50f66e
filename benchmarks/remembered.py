"""The pretrained models with their answers kept on disk, so that a second trial on a video takes seconds."""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from dvc_tf.captioning.pretrained import local
from dvc_tf.captioning.pretrained.captioner import load_models
from dvc_tf.captioning.pretrained.describer import Describer, Request, Wishes
from dvc_tf.captioning.pretrained.narrator import Models
from dvc_tf.captioning.pretrained.questions import Questioner
from dvc_tf.captioning.pretrained.witness import Witness
from dvc_tf.hub.smolvlm import SmolVlm, find_checkpoint


def _timed(name: str, arguments: tuple[Any, ...], call: Callable[..., Any]) -> tuple[Any, float]:
    began = time.process_time()
    return call(*arguments), time.process_time() - began


class Remembered:
    """An answer is known by its question alone: delete `folder` after a change to a network or a prompt."""

    def __init__(self, folder: Path) -> None:
        self._call = joblib.Memory(folder, verbose=0).cache(_timed, ignore=["call"])
        self._saved = 0.0

    def cpu_seconds(self) -> float:
        """This process's, as if every answer had been worked out."""
        return time.process_time() + self._saved

    def keep(self, name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def kept(*arguments: Any) -> Any:
            began = time.process_time()
            answer, seconds = self._call(name, arguments, call)
            self._saved += seconds - (time.process_time() - began)
            return answer

        return kept

    def models(self) -> Models:
        real = load_models(None, None, Wishes())
        row = self.keep("encode", lambda frame: next(real.encode([frame])))

        def encode(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            return map(row, frames)

        questioner: Any = Questioner(SmolVlm(find_checkpoint(local.DEFAULT_MODEL)))
        for method in ("choose", "finish", "next_words"):
            setattr(questioner, method, self.keep(method, getattr(questioner, method)))
        encode_text = self.keep("encode_text", real.encode_text)
        describer = _Describer(self.keep("describe", real.describer.describe))
        witness = Witness(questioner, encode, encode_text)
        return Models(encode, encode_text, self.keep("detect", real.detect), describer, witness)


class _Describer(Describer):
    def __init__(self, describe: Callable[[Request], list[str]]) -> None:
        super().__init__(Wishes())
        self._describe = describe

    def describe(self, request: Request) -> list[str]:
        """The local model reads none of what is left out."""
        return self._describe(request._replace(earlier="", measured="", close_up=None))
