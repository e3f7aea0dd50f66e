"""A randomly initialised SmolVLM of a few thousand weights, in the publisher's layout."""

import json

import numpy as np
from safetensors.numpy import save_file

SPECIAL = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<image>", "<end_of_utterance>"]
WORDS = [
    "?",
    "User",
    "Assistant",
    ":",
    "Describe",
    "this",
    "image",
    "briefly",
    "The",
    "shows",
    ".",
    "a",
    "red",
    "green",
    "blue",
    "wall",
    "door",
    "cat",
    "on",
    "A",
]
# As in the family's largest member, the patches do not fill the image.
VISION = {"hidden_size": 12, "intermediate_size": 20, "num_attention_heads": 2, "num_hidden_layers": 2}
VISION |= {"image_size": 30, "patch_size": 7}
TEXT = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2}
TEXT |= {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500,
    "head_dim": 4,
}
TEXT |= {"vocab_size": len(WORDS) + len(SPECIAL), "pad_token_id": 0}
CONFIG = {"model_type": "smolvlm", "scale_factor": 2, "vision_config": VISION, "text_config": TEXT}
CONFIG |= {"image_token_id": len(WORDS) + 3, "tie_word_embeddings": False, "pad_token_id": 0}


def weights():
    vision = {"embeddings.patch_embedding": (12, 3, 7, 7), "post_layernorm": (12,)}
    text = {"embed_tokens": (TEXT["vocab_size"], 16), "norm": (16,)}
    for i in range(2):
        layer = {f"self_attn.{x}_proj": (12, 12) for x in ("q", "k", "v", "out")}
        layer |= {"layer_norm1": (12,), "layer_norm2": (12,), "mlp.fc1": (20, 12), "mlp.fc2": (12, 20)}
        vision |= {f"encoder.layers.{i}.{name}": shape for name, shape in layer.items()}
        layer = {f"self_attn.{x}_proj": (8 if x in "kv" else 16, 16) for x in "qkvo"}
        layer |= {"mlp.gate_proj": (24, 16), "mlp.up_proj": (24, 16), "mlp.down_proj": (16, 24)}
        layer |= {"input_layernorm": (16,), "post_attention_layernorm": (16,)}
        text |= {f"layers.{i}.{name}": shape for name, shape in layer.items()}
    shapes = {f"model.vision_model.{name}.weight": shape for name, shape in vision.items()}
    shapes |= {f"model.vision_model.{name}.bias": shape[:1] for name, shape in vision.items()}
    shapes |= {f"model.text_model.{name}.weight": shape for name, shape in text.items()}
    shapes["model.vision_model.embeddings.position_embedding.weight"] = (16, 12)
    shapes["model.connector.modality_projection.proj.weight"] = (16, 48)
    shapes["lm_head.weight"] = (TEXT["vocab_size"], 16)
    random = np.random.RandomState(0)  # Its stream is frozen, and the expected values depend on it.
    return {
        name: (0.3 * random.randn(*shape) + name.endswith("norm.weight")).astype(np.float32)
        for name, shape in sorted(shapes.items())
    }


def frame(seed):
    return np.random.RandomState(seed).randint(0, 256, (30, 30, 3), np.uint8)


def write(folder, shards=1, dtype=np.float32):
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {name: value.astype(dtype) for name, value in weights().items()}
    files = [f"model-{i}.safetensors" for i in range(shards)] if shards > 1 else ["model.safetensors"]
    places = {name: files[i % shards] for i, name in enumerate(tensors)}
    for file in files:
        save_file(
            {name: tensors[name] for name in tensors if places[name] == file}, folder / file, {"format": "pt"}
        )
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": len(WORDS) + i, "content": word, **flags} for i, word in enumerate(SPECIAL)],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "?"},
    }
    settings = {"config": CONFIG, "tokenizer": tokenizer}
    settings["preprocessor_config"] = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "resample": 1}
    if shards > 1:
        settings["model.safetensors.index"] = {"weight_map": places}
    for name, content in settings.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder
