"""Whisper in CTranslate2. OpenAI's safetensors are converted once, without PyTorch, into the user's cache.

faster-whisper's ready-made weights would spare this module, but they could not be fetched to test.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import regex
from ctranslate2.specs import WhisperSpec
from faster_whisper import BatchedInferencePipeline, WhisperModel

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.hub import download, files, sessions
from dvc_tf.hub.download import CONFIG, PREPROCESSOR, TOKENIZER, WEIGHTS

VERSION = 1
"""Raise it with any change to the conversion, so that cached ones are made anew."""
GENERATION = "generation_config.json"
_FILES = (CONFIG, GENERATION, PREPROCESSOR, TOKENIZER, WEIGHTS)
_NO_SPACES = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Myanmar}\p{Khmer}\p{Tibetan}]")


class _Whisper(WhisperModel):
    def find_alignment(self, tokenizer: Any, text_tokens: list[list[int]], *rest: Any) -> Any:
        """faster-whisper splits words by the language that it was given, not by the one that it heard."""
        text = "".join(map(tokenizer.decode, text_tokens))
        tokenizer.language_code = "zh" if len(_NO_SPACES.findall(text)) > text.count(" ") else "en"
        return super().find_alignment(tokenizer, text_tokens, *rest)


def load(name: str) -> BatchedInferencePipeline:
    source = download.find_model(name, _FILES)
    digest = sessions.cache_key(VERSION, [source / file for file in _FILES])
    folder = sessions.cache_folder() / f"whisper-int8-{digest}"
    try:
        sessions.convert_once("Whisper", folder / TOKENIZER, lambda: _convert(source, folder))
        model = _Whisper(str(folder), "cpu", compute_type="int8", cpu_threads=runtime.thread_limit())
        return BatchedInferencePipeline(model)
    except OSError as error:
        cause = storage.write_error(folder, error)
        raise DvcError(f"{cause}; set XDG_CACHE_HOME to a writable folder") from error
    except (KeyError, TypeError, ValueError) as error:
        raise DvcError(f"{source}: not a multilingual Whisper: {repr(error)[:200]}") from error
    except RuntimeError as error:
        raise DvcError(f"{folder}: cannot load it ({error}); delete it, and it is made anew") from error


def _convert(source: Path, folder: Path) -> bytes:
    """Write all but the tokenizer, and return that."""
    spec = _spec(source)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
    with open(folder / "model.bin", "r+b") as weights:
        os.fsync(weights.fileno())
    storage.copy_file(source / PREPROCESSOR, folder / PREPROCESSOR)
    return storage.read_bytes(source / TOKENIZER)


def _spec(source: Path) -> WhisperSpec:
    config, generation = storage.read_json(source / CONFIG), storage.read_json(source / GENERATION)
    weights = files.Weights([source / WEIGHTS])

    def linear(part: Any, *names: str) -> None:
        """Several layers become one. Keys have no bias."""
        matrices = [weights[f"{name}.weight"] for name in names]
        part.weight = np.concatenate(matrices)
        part.bias = np.concatenate(
            [
                np.zeros(len(matrix), np.float32) if name.endswith("k_proj") else weights[f"{name}.bias"]
                for name, matrix in zip(names, matrices, strict=True)
            ]
        )

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(part: Any, name: str, *groups: str) -> None:
        for layer, group in zip(part.linear, groups, strict=True):
            linear(layer, *(f"{name}.{role}_proj" for role in group.split()))
        norm(part.layer_norm, f"{name}_layer_norm")

    sizes = ("encoder_layers", "encoder_attention_heads", "decoder_layers", "decoder_attention_heads")
    spec = WhisperSpec(*(config[size] for size in sizes))
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    for side, prefix in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        side.position_encodings.encodings = weights[f"{prefix}.embed_positions.weight"]
        norm(side.layer_norm, f"{prefix}.layer_norm")
        for layer, name in zip(side.layer, weights.layers(f"{prefix}.layers"), strict=True):
            attention(layer.self_attention, f"{name}.self_attn", "q k v", "out")
            if side is spec.decoder:
                attention(layer.attention, f"{name}.encoder_attn", "q", "k v", "out")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    spec.decoder.embeddings.weight = weights["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = spec.decoder.embeddings.weight

    ids = files.read_tokenizer(source).get_vocab()
    spec.register_vocabulary(sorted(ids, key=ids.get))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    return spec
