"""A SmolVLM checkpoint as a frame captioner that is driven one token at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16.
import numpy as np
import safetensors
import tensorflow as tf
import tokenizers
from PIL import Image

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.hub.download import CONFIG, PREPROCESSOR, TOKENIZER
from dvc_tf.pretrained.networks import Cache, ImageEncoder, LanguageModel
from dvc_tf.video.encoders import View

QUESTION = "Describe this image briefly."
OPENING = " The image shows"
"""Put in the model's mouth and left out of the caption, so that what follows names what is to be seen."""
END = "<end_of_utterance>"
BEFORE_IMAGE = "<|im_start|>User:<fake_token_around_image><global-img>"
AFTER_IMAGE = f"<fake_token_around_image>{QUESTION}{END}\nAssistant:{OPENING}"


class SmolVlm:
    """Each frame is squeezed into one square, as the family sees video frames."""

    def __init__(self, folder: Path, shards: Sequence[str]) -> None:
        config, image = storage.read_json(folder / CONFIG), storage.read_json(folder / PREPROCESSOR)
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # The library raises the base class.
            raise DvcError(f"{folder / TOKENIZER}: not a tokenizer: {error}") from error
        self._tokenizer: Any = getattr(tokenizer, "compile", lambda: tokenizer)()  # New in tokenizers 1.0.
        weights = {name: value for shard in shards for name, value in _read_weights(folder / shard).items()}
        try:
            self._eyes, self._language = ImageEncoder(config, weights), LanguageModel(config, weights)
            mean, std = tuple(image["image_mean"]), tuple(image["image_std"])
            self._view = View(
                self._eyes.image_size, None, Image.Resampling(image.get("resample", 1)), mean, std
            )
            [self.end_token] = self._encode(END)
            self._before, self._after = (
                self._language.embed(self._encode(x)) for x in (BEFORE_IMAGE, AFTER_IMAGE)
            )
        except (LookupError, TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
            raise DvcError(f"{folder}: its files do not make a SmolVLM: {repr(error)[:200]}") from error

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), skip_special_tokens=True)

    def see(self, frame: np.ndarray) -> tf.Tensor:
        """[L, C]: the image tokens of an RGB uint8 frame. This is most of the work."""
        return self._eyes(tf.constant(self._view(frame)))

    def start(self, images: Sequence[tf.Tensor], rows: Sequence[int]) -> tuple[np.ndarray, Cache]:
        """First-token log-probabilities [N, V] and the state, for N sentences about `images[rows[n]]`."""
        prompts = tf.stack([tf.concat([self._before, image, self._after], 0) for image in images])
        log_probs, cache = self._language(prompts)
        return log_probs.numpy()[list(rows)], self.keep(cache, rows)

    def step(self, tokens: Sequence[int], cache: Cache) -> tuple[np.ndarray, Cache]:
        """The same after one more token [N]."""
        log_probs, cache = self._language(self._language.embed(list(tokens))[:, None], cache)
        return log_probs.numpy(), cache

    def keep(self, cache: Cache, rows: Sequence[int]) -> Cache:
        """The state of the sentences `rows`, which may repeat."""
        indices = tf.constant(list(rows))
        return [(tf.gather(keys, indices), tf.gather(contents, indices)) for keys, contents in cache]


def _read_weights(path: Path) -> dict[str, tf.Tensor]:
    """float32 tensors, kernels turned to [in, out]. One is converted at a time, which halves the peak."""
    weights = {}
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            for name in list(file.keys()):
                value = tf.constant(file.get_tensor(name).astype(np.float32, copy=False))
                weights[name] = tf.transpose(value) if value.ndim == 2 and "embed" not in name else value
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise DvcError(f"{path}: not readable as safetensors ({error}); download it again") from error
    return weights
