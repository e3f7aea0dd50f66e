"""Read a checkpoint's weights and tokenizer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import tokenizers

from dvc_tf.errors import DvcError
from dvc_tf.hub.download import TOKENIZER


class Weights:
    """The tensors of some safetensors files, by name. Each is read when asked for, as float32."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files: dict[str, Path] = {}
        for path in files:
            try:
                with safetensors.safe_open(path, framework="numpy") as file:
                    self._files |= dict.fromkeys(file.keys(), path)
            except (safetensors.SafetensorError, OSError) as error:
                raise DvcError(f"{path}: not readable as safetensors ({error}); download it again") from error

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> np.ndarray:
        import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, and is slow to import.

        # Opened anew each time, so that the pages of a file of gigabytes do not pile up in memory.
        with safetensors.safe_open(self._files[name], framework="numpy") as file:
            return file.get_tensor(name).astype(np.float32, copy=False)

    def get(self, name: str) -> np.ndarray | None:
        return self[name] if name in self._files else None

    def layers(self, prefix: str) -> list[str]:
        """`prefix`.0, `prefix`.1 and so on, as far as the checkpoint has them."""
        below = (name.removeprefix(prefix + ".") for name in self._files if name.startswith(prefix + "."))
        numbers = {name.split(".")[0] for name in below}
        if not numbers:
            raise KeyError(prefix)
        return [f"{prefix}.{number}" for number in range(len(numbers))]


def read_tokenizer(folder: Path, whole: bool = False) -> Any:
    """With `whole` it neither pads nor cuts a text, whatever its file says."""
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
    except Exception as error:  # The library raises the base class.
        raise DvcError(f"{folder / TOKENIZER}: not a tokenizer: {error}") from error
    if whole:
        tokenizer.no_padding()
        tokenizer.no_truncation()
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # New in tokenizers 1.0.
