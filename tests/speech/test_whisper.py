"""The conversion, on a tiny Whisper with random weights. The slow test checks the real one's words."""

import json

import numpy as np
import pytest
import safetensors.numpy

from dvc_tf.errors import DvcError

whisper = pytest.importorskip("dvc_tf.captioning.speech.whisper")
WIDTH = 8
TOKENS = [
    " a",
    "b",
    "你",
    "好",
    "<|endoftext|>",
    "<|startoftranscript|>",
    "<|en|>",
    "<|transcribe|>",
    "<|nospeech|>",
    "<|notimestamps|>",
]


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr("dvc_tf.hub.sessions.cache_folder", lambda: tmp_path / "cache")
    shapes = {"encoder.conv1": (WIDTH, 80, 3), "encoder.conv2": (WIDTH, WIDTH, 3)}
    shapes |= {"decoder.embed_tokens": (len(TOKENS), WIDTH)}
    for side, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        shapes |= {f"{side}.embed_positions": (1500, WIDTH), f"{side}.layer_norm": (WIDTH,)}
        matrices = [
            "fc1",
            "fc2",
            *(f"{a}.{role}_proj" for a in attentions for role in ("q", "k", "v", "out")),
        ]
        shapes |= {f"{side}.layers.0.{name}": (WIDTH, WIDTH) for name in matrices}
        shapes |= {f"{side}.layers.0.{name}_layer_norm": (WIDTH,) for name in ("final", *attentions)}
    random = np.random.default_rng(0)
    weights = {
        f"model.{name}.{kind}": random.standard_normal(size, np.float32)
        for name, shape in shapes.items()
        for kind, size in (("weight", shape), ("bias", shape[0]))
    }
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    files = {
        "config": {
            f"{s}_{size}": 1 for s in ("encoder", "decoder") for size in ("layers", "attention_heads")
        },
        "generation_config": {"suppress_tokens": [], "begin_suppress_tokens": []}
        | {"alignment_heads": [[0, 0]], "lang_to_id": {"<|en|>": TOKENS.index("<|en|>")}},
        "preprocessor_config": {},
        "tokenizer": {
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "b"},
            "decoder": {"type": "Fuse"},
        },
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    return tmp_path


def test_a_killed_conversion_starts_again_and_a_whole_one_is_kept(source, monkeypatch):
    def killed(_, folder):
        (source / folder / "model.bin").write_bytes(b"half")
        raise KeyboardInterrupt

    def encoded():
        return np.array(whisper.load(str(source)).model.encode(np.ones((80, 3000), np.float32)))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(whisper.WhisperSpec, "save", killed)
        encoded()
    first = encoded()
    assert first.shape == (1, 1500, WIDTH) and np.isfinite(first).all()
    monkeypatch.setattr(whisper, "_spec", None)
    np.testing.assert_array_equal(encoded(), first)


def test_a_script_without_spaces_is_timed_by_its_characters(source):
    from faster_whisper.tokenizer import Tokenizer

    model = whisper.load(str(source)).model
    tokenizer = Tokenizer(model.hf_tokenizer, True, "transcribe", "en")
    encoded = model.encode(np.ones((80, 3000), np.float32))
    for tokens, words in (([2, 3, 2], ["你", "好", "你"]), ([0, 1, 0], [" ab", " a"])):
        [timed] = model.find_alignment(tokenizer, [tokens], encoded, 100)
        assert [word["word"] for word in timed] == words


def test_another_kind_of_model_is_named(source):
    (source / "config.json").write_text("{}")
    with pytest.raises(DvcError, match="not a multilingual Whisper"):
        whisper.load(str(source))
